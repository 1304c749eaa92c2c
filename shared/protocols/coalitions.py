"""How many coalitions a joint task values, in what batches, and whether it can be run. All of it is public.

No search opens a step's choice: the exhaustive and the greedy one both open only the winning set and its value.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from shared.models.base import FixedBasisModel
from shared.mpc.ring import Ring
from shared.protocols.plan import require_feasible, scaling_of
from shared.protocols.regression import MAX_POOLED_ROWS, Regression
from shared.protocols.task import Kind, Task
from shared.study.disclosure import MAX_GROUP

MAX_EXACT = 8
"""Up to this many candidates, Shapley values are exact whatever the budget."""
MAX_REWARDED = 12
"""The most sites in a rewards study, which estimates the effect in every coalition."""
MAX_TRAFFIC = 500e9
MAX_MEMORY = 1 << 30
_BATCH_MEMORY = 48 << 20


def every_coalition(players: int) -> Ring:
    """A row of 0s and 1s for each coalition that is not empty. Row `k` spells `k + 1` in binary, low bit first."""
    return np.arange(1, 1 << players)[:, None] >> np.arange(players) & 1


def sets_of(players: int, size: int) -> Ring:
    """A row for each coalition of this size. Those with the earlier players come first."""
    return np.eye(players, dtype=np.int64)[list(combinations(range(players), size))].sum(axis=1)


def largest(task: Task) -> int:
    """The most candidates in any one of the task's coalitions."""
    if task.kind in (Kind.SHAPLEY, Kind.REWARDS):
        return task.candidates
    return min(task.best, task.candidates) if task.kind == Kind.BEST_SET else 1


def greedy_passes(task: Task) -> int:
    """One pass fills the set. One more, or two if the budget allows, try to swap each member in turn."""
    return 3 if 3 * largest(task) * task.candidates <= task.study.limits.coalitions else 2


def is_exhaustive(task: Task) -> bool:
    """Whether the task values every coalition that bears on its answer, which is then exact."""
    return count(task) == _all(task)


def count(task: Task) -> int:
    """The coalitions that the task values. It goes over the study's budget only where its method needs more."""
    candidates, budget = task.candidates, task.study.limits.coalitions
    if task.kind == Kind.BEST_SET:
        greedy = greedy_passes(task) * largest(task) * candidates
        return _all(task) if _all(task) <= max(budget, greedy) else greedy
    if task.kind == Kind.SHAPLEY and candidates > MAX_EXACT:
        return min(_all(task), max(budget, 8 * candidates))
    return _all(task)


def _all(task: Task) -> int:
    if task.kind in (Kind.SHAPLEY, Kind.REWARDS):
        return 2 ** (task.candidates + (task.kind == Kind.REWARDS)) - 1
    return math.comb(task.candidates, largest(task))


def batches(task: Task, members: Ring) -> Iterator[Ring]:
    """The coalitions in even runs, as few as keep a node's memory bounded. The runs take turns on the links."""
    at_once = max(1, _BATCH_MEMORY // _memory_each(task))
    return iter(np.array_split(members, -(-len(members) // at_once)))


def traffic(task: Task) -> int:
    """About how many bytes the host sends and receives. A squaring takes two openings, each to and from every site."""
    shape, leaves = task.model.shape, 0
    if task.kind == Kind.REWARDS:
        scaling = Regression(task.study).scaling
    else:
        scaling = scaling_of(task.study, shape, 1 + largest(task))
        if not isinstance(task.model, FixedBasisModel):  # every site helps to build each candidate's matrices
            leaves = 4 * 8 * task.study.max_rows * shape.draws * shape.size * task.candidates
    return 2 * task.candidates * (2 * scaling.squarings * _message_each(task) * count(task) + leaves)


def _message_each(task: Task) -> int:
    """The bytes that one coalition adds to a message: the triangles of its matrices."""
    if task.kind == Kind.REWARDS:
        return 5 * 4 * Regression(task.study).size ** 2
    shape = task.model.shape
    return 4 * shape.draws * (shape.size * (shape.size + 1) + shape.nuisance * (shape.nuisance + 1))


def _memory_each(task: Task) -> int:
    """The host's working copies of one coalition's state, and two of every candidate's message."""
    return _message_each(task) * (20 + 2 * task.candidates)


def require_runnable(task: Task) -> None:
    """Raises ValueError, with the cure, if a joint task is too large or too inexact."""
    if not 1 <= task.candidates <= MAX_GROUP:
        raise ValueError(f"a joint computation takes 1 to {MAX_GROUP} candidates. Name the ones that you want.")
    if task.kind == Kind.BEST_SET and task.best < 1:
        raise ValueError("the best set needs at least one member.")
    if task.kind != Kind.REWARDS:
        require_feasible(task.study, 1 + largest(task))
    elif task.candidates >= MAX_REWARDED:
        raise ValueError(f"a rewards study takes at most {MAX_REWARDED} sites, the host included. Name fewer.")
    elif (1 + task.candidates) * task.study.max_rows > MAX_POOLED_ROWS:
        raise ValueError(f"a rewards study pools at most {MAX_POOLED_ROWS:,} rows. Lower [limits] max_rows.")
    elif task.study.max_rows < (fewest := Regression(task.study).min_rows):
        raise ValueError(f"each site needs {fewest} rows for this regression. Raise [limits] max_rows.")

    cure = "Name fewer candidates, or use fewer covariates or a smaller model."
    held = task.candidates if task.kind == Kind.RANKING else 1  # a ranking is not run in batches
    if (memory := held * _memory_each(task) + 2 * task.candidates * _message_each(task)) > MAX_MEMORY:
        raise ValueError(f"the host would need {memory / 2**30:.1f} GiB for shares, and the limit is 1. {cure}")
    if traffic(task) > MAX_TRAFFIC:
        raise ValueError(
            f"valuing {count(task)} coalitions would move {traffic(task) / 1e9:.0f} GB through the host, "
            f"and the limit is {MAX_TRAFFIC / 1e9:.0f}. {cure}"
        )
