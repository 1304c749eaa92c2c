import math
from random import Random

import numpy as np
import pytest
from federations import Joint, hospitals, rewards_study
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_rows

from coordinator.mediation import Division, mediate
from shared.data.rows import Rows
from shared.errors import InputError, MergeworthError
from shared.protocols.coalitions import every_coalition
from shared.protocols.regression import Estimates, Regression
from shared.protocols.task import Kind


def checked_estimates(study, sites):
    """What the mediator sees, once it has been held against least squares on the pooled rows."""
    regression, (low, high) = Regression(study), study.outcome.bounds
    found = regression.decode(np.sum(Joint(study, Kind.REWARDS, sites).shares(), axis=0))
    plain = regression.plain_estimates(sites, every_coalition(len(sites)))
    assert found.effects == pytest.approx(plain.effects, abs=4e-5 * (high - low), nan_ok=True)
    assert found.errors == pytest.approx(plain.errors, rel=2e-3, nan_ok=True)
    return found


@settings(max_examples=8)
@given(st.integers(2, 4), st.integers(0, 3), st.integers(0, 1000))
def test_every_coalition_matches_least_squares(sites, numbers, seed):
    assert np.isfinite(checked_estimates(rewards_study(numbers), hospitals(sites, numbers, seed))).all()


@pytest.mark.parametrize("max_rows", [200_000, 1 << 26])
def test_the_smallest_site_beside_a_huge_one(max_rows):
    study = rewards_study(limits={"max_rows": max_rows})
    sites = [make_rows(Regression(study).min_rows), make_rows(200_000, seed=1)]
    assert np.isfinite(checked_estimates(study, sites)).all()


@pytest.mark.parametrize("max_rows", [100, 1 << 25])
def test_collinear_covariates_and_absent_levels_cost_no_degrees_of_freedom(max_rows):
    numbers = [{"column": f"x{k}", "range": [-1, 1]} for k in range(3)]
    study = rewards_study(
        covariates=[*numbers, {"column": "ward", "levels": list("abcd")}], limits={"max_rows": max_rows}
    )
    sites = []
    for seed in range(3):
        rows = make_rows(Regression(study).min_rows, 1, seed)
        x, ward = rows.covariates[:, 0], seed + np.arange(len(rows)) % 2
        sites.append(Rows(np.column_stack([x, -x / 3, 0 * x + 0.7, ward]), rows.treated, rows.outcome))
    assert np.isfinite(checked_estimates(study, sites)).all()


def test_a_confounder_with_a_loose_range_is_adjusted_for_or_refused():
    study, sites = rewards_study(covariates=[{"column": "x0", "range": [-10, 500]}]), []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 50)
        t = (x + rng.normal(0, 0.5, 50) > 0).astype(float)
        sites.append(Rows(x[:, None], t, 2 * x + t + rng.normal(size=50)))
    assert np.isfinite(checked_estimates(study, sites)).all()
    for high in (2e3, 1e6, 1e12):
        with pytest.raises(InputError, match=r"'x0'.*Narrow its `range`"):
            Regression(rewards_study(covariates=[{"column": "x0", "range": [-10, high]}])).gram(sites[:1])


@pytest.mark.parametrize("flaw", ["all treated", "all control", "a covariate is the arm", "one outcome"])
def test_a_site_with_no_estimate_of_its_own_shows_nothing_more_and_is_rewarded(flaw):
    study, rows = rewards_study(), make_rows(60, seed=9, treated={"all treated": 1, "all control": 0}.get(flaw, 0.5))
    if flaw == "a covariate is the arm":
        rows.covariates[:, 0] = rows.treated / 2
    if flaw == "one outcome":
        rows.outcome[:] = 3
    joint = Joint(study, Kind.REWARDS, [rows, *hospitals(2)])
    assert np.isnan(checked_estimates(study, joint.sites).effects).tolist() == [True] + 6 * [False]
    shares = joint.shares()
    assert np.sum(shares, axis=0)[0].tolist() == [0, 0, 0]
    assert all(math.isfinite(x) for reward in mediate(joint.task, shares).rewards for x in reward.values())


def test_sites_with_an_arm_each_share_the_one_estimate_and_with_the_same_arm_fail():
    joint = Joint(rewards_study(), Kind.REWARDS, [make_rows(50, treated=1), make_rows(50, seed=1, treated=0)])
    first, second = mediate(joint.task, joint.shares()).rewards
    assert first == second and first["low"] < 1 < first["high"]
    joint = Joint(rewards_study(), Kind.REWARDS, [make_rows(50, treated=1), make_rows(50, seed=1, treated=1)])
    with pytest.raises(MergeworthError, match="both arms"):
        mediate(joint.task, joint.shares())


def test_a_missing_or_stale_share_is_a_clear_failure():
    joint = Joint(rewards_study(), Kind.REWARDS, hospitals(3))
    shares, earlier = joint.shares(), joint.shares()
    for wrong in (shares[:2], [*shares[:2], shares[2][1:]], [*shares[:2], earlier[2]]):
        with pytest.raises(MergeworthError, match="Run the round again"):
            mediate(joint.task, wrong)


def test_each_mediation_draws_afresh_and_gives_a_site_only_its_own():
    joint = Joint(rewards_study(), Kind.REWARDS, hospitals(4))
    shares = joint.shares()
    once, again = mediate(joint.task, shares), mediate(joint.task, shares)
    assert once.rewards != again.rewards and once.welfare == again.welfare
    assert [list(reward) for reward in once.rewards] == 4 * [["estimate", "standard_error", "low", "high"]]
    assert once.welfare["alone"] < once.welfare["rewards"] < once.welfare["equal_shares"]


def test_standard_errors_agree_with_a_bootstrap():
    study, sites, rng = rewards_study(), [make_rows(200), make_rows(300, seed=1)], np.random.default_rng(0)
    resampled = [
        Regression(study).plain_estimates([s[rng.integers(len(s), size=len(s))] for s in sites], every_coalition(2))
        for _ in range(400)
    ]
    assert checked_estimates(study, sites).errors == pytest.approx(np.std(resampled, axis=0)[0], rel=0.12)


@st.composite
def games(draw):
    """Any estimates at all: nothing makes a larger coalition's the better one, so Shapley values go negative."""
    count = 2 ** draw(st.integers(2, 4)) - 1
    effects = st.sampled_from([0, 2**-15, -(2**-15), 1]) | st.integers(-(2**16), 2**16).map(lambda k: k / 2**15)
    errors = st.sampled_from([2**-16, 1]) | st.floats(0.01, 10)
    pairs = st.tuples(effects, errors)
    rows = draw(st.lists(pairs | pairs | st.just((math.nan, math.nan)), min_size=count - 1, max_size=count - 1))
    return Estimates(*np.array([*rows, draw(pairs)], float).T)


def value(estimates, effect, error):
    best, least = estimates.effects[-1], estimates.errors[-1]
    return -(math.log(least / error) + (error**2 + (effect - best) ** 2) / (2 * least**2) - 0.5)


@settings(max_examples=300)
@given(games(), st.integers(0, 1000))
def test_rewards_are_fair(estimates, seed):
    division = Division(estimates)
    drawn, shapley = division.draw(Random(seed)).rewards, division.shapley
    got = np.array([value(estimates, reward["estimate"], reward["standard_error"]) for reward in drawn])
    slack = 1e-9 * (1 - division.floor)
    assert got == pytest.approx(division.owed, abs=slack)
    for site, reward in enumerate(drawn):
        own = estimates.effects[2**site - 1], estimates.errors[2**site - 1]
        alone = division.floor if math.isnan(own[0]) else value(estimates, *own)
        assert got[site] >= alone - slack
        assert reward["low"] < reward["estimate"] < reward["high"]
        assert reward["estimate"] * estimates.effects[-1] >= 0
        if shapley[site] > 0:
            assert (got[shapley >= shapley[site]] >= got[site] - slack).all()
        elif own[0] * estimates.effects[-1] >= 0:
            assert (reward["estimate"], reward["standard_error"]) == own
        else:
            assert got[site] == pytest.approx(alone, abs=slack)
    if shapley.max() > slack:
        top = drawn[shapley.argmax()]
        assert (top["estimate"], top["standard_error"]) == (estimates.effects[-1], estimates.errors[-1])


def test_a_worked_example():
    """Alone, the sites are worth −2 and −8. So their Shapley values are 7 and 1, and the exponent is 0.2."""
    division = Division(Estimates(np.array([12.0, 6.0, 10.0]), np.ones(3)))
    assert division.shapley == pytest.approx([7, 1])
    assert division.owed == pytest.approx([0, -8 * (1 - 7**-0.2)])
    assert division.draw(Random(0)).welfare == pytest.approx(
        {"alone": 6, "rewards": 8 + 8 / 7**0.2, "equal_shares": 16}
    )


def test_a_site_that_spoils_the_others_estimates_keeps_its_own():
    division = Division(Estimates(np.array([5.0, 5, 5, 6, 1, 1, 5]), np.array([2.0, 2, 1.5, 2, 1, 1, 1])))
    assert division.shapley[2] < 0
    assert division.draw(Random(0)).rewards[2]["estimate"] == 6
