from itertools import combinations

import numpy as np
import pytest
from federations import Joint, hospitals
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PUBLIC, make_rows, make_study, needs_public_data

from shared.data.pooled import split_pooled
from shared.data.reader import Reader
from shared.data.rows import Rows
from shared.data.source import Source
from shared.protocols import coalitions, plaintext
from shared.protocols.best_set import plain_best_set
from shared.protocols.task import Kind
from shared.study import Study

STEP = 1e-3
GREEDY = {"coalitions": 1}


def by_brute_force(joint):
    """From pooled rows, without the code under test."""
    model, fit, candidates = joint.task.model, joint.host.fit, joint.sites[1:]
    sets = combinations(range(len(candidates)), min(joint.best, len(candidates)))
    grams = {members: model.gram(fit, model.summarise(candidates[k] for k in members)) for members in sets}
    return {members: plaintext.scores(model.shape, fit, gram)["eig_cate"] for members, gram in grams.items()}


@settings(max_examples=12)
@given(st.integers(1, 5), st.integers(1, 6), st.integers(0, 1000))
def test_the_exhaustive_search_finds_the_best(candidates, best, seed):
    joint = Joint(make_study(), Kind.BEST_SET, hospitals(1 + candidates, seed=seed), best)
    found, values = joint.outcome().best_set, by_brute_force(joint)
    assert found == plain_best_set(joint.task, joint.game)
    assert found["search"] == "exhaustive"
    assert values[tuple(found["members"])] > max(values.values()) - STEP
    assert found["eig_cate"] == pytest.approx(max(values.values()), abs=STEP / 2)


@needs_public_data
@pytest.mark.parametrize("best", [2, 3])
def test_ihdp(best, tmp_path):
    study = Study.load(PUBLIC / "examples/ihdp.toml")
    files = split_pooled(study, Source(file=PUBLIC / "data/ihdp_sites.csv"), "site", tmp_path)
    sites = [Rows.concatenate(Reader(study, Source(file=files[name]), outcome=name == "1")) for name in sorted(files)]
    joint = Joint(study, Kind.BEST_SET, sites, best)
    found, values = joint.outcome().best_set, by_brute_force(joint)
    assert tuple(found["members"]) == max(values, key=values.get)
    assert found["eig_cate"] == pytest.approx(max(values.values()), abs=1e-4)


def varying(column, count):
    rows = make_rows(count, seed=count)
    return Rows(rows.covariates * np.eye(2)[column], rows.treated, rows.outcome)


def test_a_complement_beats_a_copy_and_a_tie_goes_to_the_earlier():
    sites = [make_rows(20), varying(0, 300), varying(0, 300), varying(1, 150)]
    assert Joint(make_study(), Kind.BEST_SET, sites, 1).outcome().best_set["members"] == [0]
    assert Joint(make_study(), Kind.BEST_SET, sites, 2).outcome().best_set["members"] == [0, 2]


def test_the_greedy_search_matches_its_twin():
    joint = Joint(make_study(1, limits=GREEDY), Kind.BEST_SET, hospitals(9, 1), 3)
    found = joint.outcome().best_set
    assert found == plain_best_set(joint.task, joint.game)
    assert found["search"] == "greedy"
    assert found["eig_cate"] == pytest.approx(by_brute_force(joint)[tuple(found["members"])], abs=STEP / 2)


def test_swaps_undo_a_first_choice(monkeypatch):
    """A small site with both arms is the best alone, but the large ones with an arm each are better together."""
    arms = [make_rows(count, 1, seed=count, treated=share) for count, share in ((40, 0.5), (900, 1), (800, 0))]
    sites = [make_rows(10, 1), *arms, *(make_rows(10, 1, seed=k) for k in range(1, 8))]
    joint = Joint(make_study(1, limits=GREEDY), Kind.BEST_SET, sites, 2)
    assert not coalitions.is_exhaustive(joint.task)
    assert joint.outcome().best_set["members"] == [1, 2]
    monkeypatch.setattr(coalitions, "greedy_passes", lambda task: 1)
    assert 0 in plain_best_set(joint.task, joint.game)["members"]


def test_a_site_that_dwarfs_the_rest_takes_one_seat_only():
    sites = [make_rows(count, 0, seed=count) for count in (10, 5000, *range(11, 19), 60)]
    found = Joint(make_study(0, limits=GREEDY), Kind.BEST_SET, sites, 2).outcome().best_set
    assert (found["members"], found["search"]) == ([0, 9], "greedy")


def test_batches_do_not_change_the_answer(monkeypatch):
    joint = Joint(make_study(), Kind.BEST_SET, hospitals(5), 2)
    whole = joint.run()
    monkeypatch.setattr(coalitions, "_BATCH_MEMORY", 20_000)
    parts = joint.run()
    assert parts.results[0].best_set == whole.results[0].best_set
    assert len(parts.received[1]) > len(whole.received[1])
