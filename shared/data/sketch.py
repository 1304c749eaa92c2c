"""Counts how many rows of a table changed, without keeping the rows and whatever their order."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from shared.data.rows import Rows
from shared.study import Study

_BUCKET_BITS = 16
_BINS, _PHASE = 32, 0.6180339887
"""Bins across a range, shifted so that no round number lies on an edge."""


class Sketch:
    """How many rows hash to each bucket. A collision can only hide a change, which errs towards privacy."""

    def __init__(self, counts: NDArray[np.int64] | None = None) -> None:
        self.counts = np.zeros(1 << _BUCKET_BITS, np.int64) if counts is None else counts

    def watch(self, batches: Iterable[Rows], blur_by: Study | None = None) -> Iterator[Rows]:
        """With a study, numbers count only by their bin. An age that is a day older, or a weight that is printed
        with fewer digits, would otherwise make every row new, and so let one new patient through."""
        for rows in batches:
            table = np.column_stack([rows.treated, rows.covariates, *([] if rows.outcome is None else [rows.outcome])])
            if blur_by:
                ranges = [covariate.range for covariate in blur_by.covariates] + [blur_by.outcome.range]
                for column, bounds in zip(table.T[1:], ranges, strict=False):
                    if bounds:
                        np.floor((column - bounds[0]) * (_BINS / (bounds[1] - bounds[0])) + _PHASE, out=column)
            words = np.add(table, 0.0, order="C").view(np.uint32)  # adding 0 turns -0 into 0
            multipliers = np.frombuffer(hashlib.shake_128(b"sketch").digest(8 * words.shape[1]), np.uint64)
            buckets = (words @ multipliers) >> np.uint64(64 - _BUCKET_BITS)  # multiply-shift hashing
            self.counts += np.bincount(buckets.astype(np.intp), minlength=len(self.counts))
            yield rows

    def rows_differing(self, other: "Sketch") -> int:
        """An edited row counts once."""
        change = self.counts - other.counts
        return int(max(change[change > 0].sum(), -change[change < 0].sum()))
