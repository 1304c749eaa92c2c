"""One column's raw cells as the study's values: the site's mapping, missing marks, then the range or the levels."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shared.data import numerals
from shared.data.arrays import distinct, from_texts, to_numpy
from shared.data.formats.base import Table
from shared.data.numerals import MISSING_MARKS
from shared.data.rows import Floats
from shared.documents import suggest
from shared.study.columns import fold_level

Mask = NDArray[np.bool_]
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_UNKNOWN = -1.0

SAY_DECIMAL = 'Say which mark is the decimal one, with `decimal` (--decimal): "." or ",".'
_RECODE = "Recode it in the site's mapping, or list it in `missing_values`."
_TWO_WAYS = "a number that can be read in two ways, as 1.234 and 1,234 can,", SAY_DECIMAL
_OTHER_MARK = "a number with the other decimal mark", "Use one of point and comma, and check `decimal` if it is set."
_NOT_A_NUMBER = "a value that is not a number", _RECODE


@dataclass(frozen=True)
class Rule:
    """What the study says of a column. With `levels`, which gives each level its value, it is not a number."""

    column: str
    range: tuple[float, float] | None = None
    levels: dict[str, int] = field(default_factory=dict)
    missing_values: tuple[str, ...] = ()


class Fault(NamedTuple):
    cause: str
    cure: str
    rows: Mask


class Values(NamedTuple):
    values: Floats
    """NaN where the cell is missing."""
    outside: list[Fault]
    """Not within the range or the levels."""
    unread: list[Fault]


class Field(ABC):
    def __init__(self, rule: Rule, table: Table, place: int) -> None:
        self.rule, self.table, self.place = rule, table, place
        self.mapping = table.source.mapping(rule.column)
        self.labels = table.labels.get(table.names[place], {})
        self.recode = {fold_level(code): fold_level(meaning) for code, meaning in self.mapping.recode.items()}
        self.absent = {fold_level(code) for code in self.mapping.missing_values}
        self.missing = MISSING_MARKS | {fold_level(code) for code in rule.missing_values}
        self.title = f"column {self.mapping.name or rule.column!r}"

    @abstractmethod
    def read(self, cells: pa.Array) -> Values: ...


class Levels(Field):
    def __init__(self, rule: Rule, table: Table, place: int) -> None:
        super().__init__(rule, table, place)
        self.levels = {fold_level(level): value for level, value in rule.levels.items()}
        self.strangers: set[str] = set()

        # A study may list codes or labels. Labels can be numbers too, so the form that fits more of them comes first.
        pairs = [(self._value(code), self._value(label)) for code, label in self.labels.items()]
        lead = sum((label != _UNKNOWN) - (code != _UNKNOWN) for code, label in pairs)
        self.labels_first = lead > 0
        if not lead and any(code != label and code >= 0 and label >= 0 for code, label in pairs):
            cause = f"{self.title}: the study's levels fit both its codes and its value labels, in different ways"
            table.problems.add(cause, "Export it without the labels, or with the labels as text.")

    def read(self, cells: pa.Array) -> Values:
        texts, places = distinct(cells)
        meanings = np.array([self._meaning(text) for text in texts])
        values = meanings[places]
        if _UNKNOWN not in meanings:
            return Values(values, [], [])
        if len(self.strangers) < 20:
            self.strangers.update(texts[place] for place in np.flatnonzero(meanings == _UNKNOWN)[:20])
        levels = ", ".join(map(repr, list(self.rule.levels)[:12])) + ", ..." * (len(self.levels) > 12)
        cause = f"{self.title}: a value that is none of the study's levels ({levels})"
        return Values(values, [Fault(cause, _RECODE, values == _UNKNOWN)], [])

    def hint(self) -> str:
        """Names a level that an unknown cell resembles. That tells something of the cell, so no log may hold it."""
        return next(filter(None, (suggest(text.strip(), self.rule.levels) for text in sorted(self.strangers))), "")

    def _meaning(self, text: str) -> float:
        forms = [text, " ".join(text.split())]
        if label := self.labels and self.labels.get(fold_level(text)):
            forms.insert(0 if self.labels_first else 2, label)
        if synonym := _SYNONYMS.get(fold_level(text)):
            forms.append(synonym)
        if (
            "," in text
            and (number := numerals.parse(text, self.table.source.decimal or self.table.decimal)) is not None
        ):
            forms.append(str(number))
        return next((value for value in map(self._value, forms) if value != _UNKNOWN), _UNKNOWN)

    def _value(self, text: str) -> float:
        key = fold_level(text)
        if key in self.absent:
            return np.nan
        key = self.recode.get(key, key)
        return self.levels.get(key, np.nan if key in self.missing else _UNKNOWN)


class Numbers(Field):
    def __init__(self, rule: Rule, table: Table, place: int) -> None:
        super().__init__(rule, table, place)
        self.decimal: str | None = table.source.decimal
        codes = dict.fromkeys(self.missing, "") | self.recode | dict.fromkeys(self.absent, "")
        codes = {code: codes[key] for code, text in self.labels.items() if (key := fold_level(text)) in codes} | codes
        self.codes = {code: np.nan if to in self.missing else numerals.parse(to, ".") for code, to in codes.items()}
        if None in self.codes.values():
            table.problems.add(f"{self.title}: `recode` gives a value that is not a number", "Correct the mapping.")
        numbers = {numerals.parse(code, "."): meaning for code, meaning in self.codes.items()}
        self.numeric_codes = {code: meaning for code, meaning in numbers.items() if code is not None}
        absent = [code for code, meaning in self.codes.items() if meaning is np.nan]
        self.missing_words = from_texts([code for code in absent if numerals.parse(code, ".") is None])

    def read(self, cells: pa.Array) -> Values:
        values, unread = self.parse(cells)
        single = cells.type == pa.float32()
        raw = values
        for code, meaning in self.numeric_codes.items():
            values = np.where(raw == (np.float32(code) if single else code), np.array(meaning, float), values)
        if (self.mapping.scale, self.mapping.offset) != (1, 0):
            with np.errstate(over="ignore"):
                values = values * self.mapping.scale + self.mapping.offset
        low, high = self.rule.range or (-1e100, 1e100)
        if not (np.fmin.reduce(values) < low or np.fmax.reduce(values) > high):
            return Values(values, [], unread)

        # A value that is on a bound may miss it by the rounding of its storage, or of a change of units.
        below, above = ((2e-7 if single else 1e-14) * (abs(bound) + abs(self.mapping.offset)) for bound in (low, high))
        span = f"the range [{low:.15g}, {high:.15g}]"
        cure = "Check the unit (`scale` in the site's mapping), and codes for missing (`missing_values`)."
        outside = [
            Fault(f"{self.title}: a value below {span}", cure, values < low - below),
            Fault(f"{self.title}: a value above {span}", cure, values > high + above),
        ]
        return Values(values.clip(low, high), outside, unread)

    def parse(self, cells: pa.Array) -> tuple[Floats, list[Fault]]:
        """The numbers as the site wrote them."""
        if cells.type != pa.string():
            return to_numpy(cells, np.float64, np.nan), []
        marked = self.decimal is None and numerals.has_marks(cells)
        if marked:  # settled once, so that a later cell can contradict it but never change it
            marks = numerals.shown_marks(distinct(cells[:64])[0]) or numerals.shown_marks(distinct(cells)[0])
            self.decimal = marks.pop() if len(marks) == 1 else self.table.decimal or ("." if marks else None)
        if self.decimal or not marked:
            plain = numerals.parse_plain(cells, self.decimal, self.missing_words)
            if plain is not None:
                return plain, []

        texts, places = distinct(cells)
        numbers, failures = np.full(len(texts), np.nan), defaultdict(list)
        for place, text in enumerate(texts):
            number = numerals.parse(text, self.decimal)
            number = self.codes.get(fold_level(text)) if number is None else number
            if number is not None:
                numbers[place] = number
            elif numerals.is_ambiguous(text):
                failures[_TWO_WAYS].append(place)
            else:
                failures[_OTHER_MARK if numerals.shown_marks([text]) else _NOT_A_NUMBER].append(place)
        faults = [Fault(f"{self.title}: {cause}", cure, np.isin(places, at)) for (cause, cure), at in failures.items()]
        return numbers[places], faults
