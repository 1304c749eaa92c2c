"""Do the scores put candidates in the order of what a merge really does to the effect's error?"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mergeworth.evaluation.agreement import agreement, estimate
from mergeworth.evaluation.baselines import baselines
from mergeworth.evaluation.plot import figure
from mergeworth.evaluation.populations import load
from mergeworth.evaluation.sites import MAX_ROWS, clear_scores, draw_sites
from shared.models import model_of
from shared.models.base import Progress, silent

CEILING_REPEATS = 30
"""The ceiling refits every merge again, so with a model that is slow to fit, only the first repeats measure it."""


def run(data: str, kind: str, repeats: int, seed: int, draws: int = 1, progress: Progress = silent) -> dict[str, Any]:
    """The ceiling ranks by the mean error over `draws` further draws of the noise."""
    settings = [(population, model_of(population.study(kind, MAX_ROWS))) for population in load(data)]
    trials, expected, realised = defaultdict(list), [], []
    for repeat in range(repeats):
        (population, model), rng = settings[repeat % len(settings)], np.random.default_rng([seed, repeat])
        sites = draw_sites(population, rng)
        host, candidates = sites.observe(rng)
        errors, rules = sites.errors(model, host, candidates), baselines(host, candidates)
        orders = clear_scores(model, model.fit([host]), candidates) | rules
        if "expected_error" in orders:
            expected.append(orders["expected_error"] ** 2)
            realised.append(errors)
            orders["expected_error"] = -orders["expected_error"]
        if repeat < CEILING_REPEATS or kind == "polynomial":
            orders["ceiling"] = -np.mean([sites.errors(model, *sites.observe(rng)) for _ in range(draws)], axis=0)
        for method, order in orders.items():
            trials[method].append(agreement(order, -errors))
        progress((repeat + 1) / repeats)

    rho = {method: np.array([trial["spearman"] for trial in found]) for method, found in trials.items()}
    best = max(rules, key=lambda rule: rho[rule].mean())
    result = {
        "data": data,
        "model": kind,
        "repeats": repeats,
        "seed": seed,
        "ceiling_draws": draws,
        "methods": {
            method: {measure: estimate([trial[measure] for trial in found]) for measure in found[0]}
            for method, found in trials.items()
        },
        "best_baseline": best,
        "lead": estimate(rho["eig_cate"] - rho[best]),
    }
    if expected:
        result["error"] = {"expected": float(np.mean(expected) ** 0.5), "realised": float(np.mean(realised) ** 0.5)}
    return result


def plot(result: dict[str, Any], path: Path) -> None:
    title = f"Ranking ten candidates: {result['model']} model, {Path(result['data']).name}, {result['repeats']} repeats"
    methods = result["methods"]
    colours = ["C0" if method.startswith("e") else "0.8" if method == "ceiling" else "C1" for method in methods]
    with figure(path, title, 2) as panels:
        for panel, measure, label in zip(
            panels, ("spearman", "precision_at_3"), ("Spearman's ρ with the truth", "Precision at 3"), strict=True
        ):
            means, errors = ([found[measure][part] for found in methods.values()] for part in ("mean", "se"))
            panel.barh(list(methods), means, xerr=errors, color=colours)
            panel.set_xlabel(f"{label}, ± one standard error")
            panel.invert_yaxis()
