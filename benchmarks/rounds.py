"""Times whole rounds on warm nodes, beside the peers, in one run.

Usage: rounds.py [--spu PYTHON SCRIPT] [--published] [--endurance] [--only TEXT]

The clock runs from the start request to the stored result, with dealing, TLS, rounding, charging and every
write to disk. Nothing is dealt ahead of it. PYTHON is an environment with spu==0.9.5, and SCRIPT times that peer.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from delay import delayed
from support import make_study

from candidate_node import audit
from candidate_node.store import CandidateStore
from mergeworth import Client, Source
from mergeworth.simulation.sandbox import Sandbox
from shared.config import STATE
from shared.data.rows import Rows
from shared.models import model_of
from shared.net.federation import Role
from shared.protocols import plaintext

PUBLISHED_AT_BEST = 25.0
"""The published protocol's best known time at d = 52. A slower run here does not count in our favour."""


def write_site(path, study, count, rng):
    x, t, y = rng.uniform(-1, 1, (count, len(study.covariates))), rng.random(count) < 0.4, rng.normal(size=count)
    columns = {covariate.column: values for covariate, values in zip(study.covariates, x.T, strict=True)}
    pl.DataFrame(columns | {"t": t.astype(int), "y": y}).write_parquet(path)
    return Rows(x, t.astype(float), y)


@contextmanager
def warm_nodes(size, outputs=("eig",), candidates=1, rows=400, round_trip=0):
    """Yields the sandbox, and a function that runs one round and gives its time and its worst error."""
    study, rng = make_study(size // 2 - 1, disclosure={"outputs": outputs, "resolution": 1e-6}), np.random.default_rng()
    model = model_of(study)
    with Sandbox(via=partial(delayed, round_trip=round_trip) if round_trip else str) as sandbox:
        host, *paths = (sandbox.folder / f"{k}.parquet" for k in range(1 + candidates))
        fit = model.fit([write_site(host, study, rows, rng)])
        grams = {path.stem: model.summarise([write_site(path, study, rows, rng)]) for path in paths}
        exact = {name: plaintext.scores(model.shape, fit, gram) for name, gram in grams.items()}
        sandbox.start(study, "host", Source(file=host), {path.stem: Source(file=path) for path in paths}, 10**6)
        with Client(sandbox.configs[Role.ANALYST, "analyst"]) as client:

            def one_round():
                began = time.perf_counter()
                round = client.wait(client.start(study))
                seconds, scored = time.perf_counter() - began, client.results(round).candidates
                assert len(scored) == candidates, round.to_dict()
                return seconds, max(abs(getattr(c, key) - exact[c.name][key]) for c in scored for key in outputs)

            one_round()
            yield sandbox, one_round


def resident_mib(sandbox):
    return max(node.memory_info().rss for node in psutil.Process(sandbox.launcher.pid).children()) / 2**20


def ours(size, repeats=31, **options):
    with warm_nodes(size, **options) as (sandbox, one_round):
        seconds, errors = zip(*(one_round() for _ in range(repeats)), strict=True)
        trail = audit.entries(CandidateStore(sandbox.configs[Role.CANDIDATE, "1"] / STATE))
        messages = max(entry.get("messages", 0) for entry in trail)
        found = {"seconds": statistics.median(seconds), "error": max(errors)}
        return found | {"message_rounds": messages, "mib": resident_mib(sandbox)}


def endurance():
    with warm_nodes(52, ["eig_cate", "eig"]) as (sandbox, one_round):
        errors, memory = [], {}
        for number in range(1, 1001):
            errors.append(one_round()[1])
            if number in (100, 500, 1000):
                memory[f"mib_after_{number}"] = resident_mib(sandbox)
    return {"wrong": sum(error > 1e-4 for error in errors), "error": max(errors), **memory}


def peer(*command):
    return json.loads(subprocess.run([*map(str, command)], capture_output=True, check=True).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spu", nargs=2, metavar=("PYTHON", "SCRIPT"))
    parser.add_argument("--published", action="store_true")
    parser.add_argument("--endurance", action="store_true")
    parser.add_argument("--only", default="")
    options, seconds = parser.parse_args(), {}
    cases = {
        "d=12": partial(ours, 12),
        "d=52": partial(ours, 52),
        "SPU d=52": options.spu and partial(peer, *options.spu, 52),
        "d=128": partial(ours, 128),
        "SPU d=128": options.spu and partial(peer, *options.spu, 128),
        "ten": partial(ours, 52, candidates=10),
        "SPU ten": options.spu and partial(peer, *options.spu, 52, 10),
        "published": options.published and partial(peer, sys.executable, Path(__file__).with_name("published.py"), 52),
        "both outputs": partial(ours, 52, outputs=["eig_cate", "eig"]),
        "a million rows": partial(ours, 52, rows=10**6),
        "50 ms round trip": partial(ours, 52, repeats=5, round_trip=0.05),
        "1,000 rounds": options.endurance and endurance,
    }
    for name, case in cases.items():
        if case and options.only in name:
            found = case()
            seconds[name] = found.get("seconds")
            print(f"{name:18}", "  ".join(f"{key} {value:.4g}" for key, value in found.items()), flush=True)
    if "published" in seconds:
        seconds["published"] = min(seconds["published"], PUBLISHED_AT_BEST)
    pairs = [("SPU d=52", "d=52"), ("SPU d=128", "d=128"), ("SPU ten", "ten"), ("published", "d=52")]
    for slow, fast in [*pairs, ("both outputs", "d=52"), ("a million rows", "d=52")]:
        if slow in seconds and fast in seconds:
            print(f"{slow} / {fast} = {seconds[slow] / seconds[fast]:.2f}")


if __name__ == "__main__":
    main()
