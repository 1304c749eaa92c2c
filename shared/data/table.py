"""A whole table in memory, for the commands that have no study to read it by."""

from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa

from shared.data import numerals
from shared.data.arrays import distinct, from_numpy, from_texts
from shared.data.fields import SAY_DECIMAL, Numbers, Rule
from shared.data.formats import open_table
from shared.data.formats.base import Table, Wanted
from shared.data.source import Source
from shared.study.columns import fold_level, fold_name


def read_table(source: Source) -> pl.DataFrame:
    """Every column under the site's own name, as Int64, Float64 or trimmed text, and null where it is missing.

    The site's mapping is not applied. A column whose every value has a label is read as those labels.
    """
    with open_table(source.model_copy(update={"columns": {}}), Wanted()) as table:
        counts = Counter(fold_name(name) for name in table.names if name.strip())
        if 2 * sum(numerals.parse(name, ".") is not None for name in table.names) > len(table.names):
            table.problems.add("the first row holds numbers, not the columns' names", "Add a header.")
        else:
            for name in (name for name, count in counts.items() if count > 1):
                table.problems.add(f"{counts[name]} columns are called {name!r}", "Give each a name of its own.")
        table.problems.raise_any()
        batches = [batch for batch in table.batches(range(len(table.names))) if len(batch.rows)]
        if not batches and not table.problems:
            table.problems.add("the table is empty: it has a header but no rows")
        table.problems.raise_any()
        rows, columns = np.concatenate([batch.rows for batch in batches]), []
        for place, name in enumerate(table.names):
            parts = [batch.columns[place] for batch in batches]
            if len({part.type for part in parts}) > 1:
                parts = [part.cast(pa.string()) for part in parts]
            column = _tidy(table, place, pa.concat_arrays(parts), rows)
            if name.strip() or column.count():
                columns.append(column.alias(name.strip() or f"(column {place + 1})"))
        table.problems.raise_any()
    return pl.DataFrame(columns)


def _tidy(table: Table, place: int, cells: pa.Array, rows: np.ndarray) -> pl.Series:
    labels = table.labels.get(table.names[place], {})
    if labels:
        codes, places = distinct(cells)
        if all(code in labels or code in numerals.MISSING_MARKS for code in map(fold_level, codes)):
            cells = from_texts([labels.get(fold_level(code), "") for code in codes]).take(from_numpy(places))
    if cells.type == pa.float32():
        cells = cells.cast(pa.string()).cast(pa.float64())  # 0.1, where widening would give 0.10000000149
    if pa.types.is_integer(cells.type):
        return pl.Series(cells).cast(pl.UInt64 if cells.type == pa.uint64() else pl.Int64)
    if cells.type != pa.bool_():
        values, faults = Numbers(Rule(table.names[place]), table, place).parse(cells)
        if all(fault.cure == SAY_DECIMAL for fault in faults):
            for fault in faults:
                table.problems.add(fault.cause, fault.cure, rows[fault.rows])
            numbers = pl.Series(values, nan_to_null=True)
            if not (np.abs(values) >= 2**53).any():
                return numbers.cast(pl.Int64) if (numbers == numbers.round()).all() else numbers
            if cells.type != pa.string() or numerals.has_marks(cells):  # else identifiers, which a float would alter
                return numbers
    return _text(cells)


def _text(cells: pa.Array) -> pl.Series:
    """Spellings that differ only in letter case or spaces become the commonest one."""
    texts, places = distinct(cells)
    keys = [fold_name(" ".join(text.split())) for text in texts]
    spelling: dict[str, str | None] = dict.fromkeys(numerals.MISSING_MARKS)
    for place in np.argsort(-np.bincount(places, minlength=len(texts)), kind="stable"):
        spelling.setdefault(keys[place], numerals.as_written(texts[place]))
    return pl.Series([spelling[key] for key in keys], dtype=pl.String).gather(places)
