"""What one session computes, and what a site brings to it and takes from it."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from shared.data.rows import Floats
from shared.models import model_of
from shared.models.base import Fit, Model
from shared.mpc.ring import Ring
from shared.study import Study

MAX_ATTEMPTS = 5
"""Each attempt at a computation is charged to the candidate's budget, so a round must not try for ever."""


class Kind(StrEnum):
    SCORE = "score"
    """The host with one candidate. Every other kind is one computation among the host and all the candidates."""
    RANKING = "ranking"
    BEST_SET = "best_set"
    SHAPLEY = "shapley"
    REWARDS = "rewards"


def kinds_of(study: Study, best: int) -> list[Kind]:
    """The computations of a round, in order. A site takes part in no other."""
    if study.rewards:
        return [Kind.REWARDS]
    if study.disclosure.reveal == "ranking":
        return [Kind.RANKING]
    wanted = {
        Kind.SCORE: study.verdict or study.disclosure.outputs != ("shapley",),
        Kind.SHAPLEY: "shapley" in study.disclosure.outputs,
        Kind.BEST_SET: 0 < best <= study.disclosure.best_up_to,
    }
    return [kind for kind in wanted if wanted[kind]]


@dataclass(frozen=True)
class Task:
    """Public. It fixes every message's size and all that is dealt."""

    study: Study
    kind: Kind = Kind.SCORE
    candidates: int = 1
    best: int = 0

    @cached_property
    def model(self) -> Model:
        return model_of(self.study)


@dataclass(frozen=True, repr=False)
class Holding:
    """A site's private input: the host's fit, or a candidate's summary. The dealer holds neither."""

    fit: Fit | None = None
    summary: Floats | None = None


@dataclass(repr=False)
class Outcome:
    """What a site takes from a session. At a candidate, all but `for_mediator` is empty."""

    candidates: list[dict[str, Any]] = field(default_factory=list)
    """What the host learned of each candidate, in the session's order, under the result's own keys."""
    best_set: dict[str, Any] | None = None
    """`members`, as indices of candidates, and their `eig_cate`."""
    for_mediator: Ring | None = None
