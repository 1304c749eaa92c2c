"""Do real nodes, computing on shares, give the scores that the rows give in the clear?"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mergeworth
from mergeworth.evaluation.agreement import spearman
from mergeworth.evaluation.plot import figure
from mergeworth.evaluation.populations import load
from mergeworth.evaluation.sites import CANDIDATE_ROWS, clear_scores, draw_sites
from mergeworth.release.noised_table import frame_of
from shared.data.rows import Floats, Rows
from shared.errors import RoundError
from shared.models import model_of
from shared.study import Study

CANDIDATES = 20


def secure_scores(study: Study, host: Rows, candidates: list[Rows], **options: Any) -> tuple[dict[str, Floats], float]:
    """Each output for each candidate from real nodes, and the round's seconds. `options` are `simulate`'s."""
    frames = {f"site{k:02}": frame_of(study, rows) for k, rows in enumerate(candidates, 1)}
    result = mergeworth.simulate(study, host=frame_of(study, host), candidates=frames, **options)
    if result.not_scored:
        raise RoundError(", ".join(f"{name} was not scored: {reason}" for name, reason in result.not_scored.items()))
    scored = {candidate.name: vars(candidate) for candidate in result.candidates}
    outputs = study.disclosure.outputs
    return {output: np.array([scored[name][output] for name in frames]) for output in outputs}, result.seconds


def run(data: str, kind: str, resolution: float, seed: int, progress: Callable[..., None]) -> dict[str, Any]:
    """Of a folder, the first file is used."""
    population, rng = load(data)[0], np.random.default_rng(seed)
    has_error = model_of(population.study(kind, CANDIDATE_ROWS[1])).has_expected_error
    outputs = ["eig_cate", "eig", "expected_error"] if has_error else ["eig_cate", "eig"]
    study = population.study(kind, CANDIDATE_ROWS[1], disclosure={"outputs": outputs, "resolution": resolution})
    host, candidates = draw_sites(population, rng, CANDIDATES).observe(rng)

    scores, seconds = secure_scores(study, host, candidates, progress=progress)
    model = model_of(study)
    result = {"data": data, "model": kind, "resolution": resolution, "seed": seed, "seconds": seconds}
    found = {}
    for output, clear in clear_scores(model, model.fit([host]), candidates).items():
        secure = scores[output]
        found[output] = {
            "mse": float(np.mean((secure - clear) ** 2)),
            "largest_error": float(np.abs(secure - clear).max()),
            "spearman": spearman(secure, clear),
            "secure": secure.tolist(),
            "plaintext": clear.tolist(),
        }
    return result | {"outputs": found}


def plot(result: dict[str, Any], path: Path) -> None:
    title = f"Secure against plaintext: {result['model']} model, {CANDIDATES} candidates"
    with figure(path, title, len(result["outputs"])) as panels:
        for panel, (output, found) in zip(panels, result["outputs"].items(), strict=True):
            panel.axhline(0, color="0.8")
            panel.plot(found["plaintext"], np.subtract(found["secure"], found["plaintext"]), "o")
            panel.set(xlabel=f"{output} in the clear", ylabel="Secure less plaintext")
