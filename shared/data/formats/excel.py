"""Excel and OpenDocument workbooks."""

import json
import signal
import subprocess
import sys
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

from shared.data.formats import workbook
from shared.data.formats.base import Batch, batch_rows
from shared.data.formats.grid import HEAD_ROWS, Grid, Row, matches
from shared.data.numerals import cell_text
from shared.documents import suggest
from shared.errors import InputError
from shared.study.columns import fold_name

MAX_UNPACKED_BYTES = 1 << 30


class Excel(Grid):
    def open(self, resources: ExitStack) -> None:
        assert self.source.file
        if zipfile.is_zipfile(self.source.file):
            with self.unreadable("a workbook", zipfile.BadZipFile), zipfile.ZipFile(self.source.file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{self.source}: unpacks to more than the limit of 1 GiB. Save it as CSV.")
        self.rows = map(_texts, resources.enter_context(closing(self._ask("rows", self._choose_sheet()))))
        self.head = list(islice(self.rows, HEAD_ROWS))
        self.header = self.find_header(self.head)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        size, first = batch_rows(self.names) // 2 + 1, self.header + 2
        rows = self.head[self.header + 1 :]
        while True:
            more = list(islice(self.rows, size))
            if len(more) < size:
                yield self.tidy(rows + more, first, columns, last=True)
                return
            yield self.tidy(rows, first, columns, last=False)
            rows, first = more, first + len(rows)

    def _ask(self, command: str, argument: str) -> Generator[list[Any], None, None]:
        program = [sys.executable, "-P", workbook.__file__, str(self.source.file)]
        with subprocess.Popen(
            [*program, command, argument], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            try:
                yield from (json.loads(line) for line in child.stdout or () if line.endswith(b"\n"))
                child.wait()
            finally:
                child.kill()
        if child.returncode in (workbook.TOO_LARGE, -signal.SIGABRT):
            cure = "Delete any stray cell far from the table, or save it as CSV."
            raise InputError(f"{self.source}: a sheet takes more than the limit of 2 GiB of memory. {cure}")
        if child.returncode:
            raise InputError(f"{self.source}: not a workbook, or one that is damaged or has a password.")

    def _choose_sheet(self) -> str:
        """The one that is named, or the only one that can be meant."""
        if self.source.sheet is not None:
            names = {fold_name(name): name for name, _, _ in self._ask("sheets", "0")}
            if fold_name(self.source.sheet) not in names:
                hint = suggest(self.source.sheet, names.values()) or f" It has {list(names.values())}."
                raise InputError(f"{self.source}: no sheet is called {self.source.sheet!r}.{hint}")
            return names[fold_name(self.source.sheet)]
        heads = {name: head for name, visible, head in self._ask("sheets", str(HEAD_ROWS)) if visible}
        if len(heads) == 1:
            return heads.popitem()[0]
        found = {name: max(matches(_texts(row), self.wanted) for row in head) for name, head in heads.items() if head}
        likely = [name for name, count in found.items() if 2 * count > max(found.values())] or list(found)
        if len(likely) > 1:
            raise InputError(f"{self.source}: the table could be on any of {likely}. Name one with `sheet` (--sheet).")
        if not likely:
            raise InputError(f"{self.source}: the workbook is empty.")
        return likely[0]


def _texts(row: list[Any]) -> Row:
    return [cell_text(cell) for cell in row]


TABLE = Excel
