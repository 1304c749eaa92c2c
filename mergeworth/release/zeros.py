"""Structural zeros: combinations of values that cannot occur, as the user declares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from mergeworth.release.table import Codes, Table, Variable
from shared.documents import Document, Section, suggest
from shared.errors import InputError
from shared.study.columns import Bound, Level, Text

Flags = NDArray[np.bool_]


class Condition(Section):
    """Holds for one of the `levels`, or for a number within the bounds that are given."""

    levels: tuple[Level, ...] = ()
    below: Bound | None = None
    above: Bound | None = None
    at_least: Bound | None = None
    at_most: Bound | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.levels) == any(limit is not None for limit, _ in self._bounds()):
            raise ValueError("give either levels, or bounds: `below`, `above`, `at_least`, `at_most`.")
        return self

    def _bounds(self) -> list[tuple[float | None, np.ufunc]]:
        limits = self.below, self.above, self.at_least, self.at_most
        return list(zip(limits, (np.less, np.greater, np.greater_equal, np.less_equal), strict=True))

    def holds(self, variable: Variable, origin: str) -> Flags:
        """For each of the variable's codes."""
        if not self.levels:
            if variable.numbers is None:
                raise InputError(f"{origin}: column {variable.name!r} holds text, so it takes levels, not bounds.")
            tests = [test(variable.numbers, limit) for limit, test in self._bounds() if limit is not None]
            return np.all(tests, axis=0)
        flags = np.zeros(variable.size, bool)
        for level in self.levels:
            if (code := variable.code(level)) is None:  # a mistyped level would void its rule in silence
                hint = suggest(level, variable.labels.drop_nulls().head(1000)) or " Correct it, or leave it out."
                raise InputError(f"{origin}: column {variable.name!r} has no level {level!r}.{hint}")
            flags[code] = True
        return flags


def _spelled_out(value: Any) -> Any:
    return value if isinstance(value, dict) else {"levels": value if isinstance(value, list) else [value]}


Rule = Annotated[dict[Text, Annotated[Condition, BeforeValidator(_spelled_out)]], Field(min_length=1)]


class ZerosFile(Document):
    zero: Annotated[tuple[Rule, ...], Field(min_length=1, max_length=1000)]


@dataclass(frozen=True)
class Zeros:
    """A record breaks a rule if it meets the rule's condition in every one of the rule's columns."""

    rules: Sequence[dict[int, Flags]] = ()

    @classmethod
    def load(cls, path: Path | None, table: Table) -> Self:
        rules = []
        for rule in ZerosFile.load(path).zero if path else ():
            columns = {table.index(name, f"{path}: "): condition for name, condition in rule.items()}
            if len(columns) < len(rule):
                raise InputError(f"{path}: a rule names a column twice. Letter case does not count.")
            rules.append({k: condition.holds(table.variables[k], str(path)) for k, condition in columns.items()})
        return cls(rules)

    def decided_by(self, column: int, known: Sequence[int]) -> "Zeros":
        """The rules that a draw of `column` can break, once the `known` columns are fixed."""
        return Zeros([rule for rule in self.rules if column in rule and rule.keys() <= {column, *known}])

    def broken(self, records: Codes) -> Flags:
        found = np.zeros(len(records), bool)
        for rule in self.rules:
            found |= np.all([holds[records[:, column]] for column, holds in rule.items()], axis=0)
        return found
