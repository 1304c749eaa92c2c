"""Numbers as people write them. `1.234` and `1,234` are read only when something shows which mark is the decimal."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shared.data.arrays import to_numpy
from shared.data.rows import Floats

MISSING_MARKS = frozenset({"", "na", "n/a", "nan", "null", ".", "#n/a"})
"""Folded, as levels are."""

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_TIDY = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": " ", "'": " "})
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_TYPED = re.compile(r"-?\d+\.\d+e(0|[+-]\d+)", re.ASCII)
_FORMS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?", re.ASCII
    )
    for mark, group in (".,", ",.")
}


def cell_text(value: object) -> str:
    """A spreadsheet's or database's cell as text. A true fraction ends in `e0`, so that no decimal mark applies."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return f"{text}e0" if "." in text and "e" not in text else text
    return "" if value is None else str(value)


def as_written(text: str) -> str:
    """A cell for people to read: trimmed, and without the ending that `cell_text` adds."""
    return text.removesuffix("e0") if _TYPED.fullmatch(text) else text.strip()


def parse(text: str, decimal: str | None) -> float | None:
    """None if it is no finite number, or if its value hangs on a decimal mark that is not known."""
    text = text.strip().translate(_TIDY)
    if decimal is None and _EITHER.fullmatch(text):
        return None
    for mark in "." if _TYPED.fullmatch(text) else decimal or ".,":
        if _FORMS[mark].fullmatch(text):
            number = float(text.replace(" ", "").replace("," if mark == "." else ".", "").replace(mark, "."))
            return number if math.isfinite(number) else None
    return None


def is_ambiguous(text: str) -> bool:
    return bool(_EITHER.fullmatch(text.strip().translate(_TIDY)))


def shown_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: `0.5` and `1,234.5` prove a point, and `1.234` nothing."""
    marks = set()
    for text in texts:
        if ("." in text or "," in text) and not _TYPED.fullmatch(text):
            tidy = text.strip().translate(_TIDY)
            fits = [mark for mark, form in _FORMS.items() if form.fullmatch(tidy)]
            if len(fits) == 1 and (fits[0] in tidy or len(tidy) < 12) and tidy[-1].isdigit():  # not an IP address
                marks.add(fits[0])
    return marks


def parse_plain(cells: pa.Array, decimal: str | None, missing: pa.Array) -> Floats | None:
    """The quick way for a text column of plain numbers and of the `missing` words, and None for any other column."""
    if (values := _cast(cells, decimal)) is not None:
        return values
    cells = pc.ascii_trim_whitespace(cells)
    absent = pc.or_(pc.is_in(pc.ascii_lower(cells), missing), pc.invert(pc.binary_length(cells).cast(pa.bool_())))
    return _cast(pc.if_else(absent, pa.nulls(len(cells), cells.type), cells), decimal)


def _cast(cells: pa.Array, decimal: str | None) -> Floats | None:
    if decimal == ",":
        validity, offsets, data = cells.buffers()
        swapped = pa.py_buffer(bytes(data or b"").translate(_SWAP_MARKS))
        cells = pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)
    try:
        cells[:16].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        values = to_numpy(cells, np.float64, np.nan)
    except pa.ArrowInvalid:
        return None
    return values if np.count_nonzero(np.isfinite(values)) == len(cells) - cells.null_count else None


def has_marks(cells: pa.Array) -> bool:
    """False only if no cell of a text column holds a point or a comma."""
    data = bytes(cells.buffers()[2] or b"")
    return b"." in data or b"," in data
