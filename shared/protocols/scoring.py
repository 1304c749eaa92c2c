"""A candidate's scores, its verdict, or the candidates' order: whichever the study discloses, to the host alone."""

import math
from typing import Any

import numpy as np

from shared.mpc.party import Party
from shared.mpc.reveal import reveal
from shared.mpc.ring import Ring
from shared.mpc.truncation import is_negative
from shared.protocols import noise, plaintext
from shared.protocols.gains import Valuation
from shared.protocols.task import Holding, Outcome, Task

_BEYOND_ANY_GAIN = 2**62 - 2**56
"""Keeps a comparison with an absurd threshold within the ring."""


def score(party: Party, task: Task, holding: Holding) -> Outcome:
    """The host learns one candidate's rounded scores, or only its verdict. The candidate learns nothing."""
    study, valuation = task.study, Valuation(party, task, holding)
    shown: list[str] = (
        [o for o in study.disclosure.outputs if o != "shapley"] if study.disclosure.reveal == "scores" else []
    )
    hidden = [study.verdict_output] if study.verdict and study.verdict_output not in shown else []
    # A draw takes longer the larger it is, so it must not fall between two messages that the host can time.
    own_noise = noise.sampler(study)([0] * len(shown)) if study.disclosure.epsilon and party.rank == 1 else 0
    gains = valuation.gains(valuation.gram(0)[None], shown + hidden)

    parts = [_verdicts(valuation, gains[output]) for output in hidden]
    if shown:
        parts.insert(0, valuation.rounded(np.concatenate([gains[output] for output in shown])) + own_noise)
    if (opened := reveal(party, np.concatenate(parts))) is None:
        return Outcome()

    found: dict[str, Any] = {output: valuation.grid.in_nats(opened[k]) for k, output in enumerate(shown)}
    if study.verdict:
        worth_it = opened[-1] if hidden else opened[shown.index(study.verdict_output)] >= _threshold(valuation)
        found["worth_it"] = bool(worth_it)
    if "expected_error" in found:
        assert holding.fit
        alone = plaintext.expected_error(task.model.shape, holding.fit, holding.fit.precision)
        found["expected_error"] = alone * math.exp(-found["expected_error"])
    return Outcome([found])


def rank(party: Party, task: Task, holding: Holding) -> Outcome:
    """The host learns each candidate's rank by its rounded first output, and its verdict if the study has one."""
    study, valuation = task.study, Valuation(party, task, holding)
    first = study.disclosure.outputs[0]
    grams = np.stack([valuation.gram(candidate) for candidate in range(task.candidates)])
    gains = valuation.gains(grams, [first, study.verdict_output] if study.verdict else [first])
    steps = valuation.rounded(gains[first])
    parts = [is_negative(party, steps[:, None] - steps).sum(axis=1)]  # how many others beat each one
    if study.verdict:
        parts.append(_verdicts(valuation, gains[study.verdict_output]))
    if (opened := reveal(party, np.stack(parts, axis=1))) is None:
        return Outcome()
    return Outcome(
        [{"rank": 1 + int(row[0])} | ({"worth_it": bool(row[1])} if study.verdict else {}) for row in opened]
    )


def _threshold(valuation: Valuation) -> int:
    """The fewest steps of the grid that are worth it."""
    verdict = valuation.task.study.verdict
    assert verdict
    return math.ceil((verdict.min_gain or -math.log1p(-(verdict.min_error_fall or 0))) / valuation.grid.step)


def _verdicts(valuation: Valuation, gains: Ring) -> Ring:
    """Shares of 1 where the gain would round to the threshold or above: a verdict is no finer than a score."""
    edge = min((2 * _threshold(valuation) - 1) << valuation.grid.bits - 1, _BEYOND_ANY_GAIN)
    return is_negative(valuation.party, valuation.party.public(np.array(edge - 1)) - gains)
