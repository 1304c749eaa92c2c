"""Time and peak memory of reading and summarising a large table: `python benchmarks/reading.py [--rows N]`.

Each read runs in a fresh process, and its time includes that process's imports. The table has 25 covariates (20
numbers, 5 with levels), a treatment, an outcome and two columns that the study does not use. One cell in a
thousand is missing. The default size takes about 2 GB of temporary disk.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from cold import cold

NUMBERS, LEVELS, BLOCK = 20, 5, 250_000
FORMS = {"table.csv": {}, "semicolons.csv": {"separator": ";", "decimal_comma": True}, "table.parquet": {}}


def study(rows: int):
    from shared.study import Study

    covariates = [{"column": f"x{k}", "range": [0, 200]} for k in range(NUMBERS)]
    covariates += [{"column": f"c{k}", "levels": ["No", "Yes"]} for k in range(LEVELS)]
    table = {
        "name": "reading",
        "treatment": {"column": "t", "treated": [1], "control": [0]},
        "outcome": {"column": "y"},
        "covariates": covariates,
        "limits": {"max_rows": max(rows, 10)},
    }
    return Study.from_table(table, "the benchmark's study")


def write(path: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    def block(start: int) -> pl.DataFrame:
        rng, count = np.random.default_rng(start), min(BLOCK, rows - start)
        columns = {
            "id": np.arange(start, start + count),
            "ward": pl.Series(["north", "south"])[rng.integers(0, 2, count)],
        }
        for k in range(NUMBERS):
            numbers = rng.uniform(0, 200, count).round(2)
            columns[f"x{k}"] = pl.Series(np.where(rng.random(count) < 1e-3, np.nan, numbers), nan_to_null=True)
        columns |= {f"c{k}": pl.Series(["No", "Yes"])[rng.integers(0, 2, count)] for k in range(LEVELS)}
        return pl.DataFrame(columns | {"t": rng.integers(0, 2, count), "y": rng.normal(size=count).round(3)})

    blocks = map(block, range(0, rows, BLOCK))
    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetWriter

        first = next(blocks).to_arrow()
        with ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for frame in blocks:
                writer.write_table(frame.to_arrow())
    else:
        with path.open("wb") as file:
            for k, frame in enumerate(blocks):
                frame.write_csv(file, include_header=not k, null_value="NA", **FORMS[path.name])


def read(path: Path, rows: int) -> None:
    from shared.data.reader import Reader
    from shared.data.source import Source
    from shared.models import model_of

    reader = Reader(study(rows), Source(file=path), outcome=False)
    summary = model_of(reader.study).summarise(reader)
    assert summary[0, 0] == reader.rows_used == rows - reader.rows_dropped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        return read(options.read, options.rows)
    print("| File | Rows | MB | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|---|---|")
    for name in FORMS:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), options.rows)
            seconds, cpu, peak = cold(None, sys.executable, __file__, f"--rows={options.rows}", "--read", path)
            size = path.stat().st_size / 1e6
            print(f"| {name} | {options.rows:,} | {size:.0f} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |")
    return None


if __name__ == "__main__":
    main()
