"""Validated rows: what the reader yields and every model takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_ROWS = 10
"""A candidate with fewer usable rows declines, and keeps its summary until this many rows differ."""


@dataclass(frozen=True)
class Rows:
    """Patients within the study's bounds, none missing. The repr shows no value."""

    covariates: Floats = field(repr=False)
    """One column for each of the study's covariates: the number in the study's units, or the level's index."""
    treated: Floats = field(repr=False)
    outcome: Floats | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.treated)

    def __getitem__(self, index: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Rows":
        return Rows(self.covariates[index], self.treated[index], None if self.outcome is None else self.outcome[index])

    @staticmethod
    def concatenate(batches: Iterable["Rows"]) -> "Rows":
        parts = list(batches)
        outcomes = [part.outcome for part in parts if part.outcome is not None]
        return Rows(
            np.concatenate([part.covariates for part in parts]),
            np.concatenate([part.treated for part in parts]),
            np.concatenate(outcomes) if len(outcomes) == len(parts) else None,
        )
