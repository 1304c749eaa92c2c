"""Each candidate's share of what all of them would teach the host together.

The host learns each Shapley value, rounded to the grid. Where the values are estimates, it also learns the rung of
a public ladder to which each standard error rounds up. No coalition's value is opened, nor any term of a variance.
"""

import numpy as np

from shared.mpc.crypten_adapter import multiply
from shared.mpc.linear import weighted_sums
from shared.mpc.party import Party
from shared.mpc.reveal import reveal
from shared.mpc.ring import Ring
from shared.mpc.scaling import ceil_log2
from shared.mpc.truncation import is_negative, truncate
from shared.protocols.estimators import estimator_of
from shared.protocols.game import Game, PlainGame
from shared.protocols.plan import Grid
from shared.protocols.task import Holding, Outcome, Task

_LARGEST_ERROR = 1 << 10
"""In nats, the ladder's top."""


def shapley(party: Party, task: Task, holding: Holding) -> Outcome:
    game, estimator = Game(party, task, holding), estimator_of(task)
    grid, values = game.valuation.grid, game.values(estimator.members)
    shape = (1 + estimator.contrasts, task.candidates, len(values))
    weights = estimator.weights() if party.is_host else np.zeros(shape)
    mapped = weighted_sums(party, weights.reshape(-1, len(values)), values).reshape(shape[:2])

    parts = [game.valuation.rounded(mapped[0])]
    if estimator.contrasts:
        parts.append(_standard_errors(party, grid, mapped[1:]))
    if (opened := reveal(party, np.stack(parts, axis=1))) is None:
        return Outcome()
    return Outcome(_results(grid, opened))


def _standard_errors(party: Party, grid: Grid, contrasts: Ring) -> Ring:
    """Shares of each column's norm, in steps, rounded up to the ladder. Comparing squares saves a square root."""
    ladder, bits = _ladder(grid), ceil_log2(_LARGEST_ERROR / grid.unit) - 30
    short = truncate(party, contrasts, bits)
    variances = multiply(party, short, short).sum(axis=0)
    limits = (ladder[:-1] << grid.bits >> bits) ** 2
    above = is_negative(party, party.public(limits) - variances[:, None])
    return party.public(ladder[:1]) + above @ np.diff(ladder)


def _ladder(grid: Grid) -> Ring:
    """Whole numbers of steps: 1 to 8, then 10, 12, 15, 18, and on up by a quarter at a time."""
    rungs = [1]
    while rungs[-1] * grid.step < _LARGEST_ERROR:
        rungs.append(rungs[-1] + max(1, rungs[-1] // 4))
    return np.array(rungs)


def plain_shapley(task: Task, game: PlainGame) -> list[dict[str, float]]:
    """The plaintext twin."""
    estimator, grid = estimator_of(task), Grid.of(task.study, task.model.shape)
    estimates, errors = estimator.apply(game.values(estimator.members))
    parts, ladder = [np.rint(estimates / grid.step)], _ladder(grid)
    if estimator.contrasts:
        parts.append(ladder[np.searchsorted(ladder[:-1], errors / grid.step)])
    return _results(grid, np.stack(parts, axis=1))


def _results(grid: Grid, steps: Ring) -> list[dict[str, float]]:
    return [dict(zip(("shapley", "shapley_se"), map(grid.in_nats, row), strict=False)) for row in steps]
