"""A first study, drafted from a table. A study is public, so the draft must not carry a patient's own value."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl
import tomli_w

from mergeworth.column_names import OUTCOMES, TREATMENTS, names_an_identifier
from shared.documents import suggest
from shared.errors import InputError
from shared.study import Study
from shared.study.columns import fold_level, fold_name

PUBLIC = "Every site sees the study: its column names, ranges and levels become public. Read it before you share it."

MAX_LEVELS = 12
MIN_LEVEL_ROWS = 5
MAX_MISSING_SHARE = 0.1
MAX_FEATURES = 63

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}")
_YES = {"1", "t", "y", "yes", "true", "treated", "treatment", "active", "intervention", "drug", "dead", "died"}
_NO = {"0", "c", "f", "n", "no", "false", "untreated", "control", "placebo", "standard", "usual care", "alive"}


@dataclass
class Draft:
    text: str = ""
    covariates: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other column is left out."""
    to_do: list[str] = field(default_factory=list)


class _Unfit(Exception):
    """Why a column cannot be drafted."""


def draft_study(
    table: pl.DataFrame,
    origin: str,
    name: str,
    treatment: str | None = None,
    treated: list[str] | None = None,
    outcome: str | None = None,
    covariates: list[str] | None = None,
) -> Draft:
    """Where the treatment and the outcome are given or have their usual names, the text loads as a `Study`."""
    draft, names = Draft(), {fold_name(column): column for column in table.columns}

    def find(column: str) -> pl.Series:
        if fold_name(column) not in names:
            raise InputError(f"{origin}: column {column!r} is missing.{suggest(column, table.columns)}")
        return table[names[fold_name(column)]]

    parts, taken = [f"# A draft. {PUBLIC}\n{tomli_w.dumps({'name': name})}"], set()
    for role, given, usual in ("treatment", treatment, TREATMENTS), ("outcome", outcome, OUTCOMES):
        column = given or next((names[word] for word in usual if word in names), None)
        if column is None:
            draft.to_do.append(f"Name the {role}: fill in [{role}], or run this again with --{role} COLUMN.")
            parts.append(f'[{role}]\n# column = ""\n' + "# treated = []\n# control = []\n" * (role == "treatment"))
            continue
        cells = find(column)
        if cells.name in taken:
            raise InputError(f"{origin}: column {cells.name!r} cannot be both the treatment and the outcome.")
        if not given:
            draft.to_do.append(f"Check that {cells.name!r} is the {role}: it was chosen for its name.")
        try:
            keys = _arms(cells, treated, draft) if role == "treatment" else _outcome(cells, draft)
        except _Unfit as unfit:
            raise InputError(f"{origin}: column {cells.name!r} cannot be the {role}: {unfit}.") from None
        parts.append(f"[{role}]\n{_keys({'column': cells.name} | keys)}")
        taken.add(cells.name)

    is_whole, features = len(parts) == len(taken) + 1, 0
    for cells in map(find, table.columns if covariates is None else covariates):
        if cells.name in taken:
            continue
        taken.add(cells.name)
        try:
            domain = _domain(cells, chosen=covariates is not None)
            width = len(domain["levels"]) if len(domain.get("levels", ())) > 2 else 1
            if covariates is None and features + width > MAX_FEATURES:
                raise _Unfit("the draft is full")
        except _Unfit as unfit:
            if covariates is not None:
                raise InputError(f"{origin}: column {cells.name!r} cannot be a covariate: {unfit}.") from None
            draft.skipped[cells.name] = str(unfit)
            continue
        features += width
        draft.covariates.append(cells.name)
        parts.append(f"[[covariates]]\n{_keys({'column': cells.name} | domain)}")

    if covariates is None:
        draft.to_do.append("Keep only covariates that were measured before treatment, and that every site has.")
    if draft.skipped:
        parts.append("# Left out:\n" + "".join(f"#   {column!r}: {why}\n" for column, why in draft.skipped.items()))
    draft.text = "\n".join(parts)
    if is_whole:
        Study.parse(draft.text, f"the draft from {origin}")
    return draft


def rounded_range(low: float, high: float) -> list[float]:
    """Outwards to round numbers, in steps of about a fifth of the span."""
    fifth = (high - low) / 5
    power = Decimal(10) ** math.floor(math.log10(fifth))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= fifth)
    ends = math.floor(Decimal(repr(low)) / step) * step, math.ceil(Decimal(repr(high)) / step) * step
    return [int(end) if end == int(end) and abs(end) < 2**53 else float(end) for end in ends]


def _keys(table: dict[str, Any]) -> str:
    """TOML, with each list on one line."""

    def value(item: Any) -> str:
        if isinstance(item, list):
            return f"[{', '.join(map(value, item))}]"
        return tomli_w.dumps({"v": item}).removeprefix("v = ").rstrip()

    return "".join(f"{key} = {value(item)}\n" for key, item in table.items() if item)


def _levels(cells: pl.Series) -> dict[str, int]:
    """Each level in its commonest spelling, with its count."""
    if cells.n_unique() > 4 * MAX_LEVELS:
        raise _too_varied(cells)
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for value, count in sorted(
        cells.drop_nulls().alias("value").value_counts().rows(), key=lambda pair: (-pair[1], pair)
    ):
        counts[spelling.setdefault(fold_level(str(value)), str(value))] += count
    if len(counts) > MAX_LEVELS:
        raise _too_varied(cells)
    if any(len(level) > 40 or not level.isprintable() or _DATE.match(level) for level in counts):
        raise _Unfit("it holds dates or free text")
    return dict(sorted(counts.items()))


def _too_varied(cells: pl.Series) -> _Unfit:
    """One stray word makes text of a column of numbers."""
    texts = cells.drop_nulls().cast(pl.String)
    strays = (~texts.str.contains(r"^[-+]?[0-9.,]+$")).sum()
    if not cells.dtype.is_numeric() and 0 < strays < len(texts) / 2:
        return _Unfit(f"it holds numbers, but text in {strays:,} of its {len(texts):,} cells. Correct or empty those")
    return _Unfit("it has too many different values")


def _split(cells: pl.Series, meaning: str, draft: Draft) -> tuple[list[str], list[str]]:
    """The levels that say yes and those that say no. Anything but a plain case is flagged."""
    levels = list(_levels(cells))
    if len(levels) < 2:
        raise _Unfit("it has fewer than two different values")
    yes, no = ([level for level in levels if fold_level(level) in words] for words in (_YES, _NO))
    if not (yes and no and len(yes + no) == len(levels)):
        if not no:
            no = [level for level in levels if level not in yes] if yes and not cells.dtype.is_numeric() else []
        no = no if 0 < len(no) < len(levels) else levels[:1]
        yes = [level for level in levels if level not in no]
        draft.to_do.append(f"Check which values of {cells.name!r} mean {meaning}: {yes} is a guess.")
    return yes, no


def _arms(cells: pl.Series, treated: list[str] | None, draft: Draft) -> dict[str, Any]:
    if not treated:
        return dict(zip(("treated", "control"), _split(cells, "treated", draft), strict=True))
    levels = {fold_level(level): level for level in _levels(cells)}
    for value in treated:
        if fold_level(value) not in levels:
            raise _Unfit(f"no row has the value {value!r}.{suggest(value, levels.values())}".rstrip("."))
    chosen = set(map(fold_level, treated))
    return {
        "treated": [level for key, level in levels.items() if key in chosen],
        "control": [level for key, level in levels.items() if key not in chosen],
    }


def _outcome(cells: pl.Series, draft: Draft) -> dict[str, Any]:
    if cells.dtype.is_numeric() and set(cells.drop_nulls().unique().head(3)) != {0, 1}:
        return {}
    return dict(zip(("event", "no_event"), _split(cells, "the event", draft), strict=True))


def _domain(cells: pl.Series, chosen: bool) -> dict[str, Any]:
    """A covariate's range or levels. A column that the user has `chosen` is not doubted for its name or its gaps."""
    present = cells.drop_nulls()
    if not cells.name.isprintable() or len(cells.name) > 200 or cells.name.startswith("(column "):
        raise _Unfit("it has no usable name")
    if present.n_unique() < 2:
        raise _Unfit("it has fewer than two different values")
    if not chosen and _is_identifier(present):
        raise _Unfit("it looks like an identifier, a date or a note")
    if not chosen and cells.null_count() > MAX_MISSING_SHARE * len(cells):
        raise _Unfit("over a tenth of it is missing")
    if cells.dtype.is_numeric():
        low, high = present.sort().gather([0, -1]).to_list()
        if not -1e99 < low < high < 1e99:
            raise _Unfit("it holds a value that is too large")
        if present.n_unique() == 2 and {low, high} <= {-1, 0, 1, 2}:
            return {"levels": [int(low), int(high)]}
        return {"range": rounded_range(low, high)}
    levels = _levels(cells)
    if len(levels) < 2:
        raise _Unfit("it has fewer than two different values")
    rare = [level for level, count in levels.items() if count < MIN_LEVEL_ROWS and fold_level(level) not in _YES | _NO]
    if rare and not chosen:
        raise _Unfit(f"one of its values belongs to fewer than {MIN_LEVEL_ROWS} patients")
    return {"levels": list(levels)}


def _is_identifier(present: pl.Series) -> bool:
    if names_an_identifier(present.name):
        return True
    if not present.dtype.is_integer() or present.n_unique() < len(present):
        return False
    return present.is_sorted() or len(present) >= 500 or bool((present >= 100_000).all())
