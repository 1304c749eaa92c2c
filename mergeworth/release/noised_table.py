"""A differentially private copy of a site's table: rows drawn from noised histograms, as in PrivBayes.

Two tables are neighbours if a row is added, removed or replaced, as for private scores. That moves a histogram by at
most 2 in L1 norm, and the count of rows by 1. Each gets discrete Laplace noise, and their shares add up to `ε`. The
bins come from the study's ranges and from what is already noised. Everything after the noise, the copy's
length included, reads only noised numbers.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from shared.data.rows import MIN_ROWS, Floats, Rows
from shared.protocols.noise import laplace
from shared.study import Study

COUNT_SHARE = 0.1
SIGNAL_TO_NOISE = 4
"""A histogram gets only so many cells that the mean cell holds this many scales of noise (Zhang et al. 2014)."""
MAX_BINS = 32
PARENT_BINS = 4
MAX_CELLS = 20_000


@dataclass(frozen=True)
class _Column:
    name: str
    levels: tuple[str, ...]
    range: tuple[float, float] | None

    def bins(self, most: float) -> int:
        return len(self.levels) or int(np.clip(most, 2, MAX_BINS))

    def bin(self, values: Floats, bins: int) -> np.ndarray:
        low, high = self.range or (0, bins)
        return ((values - low) * bins / (high - low)).astype(int).clip(0, bins - 1)

    def edges(self, made: Floats, bins: int) -> Floats:
        """Where to cut the column as a parent: between levels, or at quantiles of its copy, which cost nothing."""
        return np.arange(1.0, bins) if self.levels else np.quantile(made, np.arange(1, bins) / bins)

    def value(self, found: np.ndarray, bins: int, rng: np.random.Generator) -> Floats:
        if not self.range:
            return found.astype(np.float64)
        low, high = self.range
        digits = 4 - math.floor(math.log10(high - low))
        return (low + (found + rng.random(len(found))) * (high - low) / bins).round(digits).clip(low, high)


def _columns(study: Study, with_outcome: bool) -> list[_Column]:
    arm, outcome = study.treatment, study.outcome
    columns = [_Column(arm.column, (arm.control[0], arm.treated[0]), None)]
    if with_outcome:
        columns.append(_Column(outcome.column, outcome.no_event[:1] + outcome.event[:1], outcome.range))
    return columns + [_Column(covariate.column, covariate.levels, covariate.range) for covariate in study.covariates]


def _stack(rows: Rows) -> list[Floats]:
    return [rows.treated, *([] if rows.outcome is None else [rows.outcome]), *rows.covariates.T]


def noised_rows(study: Study, rows: Rows, epsilon: float) -> Rows:
    """The copy has outcomes if `rows` has and the study bounds them."""
    with_outcome = rows.outcome is not None and study.outcome.bounds is not None
    columns, real = _columns(study, with_outcome), _stack(rows if with_outcome else Rows(rows.covariates, rows.treated))
    count = int(np.clip(laplace(1 / (COUNT_SHARE * epsilon))([len(rows)])[0], MIN_ROWS, study.max_rows))
    scale = 2 * len(columns) / ((1 - COUNT_SHARE) * epsilon)
    room, rng = min(count / (SIGNAL_TO_NOISE * scale), MAX_CELLS), np.random.default_rng()
    made: list[Floats] = []
    for k, column in enumerate(columns):
        bins, groups = column.bins(math.sqrt(2 * room)), 1
        real_group, made_group = np.zeros(len(rows), int), np.zeros(count, int)
        # The arm and the outcome matter most, and then the nearest columns: as many as the noise leaves room for.
        for parent in (*range(min(k, 1 + with_outcome)), *range(k - 1, with_outcome, -1)):
            width = columns[parent].bins(min(PARENT_BINS, room / (groups * bins)))
            if groups * width * bins <= room:
                edges = columns[parent].edges(made[parent], width)
                real_group = real_group * width + np.digitize(real[parent], edges)
                made_group = made_group * width + np.digitize(made[parent], edges)
                groups *= width
        exact = np.bincount(real_group * bins + column.bin(real[k], bins), minlength=groups * bins)
        cells = _nearest_histogram(np.array(laplace(scale)(exact.tolist())), count).reshape(groups, bins)
        made.append(column.value(_draw(cells, made_group, rng), bins, rng))
    covariates = np.reshape(made[1 + with_outcome :], (-1, count)).T
    return Rows(covariates, made[0], made[1] if with_outcome else None)


def _nearest_histogram(noised: np.ndarray, total: int) -> Floats:
    """The Euclidean projection on the histograms of that total. Merely cutting at zero would fill the empty cells."""
    cuts = (np.cumsum(np.sort(noised)[::-1]) - total) / np.arange(1, len(noised) + 1)
    return (noised - cuts.max()).clip(0)


def _draw(cells: Floats, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bin for each row, from its group's histogram. Systematic sampling adds less error than independent draws."""
    cells = np.where(cells.sum(1, keepdims=True) > 0, cells, cells.sum(0))
    edges = np.cumsum(cells / cells.sum(1, keepdims=True))
    order, sizes = np.lexsort((rng.random(len(groups)), groups)), np.bincount(groups, minlength=len(cells))
    ranks = np.argsort(order) - (np.cumsum(sizes) - sizes)[groups]
    places = groups + (ranks + rng.random(len(cells))[groups]) / sizes[groups]
    return (np.searchsorted(edges, places, side="right") - groups * cells.shape[1]).clip(0, cells.shape[1] - 1)


def frame_of(study: Study, rows: Rows) -> pl.DataFrame:
    """Rows as a table that the study reads: its names, its levels and its units."""
    return pl.DataFrame(
        pl.Series(column.name, column.levels).gather(values.astype(int))
        if column.levels
        else pl.Series(column.name, values)
        for column, values in zip(_columns(study, rows.outcome is not None), _stack(rows), strict=True)
    )
