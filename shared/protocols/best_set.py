"""The candidates that teach the host most together. The host learns that set and its value, and nobody anything else.

Both searches compare rounded values, and a tie goes to the earlier candidates. The greedy search keeps each step's
choice under shares, so it opens no more than the exhaustive one.
"""

from typing import Any

import numpy as np

from shared.mpc.crypten_adapter import matrix_product
from shared.mpc.party import Party
from shared.mpc.reveal import reveal
from shared.mpc.ring import Ring
from shared.mpc.selection import first_largest
from shared.protocols import coalitions
from shared.protocols.game import Game, PlainGame
from shared.protocols.plan import Grid
from shared.protocols.task import Holding, Outcome, Task

_TAKEN = 1 << 50
"""More steps than any gain has. A candidate that is already in the set loses this many."""


def best_set(party: Party, task: Task, holding: Holding) -> Outcome:
    game = Game(party, task, holding)
    members, steps = _exhaustive(game) if coalitions.is_exhaustive(task) else _greedy(game)
    if (opened := reveal(party, np.append(members, steps))) is None:
        return Outcome()
    return Outcome(best_set=_result(task, opened[:-1], opened[-1]))


def _exhaustive(game: Game) -> tuple[Ring, Ring]:
    sets = _every_set(game.task)
    steps = game.valuation.rounded(game.values(sets))
    winner = first_largest(game.party, steps)
    return winner @ sets, matrix_product(game.party, winner[None], steps[:, None])


def _greedy(game: Game) -> tuple[Ring, Ring]:
    """Each seat in turn goes to whoever adds most to the other seats: at first they are empty, and later it is a swap.

    Swaps are needed because the gain on the effect is not submodular: treated rows gain from another's controls.
    """
    singles = np.eye(game.task.candidates, dtype=np.int64)
    seats = np.zeros_like(singles[: game.task.best])
    for seat in list(seats) * coalitions.greedy_passes(game.task):
        others = seats.sum(axis=0) - seat
        steps = game.valuation.rounded(game.values(singles, joined_by=others))
        seat[:] = first_largest(game.party, steps - _TAKEN * others)
    return seats.sum(axis=0), matrix_product(game.party, seats[-1:], steps[:, None])


def plain_best_set(task: Task, game: PlainGame) -> dict[str, Any]:
    """The plaintext twin."""
    step, singles = Grid.of(task.study, task.model.shape).step, np.eye(task.candidates, dtype=np.int64)

    def best_of(sets: Ring) -> Ring:
        return sets[np.rint(game.values(sets) / step).argmax()]

    if coalitions.is_exhaustive(task):
        members = best_of(_every_set(task))
    else:
        seats = np.zeros_like(singles[: task.best])
        for seat in list(seats) * coalitions.greedy_passes(task):
            others = seats.sum(axis=0) - seat
            members = best_of(others + singles[others == 0])
            seat[:] = members - others
    return _result(task, members, round(game.values(members[None])[0] / step))


def _every_set(task: Task) -> Ring:
    """No merge lowers `eig_cate`, so only the largest sets need a look."""
    return coalitions.sets_of(task.candidates, coalitions.largest(task))


def _result(task: Task, members: Ring, steps: int) -> dict[str, Any]:
    return {
        "members": np.flatnonzero(members).tolist(),
        "eig_cate": Grid.of(task.study, task.model.shape).in_nats(steps),
        "search": "exhaustive" if coalitions.is_exhaustive(task) else "greedy",
    }
