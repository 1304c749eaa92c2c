"""Tables that people lay out by hand: a title above the header, empty rows, totals and notes below."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from shared.data.arrays import from_texts
from shared.data.formats.base import Batch, Table, Wanted
from shared.data.numerals import as_written, parse, shown_marks
from shared.errors import InputError
from shared.study.columns import fold_name

HEAD_ROWS = 200
"""The header is looked for among this many rows."""

Row = list[str]
_TOTAL = re.compile(r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|mean|average)\b[^\d]*(\(.*\))?", re.I)
_NOTE = re.compile(r"#.*|(?=.*[^\W\d]{2}).*\S\s+\S.*", re.S)
_BLANK = " \t\n\xa0\ufeff\x1a"


def filled(row: Row) -> Row:
    return [cell for cell in row if cell.strip(_BLANK)]


def matches(row: Row, wanted: Wanted) -> int:
    return len(wanted.names.intersection(map(fold_name, row)))


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


class Grid(Table):
    def find_header(self, head: list[Row]) -> int:
        """Sets the names, the rows' width and the decimal mark from the first rows. Returns the header's place."""
        counts = [len(filled(row)) for row in head]
        if not any(counts):
            raise InputError(f"{self.source}: the file is empty. It needs a header and a row for each patient.")
        found = [matches(row, self.wanted) for row in head]
        if best := max(found):
            place = next(place for place, count in enumerate(found) if 2 * count > best)
        else:
            usual = Counter(count for count in counts if count).most_common(1)[0][0]
            enough = max(0.6 * max(counts), usual - 1, min(usual, 2))
            place = next(place for place, count in enumerate(counts) if count >= enough)
        self.names, body = [as_written(name) for name in head[place]], [row for row in head[place + 1 :] if filled(row)]
        self.named = max(place for place, name in enumerate(head[place]) if filled([name])) + 1

        # Some programs end every row, or only the header, with a separator. A few rows that do so have slipped.
        widths = Counter(len(row) for row in body if len(row) >= self.named)
        spare = [width for width, count in widths.items() if count > 0.9 * widths.total()]
        self.width = spare[0] if spare and len(self.names) not in widths else len(self.names)
        self.names = self.names[: self.width]

        above = [k + 1 for k in range(place) if counts[k] >= max(3, 0.75 * self.named) and any(map(is_number, head[k]))]
        self.problems.add("data stands above the header", "Move the header to the top.", above)
        marks = shown_marks({cell for row in body for cell in row})
        self.decimal = marks.pop() if len(marks) == 1 else None
        return place

    def tidy(self, rows: list[Row], first: int, columns: Sequence[int], last: bool) -> Batch:
        """The patients among `rows`, of which the first has the number `first`."""
        numbered = [(number, row) for number, row in enumerate(rows, first) if "".join(row).strip(_BLANK + "-")]
        footer: list[int] = []
        while last and numbered and self._is_footer(numbered):
            footer.insert(0, numbered.pop()[0])
        self.notes.add("skipped a total or a note below the table", rows=footer)

        kept, short, long = [], [], []
        key = self.named - 1
        for number, row in numbered:
            if len(row) > key and row[key].strip(_BLANK) == self.names[key] and self._is_header(row):
                self.notes.add("skipped a repeat of the header", rows=[number])
            elif len(row) < self.width:
                short.append(number)
            elif len(row) > self.width or filled(row[len(self.names) :]):
                long.append(number)
            else:
                kept.append((number, row))
        self.problems.add("fewer cells than the header has", "Is the file cut short, or a row broken in two?", short)
        self.problems.add("more cells than the header has", "A cell that holds the separator needs quotes.", long)
        numbers = np.array([number for number, _ in kept], np.int64)
        return Batch(numbers, [from_texts([row[column] for _, row in kept]) for column in columns])

    def _is_header(self, row: Row) -> bool:
        return [cell.strip(_BLANK + '"') for cell in row[: self.named]] == self.names[: self.named]

    def _is_footer(self, numbered: list[tuple[int, Row]]) -> bool:
        row = numbered[-1][1]
        lead, *rest = filled(row)
        if self.named < 2 or fold_name(lead) in self.wanted.words:
            return False
        if _TOTAL.fullmatch(lead.strip()) and all(map(is_number, rest)):
            place = row.index(lead)  # "total" may also be a kind of operation, and then other rows have it too
            return not any(other[place : place + 1] == [lead] for _, other in numbered[:-1])
        is_prose = not rest or (len(row) < self.width and not any(map(is_number, rest)))
        return is_prose and bool(_NOTE.fullmatch(lead.strip()[:200]))
