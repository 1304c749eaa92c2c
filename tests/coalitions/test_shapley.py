import numpy as np
import pytest
from federations import Joint, hospitals
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_study

from shared.protocols.best_set import plain_best_set
from shared.protocols.coalitions import every_coalition
from shared.protocols.estimators import Exact, Learned, Sampled
from shared.protocols.shapley import plain_shapley
from shared.protocols.task import Kind

HALF_STEP = 3.4e-4


def secure_values(joint):
    return np.array([candidate["shapley"] for candidate in joint.outcome().candidates])


@settings(max_examples=10)
@given(st.integers(1, 5), st.integers(0, 1000))
def test_exact_values_match_the_twin_and_sum_to_the_whole(candidates, seed):
    joint = Joint(make_study(), Kind.SHAPLEY, hospitals(1 + candidates, seed=seed))
    found = joint.outcome().candidates
    assert found == plain_shapley(joint.task, joint.game)
    assert all(candidate.keys() == {"shapley"} for candidate in found)
    whole = joint.game.values(np.ones((1, candidates)))[0]
    assert sum(candidate["shapley"] for candidate in found) == pytest.approx(whole, abs=candidates * HALF_STEP)


def test_eight_candidates_agree_with_shapiq_and_twins_get_the_same():
    from shapiq import ExactComputer

    sites = hospitals(8)
    joint = Joint(make_study(limits={"coalitions": 1}), Kind.SHAPLEY, [*sites, sites[1]])
    found, theirs = secure_values(joint), ExactComputer(joint.game.values, n_players=8)("SV")
    assert found == pytest.approx([theirs[(k,)] for k in range(8)], abs=HALF_STEP + 1e-5)
    assert found[0] == found[7]


def test_a_fine_grid_gives_fine_values():
    joint = Joint(make_study(disclosure={"resolution": 1e-8}), Kind.SHAPLEY, hospitals(5))
    assert secure_values(joint) == pytest.approx(Exact(4).apply(joint.game.values(every_coalition(4)))[0], abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [{"kind": "gp", "terms": 4}, {"kind": "forest", "trees": 2, "effect_trees": 2, "draws": 3, "bins": 4}],
    ids=lambda model: model["kind"],
)
def test_the_other_models(model):
    study, sites = make_study(model=model, limits={"max_rows": 200}), hospitals(4)
    joint = Joint(study, Kind.SHAPLEY, sites)
    assert secure_values(joint) == pytest.approx(Exact(3).apply(joint.game.values(every_coalition(3)))[0], abs=1e-3)
    joint = Joint(study, Kind.BEST_SET, sites, 2)
    found, plain = joint.outcome().best_set, plain_best_set(joint.task, joint.game)
    assert found == plain | {"eig_cate": pytest.approx(plain["eig_cate"], abs=1e-3)}


@pytest.mark.parametrize("estimator", ["learned", "sampled"])
def test_estimates_and_their_errors_match_the_twin(estimator):
    joint = Joint(make_study(limits={"coalitions": 90, "estimator": estimator}), Kind.SHAPLEY, hospitals(10))
    found = joint.outcome().candidates
    assert found == plain_shapley(joint.task, joint.game)

    reference = {"learned": Learned, "sampled": Sampled}[estimator](9, 90)
    errors = reference.apply(joint.game.values(reference.members))[1]
    opened = np.array([candidate["shapley_se"] for candidate in found])
    assert (errors <= opened).all() and (opened <= 1.25 * errors + 2 * HALF_STEP).all()


@settings(max_examples=10)
@given(st.sampled_from([Learned, Sampled]), st.integers(9, 32), st.integers(0, 1000))
def test_an_estimator_keeps_to_its_budget_and_shares_out_the_whole_of_any_game(kind, players, seed):
    estimator = kind(players, 8 * players + seed % 100, seed)
    weights, whole = estimator.weights(), estimator.members.all(axis=1)
    assert len(np.unique(estimator.members, axis=0)) == len(estimator.members) <= 8 * players + seed % 100
    assert weights[0].sum(axis=0) == pytest.approx(whole.astype(float), abs=1e-6)
    assert np.abs(weights).sum(axis=2).max() < 64  # what `weighted_sums` needs


def test_the_surrogate_of_a_whole_game_is_that_game():
    learned, exact, values = Learned(6, 63), Exact(6), np.random.default_rng(0).normal(size=63)
    listed = values[learned.members @ (1 << np.arange(6)) - 1]
    assert learned.apply(listed)[0] == pytest.approx(exact.apply(values)[0], abs=1e-8)


def test_learning_beats_sampling_and_both_errors_are_honest():
    misses = {Learned: [], Sampled: []}
    for seed in range(4):
        values = Joint(make_study(3), Kind.SHAPLEY, hospitals(11, 3, seed)).game.values(every_coalition(10))
        truth = Exact(10).apply(values)[0]
        for kind, found in misses.items():
            estimator = kind(10, 250, seed)
            estimates, errors = estimator.apply(values[estimator.members @ (1 << np.arange(10)) - 1])
            found += zip(np.abs(estimates - truth), errors, strict=True)
    for miss, error in (np.transpose(found) for found in misses.values()):
        assert np.mean(miss < 2 * error) > 0.85
        assert np.median(miss / error) > 0.2
    assert np.mean(misses[Learned], axis=0)[0] < np.mean(misses[Sampled], axis=0)[0] / 5
