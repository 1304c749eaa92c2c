"""Time against the number of candidates, and of rounds at once: `python benchmarks/scale.py [--candidates N]`.

Every node is a process of its own on this machine, so the candidates share its cores, as real ones would not. Each
row is the median of three runs, except the largest, which is run once. Every score is compared with its plaintext
twin. It exits 1 if one is wrong, or if the time for each pair grows by more than half from the smallest load.
"""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import psutil
from nodes import Nodes
from support import make_rows, make_study

COVARIATES = 10
STUDY = make_study(COVARIATES)


def cpu_seconds(nodes, names):
    spent = {name: sum(psutil.Process(nodes.processes[name].pid).cpu_times()[:2]) for name in ("hub", "host", *names)}
    return spent.pop("hub"), spent.pop("host"), sum(spent.values())


def measure(nodes, client, expected, candidates, rounds):
    """Wall time, then the CPU time of the coordinator, the host and those candidates."""
    names = nodes.candidates[:candidates]
    before = time.perf_counter(), *cpu_seconds(nodes, names)
    started = [client.start(STUDY, candidates=names) for _ in range(rounds)]
    ended = [client.wait(round) for round in started]
    after = time.perf_counter(), *cpu_seconds(nodes, names)
    for result in map(client.results, ended):
        assert len(result.candidates) == candidates, result.not_scored
        for found in result.candidates:
            for output in STUDY.disclosure.outputs:
                assert abs(getattr(found, output) - expected[found.name][output]) <= STUDY.disclosure.resolution, found
    return [end - start for start, end in zip(before, after, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--limit", type=int, default=900, help="seconds after which the run is stopped, and fails")
    options = parser.parse_args()
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit("stopped before the end"))
    signal.alarm(options.limit)
    most, few = options.candidates, max(options.candidates // 10, 1)
    loads = [(few, 1), (most // 2, 1), (most, 1), (few, options.rounds), (most, options.rounds)]
    rows = {f"site{k:03}": make_rows(50 + 5 * k, COVARIATES, seed=k + 1) for k in range(most)}
    with tempfile.TemporaryDirectory() as folder, Nodes(Path(folder), rows, make_rows(100, COVARIATES)) as nodes:
        nodes.approve(STUDY, rounds=10**6)
        expected, each = {name: nodes.expected(STUDY, name) for name in rows}, []
        with nodes.start().client() as client:
            measure(nodes, client, expected, most, 1)  # it opens the links
            print("candidates  rounds   seconds  ms a pair | CPU ms a pair: coordinator      host candidates")
            for candidates, rounds in loads:
                repeats = 1 if (candidates, rounds) == loads[-1] else 3
                runs = [measure(nodes, client, expected, candidates, rounds) for _ in range(repeats)]
                seconds = list(map(statistics.median, zip(*runs, strict=True)))
                wall, hub, host, sites = (1000 * spent / (candidates * rounds) for spent in seconds)
                row = (
                    f"{candidates:10} {rounds:7} {seconds[0]:9.2f} {wall:10.1f} | {hub:26.1f} {host:9.1f} {sites:10.1f}"
                )
                print(row, flush=True)
                each.append(wall)
    return max(each) > 1.5 * each[0]


if __name__ == "__main__":
    sys.exit(main())
