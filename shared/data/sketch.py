"""Counts how many rows of a table changed, without keeping the rows and whatever their order."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from shared.data.rows import Rows

_BUCKET_BITS = 16


class Sketch:
    """How many rows hash to each bucket. A collision can only hide a change, which errs towards privacy."""

    def __init__(self, counts: NDArray[np.int64] | None = None) -> None:
        self.counts = np.zeros(1 << _BUCKET_BITS, np.int64) if counts is None else counts

    def watch(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        for rows in batches:
            columns = [rows.covariates, rows.treated, *([] if rows.outcome is None else [rows.outcome])]
            # Single precision, so that an export which prints fewer digits does not count as new patients.
            words = np.ascontiguousarray(np.column_stack(columns) + 0.0, dtype=np.float32).view(np.uint32)
            multipliers = np.frombuffer(hashlib.shake_128(b"sketch").digest(8 * words.shape[1]), np.uint64)
            buckets = (words @ multipliers) >> np.uint64(64 - _BUCKET_BITS)  # multiply-shift hashing
            self.counts += np.bincount(buckets.astype(np.intp), minlength=len(self.counts))
            yield rows

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def rows_differing(self, other: "Sketch") -> int:
        """An edited row counts once."""
        change = self.counts - other.counts
        return int(max(change[change > 0].sum(), -change[change < 0].sum()))
