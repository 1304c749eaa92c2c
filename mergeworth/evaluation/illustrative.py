"""A host with a biased sample of a trial: should it take the rest of that trial, or many more patients like its own?"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mergeworth.evaluation.agreement import estimate
from mergeworth.evaluation.plot import figure
from mergeworth.evaluation.populations import Population, load
from mergeworth.evaluation.sites import HELD_OUT, TEST_ROWS, Sites, clear_scores, sample, selection
from shared.models import model_of
from shared.models.base import Progress, silent

TRIAL_ROWS = 300
RATIOS = (1, 1.5, 2, 3, 5, 8)
"""The size of the candidate with the host's own bias, over that of the complement."""


def draw_sites(population: Population, rng: np.random.Generator) -> Sites:
    """The first candidate is the complement. The others are one sample with the host's bias, as it grows."""
    held_out, at_host = rng.random(len(population.treated)) < HELD_OUT, selection(population, rng)
    trial = sample((~held_out).astype(float), TRIAL_ROWS, rng)
    chosen = rng.random(TRIAL_ROWS) < at_host[trial]
    chosen[:2] = True, False  # neither side is ever empty
    complement = trial[~chosen]
    alike = sample(at_host * ~held_out, int(RATIOS[-1] * len(complement)), rng)
    growing = [alike[: int(ratio * len(complement))] for ratio in RATIOS]
    return Sites(population, trial[chosen], [complement, *growing], sample(at_host * held_out, TEST_ROWS, rng))


def run(data: str, kind: str, repeats: int, seed: int, progress: Progress = silent) -> dict[str, Any]:
    max_rows = int(RATIOS[-1] * TRIAL_ROWS)
    settings = [(population, model_of(population.study(kind, max_rows))) for population in load(data)]
    errors, picks = [], defaultdict(list)
    for repeat in range(repeats):
        (population, model), rng = settings[repeat % len(settings)], np.random.default_rng([seed, repeat])
        sites = draw_sites(population, rng)
        host, candidates = sites.observe(rng)
        errors.append(sites.errors(model, host, candidates))
        for judge, values in (clear_scores(model, model.fit([host]), candidates) | {"truth": errors[-1]}).items():
            lower_is_better = judge in ("expected_error", "truth")
            picks[judge].append(values[0] < values[1:] if lower_is_better else values[0] > values[1:])
        progress((repeat + 1) / repeats)
    complement, *alike = np.transpose(errors)
    ratios = [
        {
            "ratio": ratio,
            "pehe": {"complement": estimate(complement), "alike": estimate(alike[k])},
            "picks_complement": {judge: estimate([pick[k] for pick in found]) for judge, found in picks.items()},
        }
        for k, ratio in enumerate(RATIOS)
    ]
    return {"data": data, "model": kind, "repeats": repeats, "seed": seed, "ratios": ratios}


def plot(result: dict[str, Any], path: Path) -> None:
    title = f"The trial's complement against more of the same: {result['model']} model, {Path(result['data']).name}"
    labels = {"picks_complement": "Share of repeats that favour the complement", "pehe": "True PEHE after the merge"}
    with figure(path, title, 2) as panels:
        for panel, (key, label) in zip(panels, labels.items(), strict=True):
            for k, name in enumerate(result["ratios"][0][key]):
                means, errors = ([entry[key][name][part] for entry in result["ratios"]] for part in ("mean", "se"))
                panel.errorbar(RATIOS, means, errors, label=name, color="black" if name == "truth" else f"C{k}")
            panel.set(xlabel="Size of the like-biased candidate, over the complement's", ylabel=label)
            panel.legend(frameon=False)
