"""Tables as matrices of codes, on which equal codes mean equal values, in an original and in all of its copies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mergeworth.release.identifiers import looks_like_identifier
from mergeworth.release.output import restore
from shared.data.numerals import MISSING_MARKS
from shared.data.rows import Floats
from shared.documents import suggest
from shared.errors import InputError
from shared.study.columns import fold_level, fold_name

Codes = NDArray[np.int32]

MAX_COLUMNS = 500
MAX_NUMBER = 1e100
MAX_NUMERIC_LEVELS = 10
"""A column with so few different numbers is also a category."""


@dataclass(frozen=True)
class Variable:
    """Code 0 is missing. The others follow the sorted values."""

    name: str
    labels: pl.Series = field(repr=False)
    """What a copy holds for each code."""
    numbers: Floats | None = field(repr=False)
    is_category: bool
    is_identifier: bool
    is_mixed: bool
    """Measurements among which stands some text, such as `<5` or `#DIV/0!`."""

    @property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def _codes(self) -> dict[str, int]:
        levels = {fold_level(str(label)): code for code, label in enumerate(self.labels) if code}
        return dict.fromkeys(MISSING_MARKS, 0) | levels

    def code(self, level: str) -> int | None:
        return self._codes.get(fold_level(level))


@dataclass(frozen=True)
class Table:
    origin: str
    variables: Sequence[Variable]
    codes: Codes = field(repr=False)

    def __len__(self) -> int:
        return len(self.codes)

    def with_codes(self, codes: Codes) -> "Table":
        return replace(self, codes=codes)

    def counts(self, column: int) -> np.ndarray:
        return np.bincount(self.codes[:, column], minlength=self.variables[column].size)

    def index(self, name: str, context: str = "") -> int:
        return _find(name, [variable.name for variable in self.variables], f"{context}{self.origin}")

    def without_identifiers(self, keep: Collection[str] = ()) -> "Table":
        kept = {self.index(name) for name in keep}
        for k, variable in enumerate(self.variables):
            if variable.is_mixed and k not in kept:
                raise InputError(
                    f"{self.origin}: column {variable.name!r} mixes numbers and text. Correct the text or leave it "
                    "blank; or, if all its cells are labels, name the column with --keep."
                )
        columns = [k for k, variable in enumerate(self.variables) if k in kept or not variable.is_identifier]
        if not columns:
            raise InputError(f"{self.origin}: every column looks like an identifier. Name the others with --keep.")
        return Table(self.origin, [self.variables[k] for k in columns], self.codes[:, columns])

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({v.name: v.labels.gather(self.codes[:, k]) for k, v in enumerate(self.variables)})


def _find(name: str, names: Sequence[str], origin: str) -> int:
    folded = [fold_name(other) for other in names]
    if fold_name(name) not in folded:
        raise InputError(f"{origin} has no column {name!r} to use.{suggest(name, names)}")
    return folded.index(fold_name(name))


def quantile_bins(codes: Codes, most: int) -> np.ndarray:
    """For each code, one of at most so many runs with like shares of the rows. Missing has a bin of its own."""
    counts = np.bincount(codes)
    if np.count_nonzero(counts[1:]) <= most:
        return np.append(0, np.cumsum(counts[1:] > 0))
    return np.append(0, 1 + (np.cumsum(counts[1:]) - counts[1:]) * most // counts[1:].sum())


def encode(frames: Sequence[tuple[str, pl.DataFrame]]) -> list[Table]:
    """Named frames from `read_table`, over the columns that all have. The first, the original, decides the types."""
    columns = [_by_name(origin, frame) for origin, frame in frames]
    origins, shared = [origin for origin, _ in frames], list(columns[0])
    for origin, found in zip(origins, columns, strict=True):
        if not (shared := [name for name in shared if name in found]):
            raise InputError(f"{origin}: none of its columns is in {origins[0]} and the copies before it.")
    ends = np.cumsum([len(frame) for _, frame in frames])
    variables, codes = [], np.empty((ends[-1], len(shared)), np.int32, order="F")
    for k, name in enumerate(shared):
        variable, codes[:, k] = _encode([found[name] for found in columns], origins)
        variables.append(variable)
    return [Table(origin, variables, part) for origin, part in zip(origins, np.split(codes, ends[:-1]), strict=True)]


def other_columns(original: pl.DataFrame, copy: pl.DataFrame) -> dict[str, list[str]]:
    """The columns that no comparison of the two can use."""
    ours, theirs = _by_name("the original", original), _by_name("the copy", copy)
    return {
        "only_in_original": [column.name for name, column in ours.items() if name not in theirs],
        "only_in_copy": [column.name for name, column in theirs.items() if name not in ours],
    }


def _by_name(origin: str, frame: pl.DataFrame) -> dict[str, pl.Series]:
    if frame.width > MAX_COLUMNS:
        raise InputError(f"{origin}: {frame.width} columns, and the limit is {MAX_COLUMNS}. Keep those that matter.")
    columns: dict[str, pl.Series] = {}
    for name, column in zip(restore(pl.Series(frame.columns)), frame, strict=True):
        if fold_name(name) in columns:
            raise InputError(f"{origin}: column {name!r} occurs twice. Letter case does not count.")
        columns[fold_name(name)] = column.alias(name)
    return columns


def _is_measured(column: pl.Series) -> bool:
    """Whole numbers that a float would alter are labels."""
    if not column.dtype.is_numeric() or not column.count():
        return False
    return column.dtype.is_float() or (column.cast(pl.Float64).abs() < 2**53).all()


def _encode(parts: Sequence[pl.Series], origins: Sequence[str]) -> tuple[Variable, np.ndarray]:
    name = parts[0].name
    strays = [origin for origin, part in zip(origins, parts, strict=True) if not _all_numbers(part)]
    if _is_measured(parts[0]) and not strays:
        labels, codes = _numbers(pl.concat([part.cast(pl.Float64) for part in parts]).to_numpy())
        numbers = labels.cast(pl.Float64).to_numpy()
    else:
        numbers, (labels, codes) = None, _levels(pl.concat([restore(part.cast(pl.String)) for part in parts]))
    ours = codes[: len(parts[0])]
    few = np.count_nonzero(np.bincount(ours)[1:]) <= MAX_NUMERIC_LEVELS
    is_category = numbers is None or (few and len(labels) <= 2 * MAX_NUMERIC_LEVELS)  # noise spreads few into many
    is_identifier = looks_like_identifier(parts[0])
    if _is_measured(parts[0]) and strays and not is_identifier:  # a copy's serial labels may stand for numbered ids
        raise InputError(
            f"{strays[0]}: column {name!r} must hold numbers, as in the original, and none beyond ±{MAX_NUMBER:g}. "
            "Correct the other cells, or leave them blank."
        )
    return Variable(name, labels, numbers, bool(is_category), is_identifier, _is_mixed(parts[0])), codes


def _is_mixed(column: pl.Series) -> bool:
    numbers = column.cast(pl.Float64, strict=False).drop_nulls()
    mostly = column.count() / 3 < len(numbers) < column.count() and numbers.n_unique() > MAX_NUMERIC_LEVELS
    return mostly and not looks_like_identifier(numbers)


def _all_numbers(column: pl.Series) -> bool:
    return (column.cast(pl.Float64, strict=False).abs() <= MAX_NUMBER).sum() == column.count()


def _numbers(values: Floats) -> tuple[pl.Series, np.ndarray]:
    distinct, codes = np.unique(values, return_inverse=True)  # every NaN is one value, the last
    distinct = distinct[~np.isnan(distinct)]
    labels = pl.Series(np.append(np.nan, distinct), nan_to_null=True)
    whole = (distinct % 1 == 0).all() and np.abs(distinct).max() < 2**53
    return labels.cast(pl.Int64) if whole else labels, np.where(np.isnan(values), 0, codes + 1)


def _levels(text: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A level is written in its commonest spelling, since a rare one would point at its row."""
    text = text.fill_null("").alias("text")
    spellings = text.value_counts().sort("count", "text", descending=[True, False])["text"]
    keys = pl.Series([*map(fold_level, spellings), ""])
    codes = keys.rank("dense").cast(pl.Int32) - 1
    labels = spellings.clone().append(pl.Series([""])).gather(np.unique(codes, return_index=True)[1])
    return labels.replace("", None), text.replace_strict(spellings, codes[:-1]).to_numpy()
