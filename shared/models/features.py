"""Covariates as features in [-1, 1], scaled by the study's public ranges alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from shared.data.rows import Floats

if TYPE_CHECKING:
    from shared.study.columns import Covariate


def width(covariate: "Covariate") -> int:
    return len(covariate.levels) if len(covariate.levels) > 2 else 1


def encode(covariates: Sequence["Covariate"], values: Floats) -> list[Floats]:
    """A block of columns for each covariate. In every block, a row's squared norm is at most 1."""
    blocks = []
    for covariate, column in zip(covariates, values.T[:, :, None], strict=True):
        if width(covariate) > 1:
            blocks.append((column == np.arange(width(covariate))).astype(np.float64))
        else:
            low, high = covariate.range or (0, 1)
            blocks.append((2 * column - low - high) / (high - low))
    return blocks
