"""The causal forest and nested Monte Carlo: `python benchmarks/forest.py [PART ...] [--ihdp FOLDER]`.

closed  nested Monte Carlo against the polynomial model's closed form
nested  the forest's scores against nested Monte Carlo, and two runs of that against each other
round   time, memory and the difference from plaintext, on real nodes
fit     the host's fit, and a session's arithmetic and traffic in one process
"""

import argparse
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from in_memory import run_task
from support import make_rows, make_study

import mergeworth
from mergeworth.evaluation import populations, sites
from mergeworth.evaluation.agreement import spearman
from mergeworth.evaluation.nested import nested_monte_carlo
from mergeworth.release.noised_table import frame_of
from shared.models import model_of
from shared.protocols.task import Task

SEED = 2027


def closed(sources):
    model, host = model_of(make_study(2)), make_rows(100)
    candidates = [make_rows(count, seed=count) for count in (20, 50, 100)]
    exact = sites.clear_scores(model, model.fit([host]), candidates)
    for output, found in nested_monte_carlo(model, host, candidates, 4000, 4000, 400, SEED).items():
        for rows, wanted, value, error in zip(candidates, exact[output], *found, strict=True):
            print(f"{len(rows)} rows, {output}: closed form {wanted:.3f}, nested {value:.3f} ± {error:.3f}")


def nested(sources):
    """The sites of `evaluate ranking`. Each candidate keeps a tenth of its rows, or the estimator would not settle."""
    for source in sources:
        population, rng = populations.load(source)[0], np.random.default_rng(SEED)
        model = model_of(population.study("forest", sites.MAX_ROWS))
        host, candidates = sites.draw_sites(population, rng).observe(rng)
        candidates = [rows[: len(rows) // 10] for rows in candidates]
        scores = sites.clear_scores(model, model.fit([host]), candidates)
        runs = [nested_monte_carlo(model, host, candidates, 1000, 3000, 200, SEED + k) for k in range(2)]
        for output, score in scores.items():
            once, again = (run[output].value for run in runs)
            both = (once + again) / 2
            print(
                f"{source} {output}: ρ {spearman(score, both):.2f}, of the two runs {spearman(once, again):.2f}, "
                f"of the row count {spearman(np.array([*map(len, candidates)]), both):.2f}; "
                f"mean {score.mean():.2f} nats against {both.mean():.2f}",
                flush=True,
            )


def secure_round(sources):
    population, rng = populations.load(sources[-1])[0], np.random.default_rng(SEED)
    for rows, count in ((500, 1), (500, 10), (5000, 1)):
        study, peak, over = population.study("forest", rows, disclosure={"resolution": 1e-6}), [0], threading.Event()
        host, *candidates = (sample(population, rows, rng) for _ in range(1 + count))
        frames = {f"site{k}": frame_of(study, site) for k, site in enumerate(candidates)}
        threading.Thread(target=watch_memory, args=(peak, over), daemon=True).start()
        result = mergeworth.simulate(study, host=frame_of(study, host), candidates=frames, repeat=3).to_dict()
        over.set()
        model, scored = model_of(study), sorted(result["candidates"], key=lambda candidate: candidate["name"])
        clear = sites.clear_scores(model, model.fit([host]), candidates)
        error = max(np.abs([c[output] for c in scored] - clear[output]).max() for output in clear)
        print(
            f"{rows:,} rows a site, {count} candidates: median of three rounds {result['seconds']:.1f} s, "
            f"largest node {max(peak) >> 20} MiB, largest error {error:.1e} nats",
            flush=True,
        )


def watch_memory(peak, over):
    while not over.wait(0.05):
        with suppress(psutil.Error):
            peak += [node.memory_info().rss for node in psutil.Process().children(recursive=True)]


def sample(population, rows, rng):
    return sites.observe(population, sites.sample(sites.selection(population, rng), rows, rng), rng)


def fit(sources):
    population, rng = populations.load(sources[-1])[0], np.random.default_rng(SEED)
    for rows in (10, 500, 5000):  # the first pays for the imports
        task, host = Task(population.study("forest", rows)), sample(population, rows, rng)
        start = time.process_time()
        fitted, middle = task.model.fit([host]), time.process_time()
        (received, _), dealt = run_task(task, fitted, [task.model.summarise([host])]).sizes
        print(
            f"{rows:,} rows: fit {middle - start:.1f} CPU s, all three parties {time.process_time() - middle:.1f} "
            f"CPU s, {sum(received) / 1e6:.0f} MB each way, {dealt / 1e6:.0f} MB dealt"
        )


if __name__ == "__main__":
    parts = {"closed": closed, "nested": nested, "round": secure_round, "fit": fit}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--ihdp", help="the semi-synthetic IHDP files; `round` and `fit` then use them")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part]([*populations.SURFACES, *filter(None, [arguments.ihdp])])
