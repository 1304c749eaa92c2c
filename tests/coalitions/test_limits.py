import subprocess
import sys

import pytest
from federations import Joint, hospitals, rewards_study
from support import make_study

from shared.protocols import coalitions
from shared.protocols.task import Kind, Task


@pytest.mark.parametrize(
    ("kind", "candidates", "best", "count", "exhaustive"),
    [
        (Kind.BEST_SET, 10, 3, 120, True),
        (Kind.BEST_SET, 32, 31, 32, True),
        (Kind.BEST_SET, 2, 5, 1, True),
        (Kind.BEST_SET, 20, 3, 180, False),
        (Kind.BEST_SET, 32, 16, 1024, False),
        (Kind.SHAPLEY, 8, 0, 255, True),
        (Kind.SHAPLEY, 9, 0, 400, False),
        (Kind.SHAPLEY, 32, 0, 400, False),
    ],
)
def test_what_is_valued_at_52_parameters(kind, candidates, best, count, exhaustive):
    task = Task(make_study(25), kind, candidates, best)
    coalitions.require_runnable(task)
    assert (coalitions.count(task), coalitions.is_exhaustive(task)) == (count, exhaustive)


@pytest.mark.parametrize(
    ("task", "cure"),
    [
        (Task(make_study(), Kind.SHAPLEY, 33), "1 to 32"),
        (Task(make_study(), Kind.BEST_SET, 3, 0), "at least one"),
        (Task(make_study(25, limits={"max_rows": 10**9}), Kind.SHAPLEY, 20), "max_rows"),
        (Task(make_study(200), Kind.SHAPLEY, 30), "through the host"),
        (Task(make_study(200), Kind.RANKING, 32), "GiB"),
        (Task(rewards_study(), Kind.REWARDS, 12), "at most 12 sites"),
        (Task(rewards_study(limits={"max_rows": 10**9}), Kind.REWARDS, 1), "Lower"),
        (Task(rewards_study(limits={"max_rows": 10}), Kind.REWARDS, 1), "Raise"),
    ],
)
def test_a_task_beyond_the_limits_is_refused_with_the_cure(task, cure):
    with pytest.raises(ValueError, match=cure):
        coalitions.require_runnable(task)


@pytest.mark.parametrize(("study", "kind"), [(make_study(10), Kind.SHAPLEY), (rewards_study(20), Kind.REWARDS)])
def test_the_forecast_of_traffic_holds(study, kind):
    joint = Joint(study, kind, hospitals(3, len(study.covariates)))
    assert coalitions.traffic(joint.task) == pytest.approx(sum(map(sum, joint.run().sizes[0])), rel=0.1)


def test_checks_and_mediation_need_no_torch():
    code = "import sys, shared.protocols.coalitions, coordinator.mediation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
