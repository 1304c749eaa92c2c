"""Trees that predict one variable from others, and draws from their leaves."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mergeworth.release.table import Codes, Table, quantile_bins
from shared.data.rows import Floats

MAX_CLASSES = 32
"""A variable with more levels is predicted in this many runs of its sorted levels."""

Job = TypeVar("Job")
Done = TypeVar("Done")


def side_by_side(work: Callable[[Job], Done], jobs: Iterable[Job]) -> Iterator[Done]:
    """scikit-learn grows a tree outside the interpreter's lock. Each thread holds a copy of the table, so few run."""
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        yield from pool.map(work, jobs)


@dataclass(frozen=True)
class Growth:
    """A split must remove the share `complexity` of the variable's impurity, and leave `min_leaf` rows a side."""

    complexity: float = 1e-4
    min_leaf: int = 5


class Conditional:
    """One variable given some others: a tree, and the original's rows in each of its leaves."""

    def __init__(self, table: Table, target: int, given: Sequence[int], growth: Growth) -> None:
        self.target, self.given, self.values = target, list(given), table.codes[:, target]
        self.orders: dict[int, Floats] = {}
        self.tree = self._grow(table, growth) if self.given and np.ptp(self.values) else None
        leaves = self.leaves(table.codes)
        self.donors = np.argsort(leaves, kind="stable").astype(np.int32)
        self.starts = np.append(0, np.cumsum(np.bincount(leaves)))

    def _grow(self, table: Table, growth: Growth) -> DecisionTreeClassifier | DecisionTreeRegressor:
        variable = table.variables[self.target]
        if variable.numbers is None or variable.is_category:
            kind, target = DecisionTreeClassifier, quantile_bins(self.values, MAX_CLASSES)[self.values]
            impurity = 1 - ((np.bincount(target) / len(target)) ** 2).sum()
        else:
            kind, target = DecisionTreeRegressor, _standardised(variable.numbers[self.values])
            impurity = 1.0
        for column in self.given:
            if table.variables[column].numbers is None:
                self.orders[column] = _level_order(table.codes[:, column], table.variables[column].size, target)
        # The seed only breaks ties between equally good splits.
        tree = kind(
            min_samples_leaf=growth.min_leaf, min_impurity_decrease=growth.complexity * impurity, random_state=0
        )
        return tree.fit(self._predictors(table.codes), target)

    def _predictors(self, codes: Codes) -> np.ndarray:
        """A number's code is its rank, which splits as the number does."""
        predictors = np.empty((len(codes), len(self.given)), np.float32, order="F")
        for place, column in enumerate(self.given):
            predictors[:, place] = self.orders[column][codes[:, column]] if column in self.orders else codes[:, column]
        return predictors

    def leaves(self, records: Codes) -> np.ndarray:
        return np.zeros(len(records), int) if self.tree is None else self.tree.apply(self._predictors(records))

    def peers(self, record: Codes) -> Codes:
        """The variable's values in the leaf where one record falls."""
        leaf = self.leaves(record[None])[0]
        return self.values[self.donors[self.starts[leaf] : self.starts[leaf + 1]]]

    def draw(self, leaves: np.ndarray, cumulative: Floats, rng: np.random.Generator) -> Codes:
        """A donor's value from each leaf. `cumulative` is 0 and then the running sum of the donors' weights."""
        first, end = self.starts[leaves], self.starts[leaves + 1]
        place = np.searchsorted(cumulative, rng.uniform(cumulative[first], cumulative[end]), side="right") - 1
        return self.values[self.donors[place.clip(first, end - 1)]]


def _standardised(numbers: Floats) -> Floats:
    """The number and whether it is missing, whichever of them vary, each with variance 1."""
    missing = np.isnan(numbers)
    numbers = numbers / (np.nanmax(np.abs(numbers)) or 1)
    parts = [np.where(missing, np.nanmean(numbers), numbers), missing]
    return np.column_stack([(part - part.mean()) / part.std() for part in parts if part.std()])


def _level_order(codes: Codes, size: int, target: np.ndarray) -> Floats:
    """Each level's rank along the first principal component of the target's means (Coppersmith, Hong and Hosking).

    A tree can then part unordered levels into two like groups with a single threshold.
    """
    if target.ndim == 1:
        classes = target.max() + 1
        sums = np.bincount(codes.astype(int) * classes + target, minlength=size * classes).reshape(size, classes)
    else:
        sums = np.column_stack([np.bincount(codes, part, size) for part in target.T])
    counts = np.bincount(codes, minlength=size)[:, None]
    means = sums / np.maximum(counts, 1) - sums.sum(0) / len(codes)
    axis = np.linalg.eigh(means.T @ (means * counts))[1][:, -1]
    return np.argsort(np.argsort(means @ axis)).astype(np.float64)
