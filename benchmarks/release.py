"""Time and memory of the `release` commands, on a made-up table of 17 variables.

python benchmarks/release.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from cold import MERGEWORTH, cold

COMMANDS = {
    "synthesize": "synthesize table.csv --out copy.csv",
    "synthesize, conditional": "synthesize table.csv --out close.csv --method conditional",
    "utility": "utility table.csv copy.csv",
    "risk": "risk table.csv copy.csv",
    "risk, with --record": "risk table.csv copy.csv --record 1",
}


def write_table(rows: int, path: Path) -> None:
    """Seven numbers, one of them often missing, and ten categories, all driven by three hidden factors."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(15, 3)) @ rng.normal(size=(3, rows)) + rng.normal(size=(15, rows))
    columns = {f"number{k}": (50 + 10 * hidden[k]).round(k % 4) for k in range(6)}
    columns["number0"][rng.random(rows) < 0.1] = np.nan
    for k, levels in enumerate((2, 2, 2, 3, 4, 5, 8, 12, 40), 6):
        edges = np.quantile(hidden[k], np.arange(1, levels) / levels)
        columns[f"category{k}"] = rng.permutation([f"L{j}" for j in range(levels)])[np.digitize(hidden[k], edges)]
    treated = rng.integers(2, size=rows)
    outcome = hidden[0] + treated * (1 + hidden[1]) + rng.normal(size=rows)
    pl.DataFrame(columns | {"t": treated, "y": outcome}, nan_to_null=True).write_csv(path)


def main() -> None:
    print(f"{'command':<24}{'rows':>10}{'wall s':>9}{'CPU s':>8}{'peak MiB':>10}")
    for rows in map(int, sys.argv[1:] or (10_000, 100_000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            write_table(rows, Path(folder, "table.csv"))
            for name, arguments in COMMANDS.items():
                wall, cpu, peak = cold(folder, MERGEWORTH, "release", *arguments.split())
                print(f"{name:<24}{rows:>10}{wall:>9.1f}{cpu:>8.1f}{peak:>10.0f}", flush=True)


if __name__ == "__main__":
    main()
