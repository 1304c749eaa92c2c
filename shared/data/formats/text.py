"""CSV, TSV and their kin, a chunk at a time.

Arrow parses a chunk of regular rows. The first and the last chunk, and any with something odd in it, go row by row
through `csv` and `Grid.tidy`, which can say what is wrong. Both ways give the same cells.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shared.data.formats.base import Batch
from shared.data.formats.grid import HEAD_ROWS, Grid, Row, filled, is_number, matches
from shared.data.numerals import MISSING_MARKS
from shared.errors import InputError

HEAD_CHARACTERS = 1 << 17
CHUNK_CHARACTERS = 1 << 19
MAX_LINE = 1 << 20
_END = "\x03"  # put after a chunk: if it does not come back as a cell, a quote was still open


class Text(Grid):
    def open(self, resources: ExitStack) -> None:
        assert self.source.file
        self.file = resources.enter_context(self.source.file.open(encoding=self.source.encoding or "utf-8"))
        head = self._read(HEAD_CHARACTERS).lstrip("\ufeff")
        if "\0" in head:
            raise self._not_text()
        declared = re.match(r'"?sep=([\t !#-~])"?[,;\t]*\n', head, re.I)
        head = head[declared.end() - 1 :] if declared else head
        self.separator = self.source.separator or (declared[1] if declared else self._find_separator(head))
        self.head = self._rows(head, 1)
        self.header = self.find_header(self.head[:HEAD_ROWS])
        if self.separator == "," and self.decimal != ".":  # the point is usual here, unless numbers hold commas
            body = self.head[self.header + 1 :]
            self.decimal = None if any("," in cell and is_number(cell) for row in body for cell in row) else "."
        self.empty_row = re.compile(rf'\n[{re.escape(self.separator)} \t\xa0\ufeff\x1a"-]*+\n')

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        rows, first = self.head[self.header + 1 :], self.header + 2
        chunk, self.head = self._read(CHUNK_CHARACTERS), []
        if len(chunk) < CHUNK_CHARACTERS:
            rows, chunk = rows + self._rows(chunk, first + len(rows)), ""
        yield self.tidy(rows, first, columns, last=not chunk)
        first += len(rows)
        while chunk:
            last = len(chunk) < CHUNK_CHARACTERS
            if not last and (batch := self._regular(chunk, first, columns)):
                first += len(batch.rows)
            else:
                rows = self._rows(chunk, first)
                batch = self.tidy(rows, first, columns, last)
                first += len(rows)
            rows = []
            yield batch
            chunk = self._read(CHUNK_CHARACTERS)

    def _read(self, size: int) -> str:
        """At least `size` characters unless the file ends, and whole lines."""
        try:
            chunk, line = self.file.read(size), self.file.readline(MAX_LINE)
        except UnicodeError:
            raise self._not_text() from None
        if len(line) == MAX_LINE:
            raise InputError(f"{self.source}: a line is longer than the limit of {MAX_LINE:,} characters.")
        return chunk + line

    def _not_text(self) -> InputError:
        return InputError(
            f"{self.source}: not {self.source.encoding or 'UTF-8'} text. Save it as UTF-8, or name its `encoding` "
            "(--encoding): cp1252 for Excel's plain CSV, utf-16 for its Unicode text. "
            "A file of another format needs that format's ending, such as .xlsx."
        )

    def _find_separator(self, head: str) -> str:
        """The one that shows the wanted columns, or else the one that cuts the most rows to one width."""

        def merit(separator: str) -> tuple[int, int, int]:
            rows: list[Row] = []
            with suppress(csv.Error):
                rows += islice(csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True), HEAD_ROWS)
            widths = Counter(len(row) for row in rows if len(row) > 1 and filled(row)) or Counter({1: 0})
            width, count = widths.most_common(1)[0]
            return max((matches(row, self.wanted) for row in rows), default=0), count, width

        merits = {separator: merit(separator) for separator in ",;\t|"}
        best = max(merits, key=merits.__getitem__)
        return " " if not merits[best][0] and merit(" ")[0] > 1 else best

    def _rows(self, chunk: str, first: int) -> list[Row]:
        """The chunk's rows. If it ends within quotes, the rest of that row is taken from the file."""
        rows: list[Row] = []
        whole = 0

        def lines() -> Iterator[str]:
            nonlocal whole
            for line in io.StringIO(chunk):
                whole = len(rows)
                yield line
            while len(rows) == whole and chunk:
                if not (line := self._read(0)):
                    raise csv.Error
                yield line

        try:
            reader, line_count = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True), 0
            for row in reader:
                if reader.line_num > line_count + 1 and self._holds_rows(row):
                    cure = "Remove the stray quote there. If all that is one cell's text, remove its line breaks."
                    self.problems.add("a quote swallows the rows that follow it", cure, [first + len(rows)])
                line_count = reader.line_num
                rows.append(row)
        except csv.Error:
            raise InputError(
                f"{self.source}: row {first + len(rows)} opens a quote that is never closed, "
                f"or has a cell of over {csv.field_size_limit():,} characters."
            ) from None
        return rows

    def _holds_rows(self, row: Row) -> bool:
        """Two stray quotes make one cell of all that lies between them. Its lines then each have a row's width."""
        lines = [line.split(self.separator) for line in self.separator.join(row).split("\n") if line]
        return len(lines) > 1 and all(len(cells) == len(row) > 2 and any(map(is_number, cells)) for cells in lines)

    def _regular(self, chunk: str, first: int, columns: Sequence[int]) -> Batch | None:
        """The chunk's cells, if every row in it is a patient of the right width."""
        quoted = '"' in chunk
        if not columns or self.separator == " " or self.width > len(self.names) or self.empty_row.search("\n" + chunk):
            return None
        if quoted and ' "' in chunk and re.search(rf'[{re.escape(self.separator)}\n] +"', "\n" + chunk):
            return None
        marks = [form for mark in MISSING_MARKS - self.wanted.words for form in (mark, mark.upper())]
        names = [str(column) for column in columns]
        data = f"{chunk.removesuffix(chr(10))}\n{self.separator.join(_END * self.width)}\n".encode(errors="replace")
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(self.width)))
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=marks + ["NaN"] * ("nan" in marks),
                    strings_can_be_null=True,
                    include_columns=names,
                ),
            )
        except pa.ArrowInvalid:
            return None
        cells = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        may_repeat_header = all(
            self.names[column].encode() in bytes(found.buffers()[2])
            for column, found in zip(columns, cells, strict=True)
        )
        spans_lines = quoted and data.count(b"\n") != len(table)
        if may_repeat_header or spans_lines or cells[0][-1].as_py() != _END:
            return None
        return Batch(np.arange(first, first + len(table) - 1), [column[:-1] for column in cells])


TABLE = Text
