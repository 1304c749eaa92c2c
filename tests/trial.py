"""A small made-up trial, for the tests of reading."""

import numpy as np
import polars as pl
import pytest
from support import make_study

from shared.data.reader import Reader
from shared.data.rows import Rows
from shared.data.source import Source
from shared.errors import InputError

WEIGHT = {"column": "weight", "range": [500, 5000]}
DEPTH = {"column": "depth", "range": [0.1, 8.3]}
SMOKER = {"column": "smoker", "levels": ["No", "Yes", "Gave up"]}
STUDY = make_study(covariates=[WEIGHT, DEPTH, SMOKER])


def trial(count=240):
    """Its first two depths lie on the range's bounds, and every tenth row misses one."""
    rng = np.random.default_rng(0)
    depth = [0.1, 8.3, *rng.uniform(1, 8, count - 2).round(3).tolist()]
    return pl.DataFrame(
        {
            "id": [f"P{k:04}" for k in range(count)],
            "weight": rng.integers(500, 5000, count),
            "depth": [None if k % 10 == 9 else value for k, value in enumerate(depth)],
            "smoker": rng.choice(SMOKER["levels"], count),
            "t": rng.integers(0, 2, count),
            "y": rng.normal(size=count).round(2),
        }
    )


def matrix(rows):
    return np.column_stack([rows.covariates, rows.treated, *([] if rows.outcome is None else [rows.outcome])])


def assert_reads_as_trial(source, study=STUDY, rtol=0):
    reader = Reader(study, source, outcome=True)
    codes = pl.col("smoker").replace_strict(SMOKER["levels"], [0, 1, 2])
    expected = trial().drop_nulls().select("weight", "depth", codes, "t", "y").to_numpy()
    np.testing.assert_allclose(matrix(Rows.concatenate(reader)), expected, rtol=rtol)
    assert (reader.rows_used, reader.dropped) == (216, {"missing depth": 24})
    return reader


def saved(folder, content, **options):
    (folder / "site.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Source(file=folder / "site.csv", **options)


def read(study, source, outcome=False):
    return matrix(Rows.concatenate(Reader(study, source, outcome=outcome))).tolist()


def refusal(source, study=STUDY, outcome=True, **options):
    with pytest.raises(InputError) as error:
        list(Reader(study, source, outcome=outcome, **options))
    return str(error.value)
