"""Fair rewards, after Qiao, Xu and Low (2023): the more a site gave, the better the estimate that it gets back.

This is the one place where the coordinator sees a result, and only a study with a [rewards] table leads here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random, SystemRandom
from statistics import NormalDist

import numpy as np

from shared.data.rows import Floats
from shared.errors import MergeworthError
from shared.mpc.ring import Ring
from shared.protocols.estimators import Exact
from shared.protocols.regression import Estimates, Regression
from shared.protocols.task import Task

_MAX_EXPONENT = 0.2
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)


@dataclass(frozen=True, repr=False)
class Mediation:
    rewards: list[dict[str, float]]
    """For each site, the host first, and for that site alone: an estimate, its standard error and 95% interval."""
    welfare: dict[str, float]
    """The sites' total value, in nats above the floor: with these `rewards`, working `alone`, and with
    `equal_shares`, where all get the pooled estimate. With its own reward, it could lead a site to that estimate."""


def mediate(task: Task, shares: Sequence[Ring]) -> Mediation:
    """`shares` is each site's `for_mediator`."""
    sites = 1 + task.candidates
    if len(shares) != sites or any(share.size != 3 * (2**sites - 1) for share in shares):
        raise MergeworthError("a site's share is missing or of the wrong size. Run the round again.")
    opened = np.sum([share.reshape(-1, 3) for share in shares], axis=0)
    return Division(Regression(task.study).decode(opened)).draw(SystemRandom())


class Division:
    """What each site is owed. An estimate's value is minus its Kullback–Leibler divergence from the pooled one."""

    def __init__(self, estimates: Estimates) -> None:
        """`estimates` are in the order of `every_coalition`, which ends with all the sites."""
        self._estimates, (effects, errors) = estimates, estimates
        self._effect, self._error = float(effects[-1]), float(errors[-1])
        if math.isnan(self._effect):
            raise MergeworthError(
                "the pooled rows give no estimate of the effect. They need both arms, covariates that do not fix the "
                "treatment, and an outcome that varies enough for its range. Check the study's columns, and "
                "narrow [outcome] range."
            )
        sites = len(effects).bit_length()
        self._singles = (1 << np.arange(sites)) - 1
        ratios = (errors / self._error) ** 2
        values = np.minimum(1 + np.log(ratios) - ratios - ((effects - self._effect) / self._error) ** 2, 0) / 2

        # A coalition with no estimate, such as a site with one arm, is worth what the empty one is.
        known = values[self._singles]
        self.floor = float(np.nanmin(values if np.isnan(known).all() else known))
        values = np.nan_to_num(values, nan=self.floor)
        self.alone: Floats = values[self._singles]
        self.shapley, _ = Exact(sites).apply(values - self.floor)
        self.owed = self._owed()

    def _owed(self) -> Floats:
        """`floor·(1 − (φ/φ_max)^ρ)`, with the largest `ρ` up to 0.2 at which no site would rather work alone."""
        owed, positive = self.alone.copy(), self.shapley > 0
        if self.floor < 0:
            parts, needed = self.shapley[positive] / self.shapley.max(), 1 - self.alone[positive] / self.floor
            binding = (parts < 1) & (needed > 0)
            exponent = np.min(np.log(needed[binding]) / np.log(parts[binding]), initial=_MAX_EXPONENT)
            owed[positive] = np.maximum(owed[positive], self.floor * (1 - parts**exponent))
        return owed

    def draw(self, random: Random) -> Mediation:
        rewards = []
        for single, shapley, owed in zip(self._singles, self.shapley, self.owed.tolist(), strict=True):
            effect, error = (float(column[single]) for column in self._estimates)
            # A site that added nothing keeps its own estimate. If that is missing or has the wrong sign, it gets
            # another of the same value.
            if shapley > 0 or not effect * self._effect >= 0:
                effect, error = self._worth(owed, random)
            rewards.append(
                {"estimate": effect, "standard_error": error, "low": effect - _Z * error, "high": effect + _Z * error}
            )
        totals = {"rewards": self.owed, "alone": self.alone, "equal_shares": np.zeros_like(self.owed)}
        return Mediation(rewards, {name: float(np.sum(values - self.floor)) for name, values in totals.items()})

    def _worth(self, value: float, random: Random) -> tuple[float, float]:
        """A random estimate with the pooled one's sign, and the standard error that gives it exactly this value."""
        from scipy.optimize import brentq  # half a second, which only a rewards study should cost

        if value == 0:
            return self._effect, self._error
        # In pooled standard errors, away from zero. Inverting the truncated normal needs no loop of rejections.
        spread, reach = 2 * math.sqrt(value / self.floor), math.sqrt(-2 * value)
        low, high = -min(reach, abs(self._effect) / self._error or reach), reach
        chance = random.uniform(_NORMAL.cdf(low / spread), _NORMAL.cdf(high / spread))
        shift = min(max(spread * _NORMAL.inv_cdf(min(max(chance, 1e-16), 1 - 1e-16)), low), high)
        rest = max(-2 * value - shift**2, 0)
        excess = brentq(lambda w: w - math.log1p(w) - rest, 0, 2 * rest + 3)
        size = abs(self._effect) + shift * self._error
        return math.copysign(max(size, 0), self._effect) if self._effect else size, self._error * math.sqrt(1 + excess)
