"""Made-up hospitals for the joint protocols, ready to run in one process."""

from dataclasses import dataclass

import numpy as np
from in_memory import run_task
from support import make_rows, make_study

from shared.data.rows import Rows
from shared.protocols import coalitions
from shared.protocols.game import PlainGame
from shared.protocols.regression import Regression
from shared.protocols.task import Holding, Kind, Task


def hospitals(count, numbers=2, seed=0):
    """Sites that differ in size, in their patients and in how many they treat."""
    rng, sites = np.random.default_rng(seed), []
    for _ in range(count):
        rows = make_rows(int(rng.integers(20, 200)), numbers, rng.integers(1 << 30), rng.uniform(0.15, 0.85))
        spread = rng.uniform(0.2, 1, numbers)
        covariates = rows.covariates * spread + (1 - spread) * rng.uniform(-1, 1, numbers)
        sites.append(Rows(covariates, rows.treated, rows.outcome))
    return sites


def rewards_study(numbers=2, **tables):
    base = {"outcome": {"column": "y", "range": [-10, 10]}, "rewards": {"mediator": "coordinator"}}
    return make_study(numbers, **base | tables)


@dataclass
class Joint:
    """A joint task over some sites' rows, the host's first."""

    study: object
    kind: Kind
    sites: list
    best: int = 0

    def __post_init__(self):
        self.task = Task(self.study, self.kind, len(self.sites) - 1, self.best)
        coalitions.require_runnable(self.task)
        if self.kind == Kind.REWARDS:
            own, *self.summaries = (Regression(self.study).gram([rows]) for rows in self.sites)
            self.host = Holding(summary=own)
        else:
            self.host = Holding(fit=self.task.model.fit([self.sites[0]]))
            self.summaries = [self.task.model.summarise([rows]) for rows in self.sites[1:]]

    @property
    def game(self):
        return PlainGame(self.task.model, self.host.fit, self.summaries)

    def run(self):
        return run_task(self.task, self.host, self.summaries)

    def outcome(self):
        return self.run().results[0]

    def shares(self):
        return [outcome.for_mediator for outcome in self.run().results]
