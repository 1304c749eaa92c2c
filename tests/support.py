"""What many tests need: made-up studies and rows, the command line, and the public trials where they are at hand."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shared.data.rows import Rows
from shared.study import Study

ROOT = Path(__file__).parent.parent
PUBLIC = ROOT.parent / "shared"
needs_public_data = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public trials are not beside the checkout")
MERGEWORTH = Path(sys.executable).with_name("mergeworth")


def cli(*arguments, check=False, **options):
    run = subprocess.run([MERGEWORTH, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert not (check and run.returncode), run.stderr
    return run


def make_study(numbers=2, **tables):
    """A study of `t`, `y` and the covariates `x0`, `x1`, ... in [-1, 1]."""
    base = {
        "name": "test",
        "treatment": {"column": "t", "treated": [1], "control": [0]},
        "outcome": {"column": "y"},
        "covariates": [{"column": f"x{k}", "range": [-1, 1]} for k in range(numbers)],
    }
    return Study.from_table(base | tables, "test study")


def make_rows(count, numbers=2, seed=0, treated=0.5):
    rng = np.random.default_rng(seed)
    x, t = rng.uniform(-1, 1, (count, numbers)), (rng.random(count) < treated).astype(float)
    return Rows(x, t, x.sum(1) + t * (1 + x[:, :1].sum(1)) + rng.normal(size=count))


def write_rows(path, rows):
    header = [*(f"x{k}" for k in range(rows.covariates.shape[1])), "t", "y"]
    table = np.column_stack([rows.covariates, rows.treated, rows.outcome])
    np.savetxt(path, table, fmt="%.17g", delimiter=",", header=",".join(header), comments="")
    return path
