"""Writing a copy: never over an input, whole or not at all, and with text that a spreadsheet leaves as text."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from shared.errors import InputError
from shared.files import require_writable, write_atomically

SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
TABLES = (*SEPARATORS, ".parquet")
_FORMULA = r"\s*[=+\-@\t\r]"


def require_outputs(outputs: Iterable[Path], inputs: Iterable[Path | None], suffixes: tuple[str, ...]) -> None:
    sources = [path for path in inputs if path and path.exists()]
    for path in outputs:
        if path.exists() and any(path.samefile(source) for source in sources):
            raise InputError(f"{path}: this is an input, and would be lost. Choose another name.")
        require_writable(path, suffixes)


def defuse(cells: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula. Numbers stay as they are."""
    number = cells.str.strip_chars(" ").cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return ("'" + cells).zip_with((cells.str.contains(f"^{_FORMULA}") & ~number).fill_null(False), cells)


def restore(cells: pl.Series) -> pl.Series:
    """Undoes `defuse`. It is applied to originals too, so that both sides of a comparison agree."""
    return cells.str.replace(f"^'+({_FORMULA})", "$1")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        frame.write_parquet(content)
    else:
        cells = [defuse(column) if column.dtype == pl.String else column for column in frame]
        safe = pl.DataFrame(dict(zip(defuse(pl.Series(frame.columns)), cells, strict=True)))
        safe.write_csv(content, separator=SEPARATORS[path.suffix.lower()])
    write_atomically(path, content.getvalue())
