"""Columns that name a patient rather than describe one.

Copied out, they would identify people. Counted in a record, they would make every original unique and no copy a match.
"""

import numpy as np
import polars as pl

from mergeworth.column_names import names_an_identifier, words_of
from shared.data.rows import MIN_ROWS

_LIKELY = {"patient", "subject", "participant", "person", "record", "case", "key", "code", "no", "nr", "number"}


def looks_like_identifier(column: pl.Series) -> bool:
    """A guess that errs toward yes: a wrong yes is announced and undone by --keep, and a wrong no leaks."""
    named = names_an_identifier(column.name)
    cells = column.drop_nulls()
    filled, distinct = len(cells), cells.n_unique()
    if len(column) < MIN_ROWS:
        return named and distinct == len(column)
    if named and distinct >= max(MIN_ROWS, filled / 20):
        return True
    if not column.dtype.is_numeric():  # names, notes and dates; or labels that recur over a patient's few visits
        return distinct > 2 and (2 * cells.is_unique().sum() > filled or distinct > max(50, filled / 5))
    values = cells.cast(pl.Float64).to_numpy()
    if distinct < max(MIN_ROWS, 0.9 * filled) or (values != values.round()).any():
        return False
    # Whole numbers that no measurement gives: a serial, a long key, or never a tie where one would be expected.
    untied = distinct == filled and (filled >= 200 or named or _LIKELY.intersection(words_of(column.name)))
    return bool(np.ptp(values) < 2 * filled or values.min() >= 100_000 or untied)
