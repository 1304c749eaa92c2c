"""The best set, Shapley values and fair rewards: `python benchmarks/coalitions.py [PART ...]`.

nodes       time, memory and agreement with plaintext, through `mergeworth simulate`
estimators  the error of learned and of sampled Shapley values, against the budget of coalitions
search      how often the greedy search finds the best set
rewards     welfare, and how often a reward's interval holds the true effect

The hospitals are made up, by another recipe than the one on which the surrogate's kernel was tuned.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from federations import Joint, hospitals, rewards_study
from support import MERGEWORTH, make_study, write_rows

from coordinator.mediation import Division
from shared.data.rows import Rows
from shared.protocols import coalitions
from shared.protocols.best_set import plain_best_set
from shared.protocols.estimators import Exact, Learned, Sampled
from shared.protocols.regression import Regression
from shared.protocols.shapley import plain_shapley
from shared.protocols.task import Kind


def simulate(joint):
    """The result of a round on real nodes, their CPU seconds, and the largest one's peak memory in MiB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.toml").write_text(joint.study.to_toml())
        host, *candidates = (write_rows(folder / f"s{k:02}.csv", rows) for k, rows in enumerate(joint.sites))
        command = [MERGEWORTH, "simulate", folder / "study.toml", "--json", "--host", host]
        command += [f"--candidate={path}" for path in candidates] + [f"--best={joint.best}"] * bool(joint.best)
        with (folder / "result.json").open("w") as result:
            process, peak, cpu = psutil.Popen(command, stdout=result, stderr=subprocess.DEVNULL), 0, {}
            while process.poll() is None:
                with suppress(psutil.Error):
                    for node in process.children(recursive=True):
                        peak, cpu[node.pid] = max(peak, node.memory_info().rss), sum(node.cpu_times()[:2])
                time.sleep(0.1)
        if process.returncode:
            raise SystemExit(f"simulate failed with status {process.returncode}")
        return json.loads((folder / "result.json").read_text()), sum(cpu.values()), peak / 2**20


def nodes():
    shapley = make_study(25, disclosure={"outputs": ["eig_cate", "shapley"]})
    cases = {
        "best 3 of 10": Joint(make_study(25), Kind.BEST_SET, hospitals(11, 25), 3),
        "best 3 of 20, greedy": Joint(make_study(25), Kind.BEST_SET, hospitals(21, 25), 3),
        "Shapley, 8": Joint(shapley, Kind.SHAPLEY, hospitals(9, 25)),
        "Shapley, 20, learned": Joint(shapley, Kind.SHAPLEY, hospitals(21, 25)),
        "rewards, 8 sites": Joint(rewards_study(7), Kind.REWARDS, hospitals(8, 7)),
    }
    print("case | coalitions | GB through the host | seconds | CPU seconds, with start-up | peak MiB | off plaintext")
    for name, joint in cases.items():
        (result, cpu, peak), task, off = simulate(joint), joint.task, "-"
        if task.kind == Kind.BEST_SET:
            plain = plain_best_set(task, joint.game)
            assert sorted(result["best_set"]["members"]) == [f"s{k + 1:02}" for k in plain["members"]]
            off = f"{abs(result['best_set']['eig_cate'] - plain['eig_cate']):.1g}"
        elif task.kind == Kind.SHAPLEY:
            pairs = zip(
                sorted(result["candidates"], key=lambda c: c["name"]), plain_shapley(task, joint.game), strict=True
            )
            off = f"{max(abs(found['shapley'] - plain['shapley']) for found, plain in pairs):.1g}"
        size = f"{coalitions.count(task)} | {coalitions.traffic(task) / 1e9:.1f}"
        print(f"{name} | {size} | {result['seconds']:.1f} | {cpu:.0f} | {peak:.0f} | {off}", flush=True)


def every_value(joint):
    """The whole game, by stacked Cholesky factors: a million coalitions in seconds."""
    host, grams, half = joint.host.fit.precision, np.stack(joint.summaries), joint.task.model.shape.nuisance

    def information(matrices):
        return np.log(np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2)[:, half:]).sum(axis=1)

    members = coalitions.every_coalition(len(grams)).astype(float)
    parts = np.array_split(members, len(members) // 500 + 1)
    return np.concatenate([information(host + np.tensordot(part, grams, 1)) for part in parts]) - information(host)


def estimators(games=5):
    print("candidates | d | budget | estimator | RMS error, nats | of the mean value | within 2 standard errors")
    for players, numbers in ((14, 25), (20, 8)):
        joints = [Joint(make_study(numbers), Kind.SHAPLEY, hospitals(1 + players, numbers, k)) for k in range(games)]
        values = np.transpose([every_value(joint) for joint in joints])
        truth = Exact(players).apply(values)[0]
        for budget in (200, 400, 800, 1600):
            for kind in (Sampled, Learned):
                estimator = kind(players, budget)
                estimates, errors = estimator.apply(values[estimator.members @ (1 << np.arange(players)) - 1])
                miss, held = np.sqrt(np.mean((estimates - truth) ** 2)), np.mean(np.abs(estimates - truth) < 2 * errors)
                row = f"{players} | {2 * numbers + 2} | {budget} | {kind.__name__}"
                print(f"{row} | {miss:.2g} | {miss / truth.mean():.2%} | {held:.0%}", flush=True)


def search(games=40):
    print("best | of | found the best | mean loss, nats | worst loss, nats")
    for best, players in ((3, 20), (5, 14)):
        losses = []
        for seed in range(games):
            joint = Joint(make_study(8), Kind.BEST_SET, hospitals(1 + players, 8, seed), best)
            found = plain_best_set(joint.task, joint.game)
            assert found["search"] == "greedy"
            sets = coalitions.sets_of(players, best)
            losses.append(
                joint.game.values(sets).max() - joint.game.values(np.eye(players)[found["members"]].sum(0)[None])[0]
            )
        print(
            f"{best} | {players} | {np.mean(np.array(losses) < 1e-3):.0%} | {np.mean(losses):.2g} | {max(losses):.2g}"
        )


def rewards(games=300, sites=5):
    regression, welfare, held, rng = Regression(rewards_study()), [], [], np.random.default_rng(0)
    for seed in range(games):
        drawn = [
            Rows(rows.covariates, rows.treated, rows.covariates.sum(1) + rows.treated + rng.normal(size=len(rows)))
            for rows in hospitals(sites, seed=seed)
        ]
        mediation = Division(regression.plain_estimates(drawn, coalitions.every_coalition(sites))).draw(Random(seed))
        welfare.append(mediation.welfare)
        held += [reward["low"] < 1 < reward["high"] for reward in mediation.rewards]
    for name in ("alone", "rewards"):
        print(f"welfare, {name}: {np.mean([w[name] / w['equal_shares'] for w in welfare]):.0%} of equal shares")
    print(f"95% intervals that hold the true effect: {np.mean(held):.1%} of {len(held)}")


PARTS = {part.__name__: part for part in (nodes, estimators, search, rewards)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    for name in parser.parse_args().parts or PARTS:
        if name not in PARTS:
            parser.error(f"the parts are {', '.join(PARTS)}")
        PARTS[name]()
