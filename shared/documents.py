"""TOML documents (studies, configs, cards, federations), parsed into types that cannot be invalid."""

import difflib
import hashlib
import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from shared.errors import InputError

MAX_DOCUMENT_BYTES = 1 << 20
MAX_ENTRIES = 1000
MAX_PROBLEMS = 20
# tomllib takes time quadratic in the parts of a dotted key, and for a key that starts a line, memory too.
MAX_LINE_DOTS = 1000
_DEEP_KEY = re.compile(
    r"""^[ \t\[]*+(?:(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){8}""", re.MULTILINE
)

_PLAINER = {
    "missing": "this is required.",
    "tuple_type": "must be a list, in square brackets.",
    "model_type": "must be a table of keys and values.",
    "string_too_short": "must not be empty.",
    "too_short": "the list has too few entries.",
}


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or nothing."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold()[:200], folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def digest(table: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()


class Section(BaseModel):
    """An immutable table in which unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    if not TYPE_CHECKING:

        def __init__(self, /, **table: Any) -> None:
            try:
                super().__init__(**table)
            except ValidationError as error:
                raise _explained(error, table, type(self).__name__) from None

        __init__.__pydantic_base_init__ = True  # so that a table inside a document is not built through it

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            if any(isinstance(value, list) and len(value) > MAX_ENTRIES for value in table.values()):
                raise ValueError(f"a list has more than {MAX_ENTRIES} entries.")
            for key in map(str, table):
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key[:80]!r}.{suggest(key, cls.model_fields)}")
        return table


class Document(Section):
    """A whole file."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                text = file.read(MAX_DOCUMENT_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
        return cls.parse(text, str(path))

    @classmethod
    def parse(cls, text: str, origin: str) -> Self:
        if len(text) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{origin}: larger than the limit of 1 MiB.")
        if any(line.count(".") > MAX_LINE_DOTS for line in text.split("\n")):
            raise InputError(f"{origin}: a line has more than {MAX_LINE_DOTS} dots. Break it up.")
        if _DEEP_KEY.search(text):
            raise InputError(f"{origin}: a key is nested more than 8 deep.")
        try:
            table = tomllib.loads(text)
        except RecursionError:
            raise InputError(f"{origin}: nested too deeply.") from None
        except ValueError as error:
            raise InputError(f"{origin}: not valid TOML: {error}.") from None
        return cls.from_table(table, origin)

    @classmethod
    def from_table(cls, table: dict[str, Any], origin: str) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise _explained(error, table, origin) from None

    def to_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_table(), multiline_strings=True)


def _explained(error: ValidationError, table: dict[str, Any], origin: str) -> InputError:
    problems = error.errors(include_input=False)[:MAX_PROBLEMS]
    holders = {p["loc"][:-1] for p in problems}  # a list whose entries were refused is also called too short
    lines = (
        f"{origin}: {_place(table, p['loc'])}{_PLAINER.get(p['type'], p['msg'].removeprefix('Value error, '))}"
        for p in problems
        if not (p["type"] == "too_short" and p["loc"] in holders)
    )
    return InputError("\n".join(dict.fromkeys(lines)))


def _place(table: Any, location: tuple[int | str, ...]) -> str:
    """Where a problem is, with list entries called by their column or name."""
    words = []
    for step in location:
        if isinstance(step, int) and isinstance(table, list) and step < len(table):
            table = table[step]
            label = table.get("column", table.get("name")) if isinstance(table, dict) else None
            words.append(repr(label[:80]) if isinstance(label, str) else f"entry {step + 1}")
        elif isinstance(table, dict):
            table = table.get(step)
            words.append(str(step))
    return f"{' '.join(words)}: " if words else ""
