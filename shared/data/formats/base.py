"""What every format gives: the columns' names, then batches of raw cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shared.data.problems import Problems
from shared.data.source import Source
from shared.documents import suggest
from shared.errors import InputError
from shared.study.columns import fold_name

BATCH_CELLS = 1 << 17


@dataclass(frozen=True)
class Wanted:
    """What the caller looks for, folded. It helps to find the header and the sheet."""

    names: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    """Cells that have a meaning, and so must not be taken for a missing mark or for the start of a totals row."""


@dataclass(frozen=True, repr=False)
class Batch:
    rows: NDArray[np.int64]
    """Each row's number, as a spreadsheet or a statistics package would show it."""
    columns: list[pa.Array]
    """Of text, integers, floats or booleans."""


class Table(ABC):
    def __init__(self, source: Source, wanted: Wanted, resources: ExitStack) -> None:
        self.source, self.wanted = source, wanted
        self.problems, self.notes = Problems(source), Problems(source)
        self.names: list[str] = []
        self.labels: dict[str, dict[str, str]] = {}
        """For each column that has value labels, the label of each folded code."""
        self.decimal: str | None = None
        """The decimal mark that the table as a whole shows. It serves columns that show none themselves."""
        self.open(resources)

    @abstractmethod
    def open(self, resources: ExitStack) -> None:
        """Sets `names`."""

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """One pass over these columns, which are distinct. Rows that are not well formed go to `problems`."""

    def find(self, column: str) -> int | None:
        """Where the study's column is. If it is not there exactly once, that is a problem."""
        name = self.source.mapping(column).name or column
        places = self.places(name)
        if len(places) == 1:
            return places[0]
        if places:
            self.problems.add(f"{len(places)} columns are called {name!r}", "Rename all but the one that is meant.")
        else:
            others = [other.strip() for other in self.names if fold_name(other) not in self.wanted.names]
            hint = suggest(name, filter(str.isprintable, others))
            self.problems.add(f"column {name!r} is missing", f"{hint} If it has another name here, map it.".strip())
        return None

    def places(self, name: str) -> list[int]:
        return [place for place, other in enumerate(self.names) if fold_name(other) == fold_name(name)]

    @contextmanager
    def unreadable(self, kind: str, *errors: type[BaseException]) -> Iterator[None]:
        """A library's own message may quote cells, so it is never passed on."""
        try:
            yield
        except errors:
            raise InputError(f"{self.source}: not {kind}, or a damaged one. Export it again.") from None


def batch_rows(columns: Sequence[object]) -> int:
    return max(1, BATCH_CELLS // max(len(columns), 4))
