"""The regression behind a rewards study: the outcome on the covariates and the treatment, over a coalition's rows.

A row is `[X, t, y]`, with `X` and `y` scaled to [-1, 1]. Here is what the study fixes about it, and the plaintext twin.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shared.data.rows import MIN_ROWS, Floats, Rows
from shared.errors import InputError, MergeworthError
from shared.models import features
from shared.mpc.ring import Ring
from shared.mpc.scaling import Scaling

if TYPE_CHECKING:
    from shared.study import Study
    from shared.study.columns import Covariate

MAX_POOLED_ROWS = 1 << 27
RIDGE_BITS = 32
"""The ridge, which lets covariates be collinear, is about `2⁻³²` of a coalition's row count."""
TREATED_BITS = 3
"""A treated row has `t = 2⁻³`, which makes its coefficient that much larger against the solve's last bit."""
_LEAST_VARIANCE = 2.0**-20
"""Of a scaled covariate. From here up, the ridge leaves at most 1/2,000 of its confounding in the estimate."""
_CELLS_AT_ONCE = 1 << 20
ESTIMATE_BITS = 15
"""An estimate is rounded to `2⁻¹⁵` of half the outcome's range."""
VARIANCE_BITS = 9
"""The base-2 logarithm of a variance is rounded to `2⁻⁹`, so a standard error is rounded to 0.07%."""


class Estimates(NamedTuple):
    """For each coalition, in the outcome's units. Both are NaN where its rows give no estimate."""

    effects: Floats
    errors: Floats


@dataclass(frozen=True)
class Regression:
    study: "Study"

    @property
    def _columns(self) -> list["Covariate"]:
        """The covariate behind each column of `X` but the intercept."""
        return [c for c in self.study.covariates for _ in range(max(1, features.width(c) - 1))]

    @property
    def size(self) -> int:
        return 3 + len(self._columns)

    @property
    def min_rows(self) -> int:
        return self.size - 1 + MIN_ROWS

    @property
    def scaling(self) -> Scaling:
        """For a Gram matrix that is divided by at least its row count, and has up to twice the ridge added."""
        return Scaling(4 + len(self.study.covariates), 2.0**-RIDGE_BITS)

    @property
    def _half_range(self) -> float:
        assert self.study.outcome.bounds
        low, high = self.study.outcome.bounds
        return (high - low) / 2

    def design(self, rows: Rows) -> Floats:
        assert rows.outcome is not None and self.study.outcome.bounds
        blocks = features.encode(self.study.covariates, rows.covariates)
        blocks = [block[:, 1:] if block.shape[1] > 1 else block for block in blocks]  # the intercept is the first level
        outcome = (rows.outcome - self.study.outcome.bounds[0]) / self._half_range - 1
        return np.column_stack([np.ones(len(rows)), *blocks, rows.treated / 2**TREATED_BITS, outcome])

    def gram(self, batches: Iterable[Rows]) -> Floats:
        """Raises InputError if a covariate varies so little that the ridge would take it for a constant."""
        gram, step = np.zeros((self.size, self.size)), _CELLS_AT_ONCE // self.size
        low, high = np.full(self.size, np.inf), np.full(self.size, -np.inf)
        for rows in batches:
            for start in range(0, len(rows), step):
                design = self.design(rows[start : start + step])
                gram += design.T @ design
                low, high = np.minimum(low, design.min(axis=0)), np.maximum(high, design.max(axis=0))
        moments = gram / max(gram[0, 0], 1)
        faint = (high - low > 1e-14) & (moments.diagonal() - moments[0] ** 2 < _LEAST_VARIANCE)
        for covariate, is_faint in zip(self._columns, faint[1:-2], strict=True):
            if is_faint and covariate.range:
                raise InputError(
                    f"column {covariate.column!r} varies by less than 1/2,000 of its range, which is too little to "
                    "adjust for. Narrow its `range` in the study, or use its logarithm."
                )
        return gram

    def decode(self, opened: Ring) -> Estimates:
        """From the mediator's table, which has a row for each coalition: 1 or 0, the estimate, the log-variance."""
        found, estimates, variances = opened.T
        if not np.isin(found, (0, 1)).all():  # a sum that lacks a share is uniform
            raise MergeworthError("the sites' shares do not add up. Run the round again.")
        step = 2.0**-ESTIMATE_BITS
        errors = np.sqrt(
            np.exp2(variances / 2**VARIANCE_BITS - 2 * TREATED_BITS) + step**2 / 4
        )  # with the arithmetic's own error
        scale = np.where(found, self._half_range, np.nan)
        return Estimates(estimates * step * scale, errors * scale)

    def plain_estimates(self, sites: list[Rows], members: Ring) -> Estimates:
        """The plaintext twin: least squares on the pooled rows, with no ridge and no rounding."""
        designs, found = [self.design(rows) for rows in sites], np.full((2, len(members)), np.nan)
        for index, row in enumerate(members):
            pooled = np.vstack([designs[site] for site in np.flatnonzero(row)])
            fitted, _, rank, _ = np.linalg.lstsq(pooled[:, :-2], pooled[:, -2:], rcond=1e-9)
            t, y = (pooled[:, -2:] - pooled[:, :-2] @ fitted).T
            if np.linalg.matrix_rank(pooled, rtol=1e-9) == rank + 2:
                effect = t @ y / (t @ t)
                found[:, index] = effect, math.sqrt(np.sum((y - effect * t) ** 2) / (len(y) - rank - 1) / (t @ t))
        return Estimates(*found * self._half_range / 2**TREATED_BITS)
