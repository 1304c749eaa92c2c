"""Excel and OpenDocument workbooks. The library holds a whole sheet in memory, so their size is limited."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from shared.data.formats.base import Batch, batch_rows
from shared.data.formats.grid import HEAD_ROWS, Grid, Row, filled, matches
from shared.data.numerals import cell_text
from shared.documents import suggest
from shared.errors import InputError
from shared.study.columns import fold_name

MAX_UNPACKED_BYTES = 256 << 20


class Excel(Grid):
    def open(self, resources: ExitStack) -> None:
        assert self.source.file
        with self.unreadable("a workbook without a password", CalamineError, OSError, zipfile.BadZipFile):
            if zipfile.is_zipfile(self.source.file):
                with zipfile.ZipFile(self.source.file) as archive:
                    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                        raise InputError(f"{self.source}: unpacks to more than the limit of 256 MiB. Save it as CSV.")
            self.book = resources.enter_context(CalamineWorkbook.from_path(self.source.file))
            self.rows = self._rows(self._choose_sheet())
            self.head = list(islice(self.rows, HEAD_ROWS))
        self.header = self.find_header(self.head)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        size, first = batch_rows(self.names) // 4 + 1, self.header + 2
        rows = self.head[self.header + 1 :]
        while True:
            more = list(islice(self.rows, size))
            if len(more) < size:
                yield self.tidy(rows + more, first, columns, last=True)
                return
            yield self.tidy(rows, first, columns, last=False)
            rows, first = more, first + len(rows)

    def _rows(self, name: str) -> Iterator[Row]:
        sheet = self.book.get_sheet_by_name(name)
        return ([cell_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.height else ()))

    def _choose_sheet(self) -> str:
        """The one that is named, or the only one that can be meant."""
        sheets = [sheet for sheet in self.book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if self.source.sheet is not None:
            names = {fold_name(sheet.name): sheet.name for sheet in sheets}
            if fold_name(self.source.sheet) not in names:
                hint = suggest(self.source.sheet, names.values()) or f" It has {list(names.values())}."
                raise InputError(f"{self.source}: no sheet is called {self.source.sheet!r}.{hint}")
            return names[fold_name(self.source.sheet)]
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(visible) == 1:
            return visible[0]
        heads = {name: list(filter(filled, islice(self._rows(name), HEAD_ROWS))) for name in visible}
        found = {name: max(matches(row, self.wanted) for row in head) for name, head in heads.items() if head}
        likely = [name for name, count in found.items() if 2 * count > max(found.values())] or list(found)
        if len(likely) > 1:
            raise InputError(f"{self.source}: the table could be on any of {likely}. Name one with `sheet` (--sheet).")
        if not likely:
            raise InputError(f"{self.source}: the workbook is empty.")
        return likely[0]


TABLE = Excel
