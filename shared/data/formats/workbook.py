"""A program that prints a workbook as lines of JSON: `FILE sheets HEAD_ROWS`, or `FILE rows SHEET`.

The library holds a whole sheet as a dense grid, which one stray far cell can swell to gigabytes. So it gets a process
of its own, with a cap on its memory, and a node stays small and alive.
"""

import json
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

MAX_BYTES = 2 << 30
TOO_LARGE = 3
"""An exit code."""


def rows(book: CalamineWorkbook, name: str) -> Iterator[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        yield row if row.count("") < len(row) else []


def sheets(book: CalamineWorkbook, head_rows: str) -> Iterator[list[Any]]:
    """Each sheet's name, whether it is visible and, if there is a choice to make, its first rows."""
    found = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    for name in (sheet.name for sheet in found):
        needed = name in visible and len(visible) > 1 and int(head_rows)
        yield [name, name in visible, list(islice(rows(book, name), int(head_rows))) if needed else []]


if __name__ == "__main__":
    with suppress(ValueError):  # a lower cap is in force
        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    path, command, argument = sys.argv[1:]
    encoder = json.JSONEncoder(default=lambda cell: cell.value if isinstance(cell, CellError) else str(cell))
    try:
        for line in {"rows": rows, "sheets": sheets}[command](CalamineWorkbook.from_path(path), argument):
            print(encoder.encode(line))
    except (CalamineError, MemoryError) as error:
        too_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(TOO_LARGE if too_large else 1)
