"""The parts of a study that say how to read a site's table."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WrapValidator, model_validator

from shared.documents import MAX_ENTRIES, Section

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII)


def fold_name(name: str) -> str:
    """Column names match without regard to letter case or surrounding spaces."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def fold_level(level: str) -> str:
    """Levels match as names do, and `1`, `1.0` and `01` are one level."""
    text = fold_name(level)
    return f"{Decimal(text).normalize() + 0:f}" if _NUMBER.fullmatch(text) else text


def printable(text: str) -> str:
    """A steward reads these words in a terminal before approving, so they must not be able to redraw it."""
    if any(unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") for character in text):
        raise ValueError("must not hold control characters.")
    return text


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Real) else value


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError("a range is [low, high], with low below high.")
    return bounds


def _require_distinct(levels: Iterable[str]) -> None:
    seen = set()
    for level in levels:
        if fold_level(level) in seen:
            raise ValueError(f"{level!r} is listed twice. Letter case and surrounding spaces do not count.")
        seen.add(fold_level(level))


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(printable)]
Level = Annotated[str, StringConstraints(max_length=200), BeforeValidator(_as_text), AfterValidator(printable)]
Levels = Annotated[tuple[Level, ...], Field(max_length=MAX_ENTRIES, fail_fast=True)]
Bound = Annotated[float, Field(ge=-1e100, le=1e100)]
Range = Annotated[tuple[Bound, Bound], AfterValidator(_ordered)]


class Treatment(Section):
    column: Text
    treated: Annotated[Levels, Field(min_length=1)]
    control: Annotated[Levels, Field(min_length=1)]
    exclude: Levels = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_distinct(self.treated + self.control + self.exclude)
        return self


class Outcome(Section):
    column: Text
    event: Levels = ()
    no_event: Levels = ()
    range: Range | None = None
    missing_values: Levels = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.event) != bool(self.no_event):
            raise ValueError("a binary outcome needs both `event` and `no_event`.")
        if self.event and self.range:
            raise ValueError("a binary outcome takes no `range`.")
        _require_distinct(self.event + self.no_event + self.missing_values)
        return self

    @property
    def bounds(self) -> tuple[float, float] | None:
        return (0.0, 1.0) if self.event else self.range


class Domain(Section):
    """A column with the values that it may take. On its own, an eligibility rule."""

    column: Text
    range: Range | None = None
    levels: Levels = ()

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        if bool(self.range) == bool(self.levels):
            raise ValueError("give either `range` or `levels`.")
        _require_distinct(self.levels)
        return self


class Fill(Section):
    fill: Level


def _drop_or_fill(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValueError:
        raise ValueError('must be "drop" or { fill = VALUE }.') from None


class Covariate(Domain):
    missing_values: Levels = ()
    missing: Annotated[Literal["drop"] | Fill, WrapValidator(_drop_or_fill)] = "drop"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.levels) == 1:
            raise ValueError("a covariate needs at least two levels. Use [[include]] to keep one.")
        _require_distinct(self.levels + self.missing_values)
        self.fill_value()
        return self

    def fill_value(self) -> float | None:
        """What stands in for a missing cell: the number, or the level's index. None drops the row."""
        if not isinstance(self.missing, Fill):
            return None
        fill, levels = fold_level(self.missing.fill), [fold_level(level) for level in self.levels]
        if fill in levels:
            return levels.index(fill)
        if self.range and _NUMBER.fullmatch(fill) and self.range[0] <= float(fill) <= self.range[1]:
            return float(fill)
        raise ValueError("`fill` must lie within the covariate's range or levels.")
