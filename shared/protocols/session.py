"""Runs a task: at a site, over its links, or at the dealer, for the corrections."""

from collections.abc import Awaitable, Callable, Sequence

from shared.models.base import FixedBasisModel
from shared.mpc.dealing import DealerMaterial
from shared.mpc.party import DEALER, Party
from shared.mpc.runner import run
from shared.protocols import best_set, rewards, scoring, shapley
from shared.protocols.task import Holding, Kind, Outcome, Task

PROTOCOLS: dict[Kind, Callable[[Party, Task, Holding], Outcome]] = {
    Kind.SCORE: scoring.score,
    Kind.RANKING: scoring.rank,
    Kind.BEST_SET: best_set.best_set,
    Kind.SHAPLEY: shapley.shapley,
    Kind.REWARDS: rewards.rewards,
}

_LIGHT_SIZE = 128
"""Up to here, a step of a pair's protocol takes well under a millisecond."""


def is_heavy(task: Task) -> bool:
    light = task.kind == Kind.SCORE and isinstance(task.model, FixedBasisModel)
    return not light or task.model.shape.size > _LIGHT_SIZE


async def take_part(party: Party, task: Task, holding: Holding) -> Outcome:
    return await run(lambda: PROTOCOLS[task.kind](party, task, holding), heavy=is_heavy(task))


async def deal(task: Task, seeds: Sequence[bytes], send: Callable[[bytes], Awaitable[None]]) -> None:
    material = DealerMaterial(seeds, send)

    def rehearse() -> None:
        PROTOCOLS[task.kind](Party(DEALER, len(seeds), material), task, Holding())
        material.flush()

    await run(rehearse, heavy=is_heavy(task))
