"""Times every feature through the command line, Python and the RPC, at three sizes, with its peak memory.

Usage: wide.py [--only TEXT] [--size NAME]. Prints Markdown. The tables are drawn afresh in each run.

A command or a Python program is timed whole, from a cold start. The RPC is the median of up to three rounds on warm
nodes. Memory is the peak of the largest process.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from cold import MERGEWORTH, cold

from mergeworth import Client, Source, Study
from mergeworth.simulation.sandbox import Sandbox
from shared.net.federation import Role

SIZES = {"small": (100, 3, 2), "usual": (1000, 12, 5), "large": (10_000, 12, 5)}
"""Rows a site, covariates and candidates."""

ROUNDS = {
    "scores": {},
    "expected_error": {"disclosure": {"outputs": ["eig_cate", "expected_error"]}},
    "verdict only": {"disclosure": {"reveal": "verdict"}, "verdict": {"min_gain": 1}},
    "ranking only": {"disclosure": {"reveal": "ranking"}},
    "epsilon": {"disclosure": {"epsilon": 1}},
    "best 2": {"disclosure": {"best_up_to": 2}},
    "shapley": {"disclosure": {"outputs": ["eig_cate", "shapley"]}},
    "rewards": {"rewards": {"mediator": "coordinator"}},
    "gp": {"model": {"kind": "gp"}},
    "forest": {"model": {"kind": "forest"}},
}
COMMANDS = {
    "--help": "--help",
    "study describe": "study describe scores.toml",
    "study init": "study init 0.csv --treatment arm --treated new --outcome y --out draft.toml",
    "check": "check scores.toml 0.csv --role host",
    "simulate --report": "simulate scores.toml --host 0.csv --candidate 1.csv --candidate 2.csv --report report.html",
    "release noise": "release noise scores.toml 0.csv --out noised.csv",
    "release synthesize": "release synthesize 0.csv --out copy.csv",
    "release utility": "release utility 0.csv copy.csv",
    "release risk": "release risk 0.csv copy.csv",
}
PROGRAM = """
import sys, pandas, mergeworth
study, (host, *others) = mergeworth.Study.load(sys.argv[1]), map(pandas.read_csv, sys.argv[2:])
result = mergeworth.simulate(study, host=host, candidates=others, best=study.disclosure.best_up_to)
assert result.to_dict()["state"] == "done" and not result.not_scored
"""


def write_inputs(folder, rows, covariates, candidates):
    rng, wards = np.random.default_rng(), ["east", "west", "north"]
    numbers = [f"x{k}" for k in range(covariates - 1)]
    for site in range(1 + candidates):
        x = rng.beta(rng.uniform(1, 4), rng.uniform(1, 4), (len(numbers), rows)).round(3)
        treated = rng.random(rows) < rng.uniform(0.2, 0.6)
        y = (np.sin(3 * x[0]) + treated * (1 + x[1]) + rng.normal(size=rows)).round(2)
        others = {"ward": rng.choice(wards, rows), "arm": np.where(treated, "new", "old"), "y": y}
        pl.DataFrame(dict(zip(numbers, x, strict=True)) | others).write_csv(folder / f"{site}.csv")
    base = {
        "treatment": {"column": "arm", "treated": ["new"], "control": ["old"]},
        "outcome": {"column": "y", "range": [-8, 12]},
        "covariates": [*({"column": name, "range": [0, 1]} for name in numbers), {"column": "ward", "levels": wards}],
    }
    for name, tables in ROUNDS.items():
        limits = {"limits": {"max_rows": rows}} if name == "forest" else {}
        (folder / f"{name}.toml").write_text(Study(name=name, **base, **tables, **limits).to_toml())
    return [f"{site}.csv" for site in range(1 + candidates)]


def whole(folder, *command):
    cost = cold(folder, *command)
    return f"{cost.seconds:.2g} s, {cost.mib:.0f} MiB"


def warm(folder, name, files):
    study, seconds = Study.load(folder / f"{name}.toml"), []
    host, *others = (Source(file=folder / file) for file in files)
    with Sandbox() as sandbox:
        sandbox.start(study, "host", host, {source.file.stem: source for source in others}, rounds=100)
        with Client(sandbox.configs[Role.ANALYST, "analyst"]) as client:
            while len(seconds) < 3 and sum(seconds) < 5:
                began = time.perf_counter()
                assert not client.run(study, best=study.disclosure.best_up_to, timeout=120).not_scored
                seconds.append(time.perf_counter() - began)
    return f"{statistics.median(seconds):.2g} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--size", choices=SIZES, action="append")
    options = parser.parse_args()
    sizes = options.size or list(SIZES)
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(tempfile.mkdtemp(dir=root)) for _ in sizes]
        inputs = {folder: write_inputs(folder, *SIZES[size]) for folder, size in zip(folders, sizes, strict=True)}

        def row(feature, interface, measure):
            if options.only in f"{feature} {interface}":
                print(f"| {feature} | {interface} |", " | ".join(map(measure, inputs)), "|", flush=True)

        def simulate(folder, name):
            host, *others = inputs[folder]
            best = ["--best", "2"] if name == "best 2" else []
            candidates = (f"--candidate={file}" for file in others)
            return whole(folder, MERGEWORTH, "simulate", f"{name}.toml", "--host", host, *candidates, *best)

        print("| Feature | Through |", " | ".join(sizes), "|\n" + "|---" * (2 + len(sizes)) + "|")
        for name in ROUNDS:
            row(name, "CLI", lambda at, name=name: simulate(at, name))
            row(
                name,
                "Python",
                lambda at, name=name: whole(at, sys.executable, "-c", PROGRAM, f"{name}.toml", *inputs[at]),
            )
            row(name, "RPC", lambda at, name=name: warm(at, name, inputs[at]))
        for name, command in COMMANDS.items():
            row(f"`{name}`", "CLI", lambda at, command=command: whole(at, MERGEWORTH, *command.split()))


if __name__ == "__main__":
    main()
