"""The joint protocols among real nodes, with a candidate that dies in the middle of one."""

import numpy as np
import pytest
from federations import Joint, hospitals, rewards_study
from nodes import Nodes, eventually
from support import make_study

from coordinator.mediation import Division
from shared.errors import InputError
from shared.protocols.best_set import plain_best_set
from shared.protocols.coalitions import every_coalition
from shared.protocols.regression import Regression
from shared.protocols.shapley import plain_shapley
from shared.protocols.task import Kind

HOST, *SITES = hospitals(5)
DIES = """
import os, shared.protocols.coalitions as coalitions
coalitions.batches = lambda *arguments: os._exit(1)
"""
"""By its first batch, a rewards session has already exchanged shares. A pair's scoring has no batches."""


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, dict(zip("abcd", SITES, strict=True)), host_rows=HOST) as nodes:
        (tmp_path / "rewards.toml").write_text(rewards_study().to_toml())
        nodes.configure("host", studies=[str(tmp_path / "rewards.toml")])
        yield nodes.start("hub", "host", *"abc", wait=False).start("d", patch=DIES)


def test_shapley_values_and_the_best_set_are_those_of_the_rest(nodes):
    study = make_study(disclosure={"outputs": ["eig_cate", "shapley"], "best_up_to": 2})
    nodes.approve(study)
    result = nodes.client().run(study, best=2, timeout=10).to_dict()

    rest = Joint(study, Kind.SHAPLEY, [HOST, *SITES[:3]])
    found = {candidate["name"]: candidate.get("shapley") for candidate in result["candidates"]}
    assert [found[name] for name in "abcd"] == [*(c["shapley"] for c in plain_shapley(rest.task, rest.game)), None]
    rest = Joint(study, Kind.BEST_SET, rest.sites, 2)
    plain = plain_best_set(rest.task, rest.game)
    assert result["best_set"] == plain | {"members": ["abc"[k] for k in plain["members"]], "among": list("abc")}


def test_each_of_the_rest_gets_a_reward_of_the_value_that_it_is_owed(nodes):
    study = rewards_study()
    nodes.approve(study)
    result = nodes.client().run(study, timeout=10)

    def reward_at(name):
        try:
            return nodes.steward(name).reward(None)["reward"]
        except InputError:
            return None

    rewards = [result.to_dict()["reward"], *(eventually(lambda name=name: reward_at(name)) for name in "abc")]
    assert list(result.not_scored) == ["d"] and reward_at("d") is None
    plain = Regression(study).plain_estimates([HOST, *SITES[:3]], every_coalition(4))
    shifts = np.array([reward["estimate"] - plain.effects[-1] for reward in rewards]) / plain.errors[-1]
    ratios = np.array([reward["standard_error"] for reward in rewards]) / plain.errors[-1]
    assert np.log(ratios) - (ratios**2 + shifts**2 - 1) / 2 == pytest.approx(Division(plain).owed, rel=0.03, abs=1e-3)
