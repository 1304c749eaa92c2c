"""Everything that is wrong with a table, gathered while it streams by. Rows are named by number, never by value."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shared.errors import InputError

SHOWN_ROWS = 3


class Problems:
    def __init__(self, origin: object) -> None:
        self.origin = origin
        self._counts: Counter[tuple[str, str]] = Counter()
        self._rows: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, cause: str, cure: str = "", rows: Sequence[int] | NDArray[np.int64] | None = None) -> None:
        """A problem of the whole table, or of these rows if there are any."""
        if rows is None:
            self._counts[cause, cure] = 0
        elif len(rows):
            self._counts[cause, cure] += len(rows)
            shown = self._rows[cause, cure]
            shown += map(int, rows[: SHOWN_ROWS - len(shown)])

    def lines(self) -> list[str]:
        return [f"{self.origin}: {cause}{self._where(cause, cure)}. {cure}".strip() for cause, cure in self._counts]

    def raise_any(self) -> None:
        if self:
            raise InputError("\n".join(self.lines()))

    def _where(self, cause: str, cure: str) -> str:
        count, rows = self._counts[cause, cure], ", ".join(map(str, self._rows[cause, cure]))
        if count <= 1:
            return f" in 1 row (row {rows})" * count
        return f" in {count:,} rows (rows {rows}{', ...' * (count > SHOWN_ROWS)})"
