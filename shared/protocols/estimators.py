"""Three ways to Shapley values. Each is a public list of coalitions and a linear map of their values.

So the secure protocol is the same for all three, and no coalition's value is opened.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import count

import numpy as np

from shared.data.rows import Floats
from shared.mpc.ring import Ring
from shared.protocols import coalitions
from shared.protocols.task import Task


class Estimator(ABC):
    """For a game in which the empty coalition is worth 0."""

    members: Ring
    """The coalitions to value. Every party lists the same ones."""
    contrasts: int

    @abstractmethod
    def weights(self) -> Floats:
        """Of shape (1 + contrasts, players, coalitions).

        The first map gives the estimates. The squares of what the others give add up to their variances.
        """

    def apply(self, values: Floats) -> tuple[Floats, Floats]:
        """The estimates and their standard errors, in the clear."""
        mapped = self.weights() @ values
        return mapped[0], np.linalg.norm(mapped[1:], axis=0)


class Exact(Estimator):
    def __init__(self, players: int) -> None:
        self.members, self.contrasts = coalitions.every_coalition(players), 0

    def weights(self) -> Floats:
        players, sizes = self.members.shape[1], self.members.sum(axis=1)
        joining = np.array([1 / players / math.comb(players - 1, others) for others in range(players)] + [0])
        return np.where(self.members.T, joining[sizes - 1], -joining[sizes])[None]


class Sampled(Estimator):
    """The mean of what a player adds to those before it, over random orders, each taken forwards and backwards."""

    def __init__(self, players: int, budget: int, seed: int = 0) -> None:
        self.contrasts = (budget - 1) // (2 * (players - 1))
        self._places = np.array([_shuffled(players, seed, k) for k in range(self.contrasts)])
        self._places = np.stack([self._places, players - 1 - self._places], axis=1)
        heads = self._places[:, :, None, :] < np.arange(1, players + 1)[:, None]
        distinct, index = np.unique(heads.reshape(-1, players), axis=0, return_inverse=True)
        self.members, self._index = distinct.astype(np.int64), index.reshape(self._places.shape)

    def weights(self) -> Floats:
        pairs, _, players = self._places.shape
        each = np.zeros((pairs, players, len(self.members)))
        for pair, direction in np.ndindex(pairs, 2):
            order, heads = self._places[pair, direction].argsort(), self._index[pair, direction]
            each[pair, order, heads] += 0.5
            each[pair, order[1:], heads[:-1]] -= 0.5
        mean = each.mean(axis=0, keepdims=True)
        return np.concatenate([mean, (each - mean) / math.sqrt(pairs * (pairs - 1))])


class Learned(Estimator):
    """Data utility learning (Wang, Yang and Jia): the exact Shapley values of a surrogate of the game.

    The surrogate is a Gaussian process on the indicator vectors, with a free mean for each size of coalition. It
    passes through the values that it is given, so the estimates sum to the whole gain. Its kernel is fixed, so it
    is linear in those values. The standard error is a jackknife, which leaves out a group of coalitions at a time.
    """

    contrasts = 12

    def __init__(self, players: int, budget: int, seed: int = 0) -> None:
        singles = np.eye(players, dtype=np.int64)
        certain = np.vstack([np.ones_like(singles[:1]), singles, 1 - singles])
        chosen, draws = dict.fromkeys(map(tuple, certain.tolist())), count()
        sizes = np.arange(2, players - 1)
        odds = np.cumsum(10**6 // sizes)  # values differ most among the small coalitions
        while len(chosen) < budget:
            draw = next(draws)
            point = draw * 40503 % 65536 * odds[-1] >> 16  # steps of the golden ratio give each size its due
            size = sizes[np.searchsorted(odds, point, side="right")]
            chosen[tuple((_shuffled(players, seed, draw) < size).astype(int).tolist())] = None
        self.members, self._certain, self._players = np.array(list(chosen)), len(certain), players

    def weights(self) -> Floats:
        sizes = self.members.sum(axis=1)
        kernel = self._kernel[sizes[:, None], sizes, self.members @ self.members.T]
        credit = self._credit()[self.members, sizes[:, None]]

        def fit(kept: Ring) -> Floats:
            means = sizes[kept, None] == np.unique(sizes[kept])
            system = np.block([[kernel[np.ix_(kept, kept)], means], [means.T, np.zeros((means.shape[1],) * 2)]])
            wanted = np.vstack([credit[kept], np.zeros((means.shape[1], self._players))])
            wanted[-1] = 1 / self._players  # of the means, only the whole coalition's adds to a Shapley value
            weights = np.zeros(self.members.T.shape)
            weights[:, kept] = np.linalg.solve(system, wanted)[: len(kept)].T
            return weights

        index = np.arange(len(sizes))
        group = np.where(index < self._certain, -1, index % self.contrasts)
        partial = np.stack([fit(index[group != left_out]) for left_out in range(self.contrasts)])
        return np.concatenate([fit(index)[None], (partial - partial.mean(axis=0)) * math.sqrt(1 - 1 / self.contrasts)])

    @cached_property
    def _kernel(self) -> Floats:
        """By the sizes of two coalitions and of their overlap.

        One member moves a log-determinant by about one over the coalition's size, so each indicator vector is
        centred and divided by that. The powers stand for single members, pairs and triples, whose effects drift
        slowly with the size. The constants were tuned on simulated hospitals.
        """
        s, t, both = np.ogrid[: self._players + 1, : self._players + 1, : self._players + 1]
        alike = (both - s * t / self._players) / (s + 2) / (t + 2)
        drift = np.exp(-(np.log((s + 2) / (t + 2)) ** 2) / 10)
        same = (s == t) & (both == s) & (s > 0)
        return (alike + alike**2 / 10 + alike**3 / 20) * drift + same * 3e-5 / (s + 2) ** 2

    def _credit(self) -> Floats:
        """A player's Shapley value in the game `kernel(·, T)`, by whether it is in `T`, and by the size of `T`."""
        n = self._players
        ways = np.array([[math.comb(a, b) for b in range(n)] for a in range(n)], float)
        credit = np.zeros((2, n + 1))
        for inside, rest, before in np.ndindex(2, n, n):
            both, kernel = np.arange(before + 1), self._kernel[:, rest + inside]
            chance = ways[rest, both] * ways[n - 1 - rest, before - both] / ways[n - 1, before]
            credit[inside, rest + inside] += chance @ (kernel[before + 1, both + inside] - kernel[before, both]) / n
        return credit


def estimator_of(task: Task) -> Estimator:
    if coalitions.is_exhaustive(task):
        return Exact(task.candidates)
    kind = Learned if task.study.limits.estimator == "learned" else Sampled
    return kind(task.candidates, coalitions.count(task))


def _shuffled(players: int, seed: int, draw: int) -> Ring:
    """A public order, the same on every machine, which numpy's generators do not promise.

    It is also the same in every round, so that a repeat opens no new combination of the values.
    """
    keys = hashlib.shake_128(f"{seed} {draw}".encode()).digest(8 * players)
    return np.frombuffer(keys, "<i8").argsort(kind="stable")
