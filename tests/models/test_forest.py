"""The causal forest: its basis, its public bounds, its scores under shares, and what its messages show."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from in_memory import compute, run_parties, run_task
from masks import assert_uniform, record_openings
from support import make_rows, make_study

from shared.data.rows import Rows
from shared.errors import InputError
from shared.models import forest, model_of
from shared.mpc.indicators import falling_factorial
from shared.mpc.party import HOST
from shared.protocols import plaintext
from shared.protocols.task import Kind, Task

ROWS = make_rows(80)
HOSTS = {
    "ordinary": ROWS,
    "binary outcome": replace(ROWS, outcome=1.0 * (ROWS.outcome > 1)),
    "one outcome": replace(ROWS, outcome=np.full(80, 0.1)),
    "no noise": replace(ROWS, outcome=5 * ROWS.treated),
    "huge outcome": replace(ROWS, outcome=1e40 * ROWS.outcome),
    "nobody treated": ROWS[ROWS.treated == 0],
    "everybody treated": ROWS[ROWS.treated == 1],
    "constant columns": replace(ROWS, covariates=np.ones((80, 2))),
    "one row": ROWS[:1],
    "three rows": ROWS[:3],
}
MIXED = [
    {"column": "number", "range": [10, 50]},
    {"column": "two", "levels": ["a", "b"]},
    {"column": "three", "levels": ["a", "b", "c"]},
]


def small(numbers=2, max_rows=100, tables=None, **keys):
    model = {"kind": "forest", "trees": 4, "effect_trees": 3, "depth": 3, "bins": 8, "draws": 2} | keys
    tables = {"disclosure": {"resolution": 1e-6}} | (tables or {})
    return make_study(numbers, model=model, limits={"max_rows": max_rows}, **tables)


def mixed_rows(count, seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.integers(10, 51, count), rng.integers(2, size=count), rng.integers(3, size=count)])
    t = 1.0 * rng.integers(2, size=count)
    return Rows(1.0 * x, t, x[:, 0] / 10 + x[:, 1] + 3 * t * (x[:, 2] == 1) + rng.normal(0, 0.3, count))


def assert_secure_matches_twin(study, host, candidate):
    task = Task(study)
    fit, summary = task.model.fit([host]), task.model.summarise([candidate])
    shape, eigenvalues = task.model.shape, np.linalg.eigvalsh(fit.prior)
    assert shape.floor * 0.999 <= eigenvalues.min() <= eigenvalues.max() <= shape.ceiling * 1.001
    expected = plaintext.scores(shape, fit, task.model.gram(fit, summary))
    assert run_task(task, fit, [summary]).results[0].candidates == [pytest.approx(expected, abs=1e-4)]
    return expected


def test_secure_scores_match_the_twin_with_kind_as_the_only_key():
    study = make_study(4, model={"kind": "forest"}, limits={"max_rows": 600}, disclosure={"resolution": 1e-6})
    scores = assert_secure_matches_twin(study, make_rows(300, 4), make_rows(600, 4, seed=1))
    assert 1 < scores["eig_cate"] < scores["eig"]


@pytest.mark.parametrize("host", HOSTS)
def test_awkward_hosts_are_scored(host):
    assert assert_secure_matches_twin(small(), HOSTS[host], make_rows(100, seed=1))["eig_cate"] > 0


@pytest.mark.parametrize("noise_sd", [1e-50, 1.0, 1e50])
def test_bounds_hold_whatever_noise_the_study_states(noise_sd):
    assert_secure_matches_twin(small(noise_sd=noise_sd), ROWS, make_rows(100, seed=1))


def test_a_study_without_covariates_is_scored():
    assert assert_secure_matches_twin(small(0), make_rows(50, 0), make_rows(100, 0, seed=1))["eig_cate"] > 0


def test_a_joint_ranking_matches_the_twin():
    task = Task(small(tables={"disclosure": {"reveal": "ranking"}}), Kind.RANKING, candidates=3)
    fit = task.model.fit([ROWS])
    summaries = [task.model.summarise([make_rows(count, seed=count)]) for count in (40, 100, 10)]
    assert run_task(task, fit, summaries).results[0].candidates == [{"rank": 2}, {"rank": 1}, {"rank": 3}]


@given(st.integers(1, 6), st.integers(2, 4), st.lists(st.integers(-6, 6), min_size=1, max_size=5))
def test_falling_factorial(terms, sites, values):
    found = compute(lambda party, x: falling_factorial(party, x, terms), np.array(values), sites=sites)
    assert found.tolist() == [math.prod(range(x, x - terms, -1)) for x in values]


@settings(max_examples=12)
@given(st.integers(1, 6), st.integers(2, 20), st.integers(0, 60), st.integers(2, 3), st.integers(0, 99))
def test_shares_of_the_gram_are_exact(depth, bins, count, sites, seed):
    model = model_of(small(max_rows=60, tables={"covariates": MIXED}, depth=depth, bins=bins))
    fit, summary = model.fit([mixed_rows(60, seed)]), model.summarise([mixed_rows(count, seed + 1)])

    def protocol(party):
        return model.share_gram(party, fit if party.is_host else None, summary if party.rank == 1 else None, 30)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forest, "_CELLS_AT_ONCE", 5000)
        shares = run_parties(protocol, sites).results
    assert (np.sum(shares, axis=0) == model.gram(fit, summary) * 2**30).all()
    assert (np.trace(model.gram(fit, summary), axis1=1, axis2=2) <= count * model.shape.row_norm).all()


@settings(max_examples=10)
@given(st.integers(1, 6), st.integers(0, 99))
def test_regions_carry_the_prior_of_the_leaves(depth, seed):
    """Two rows share a tree's variance just where stochtree itself sends them to one leaf."""
    study = small(tables={"covariates": MIXED}, depth=depth, trees=1, effect_trees=1)
    model, points = model_of(study), mixed_rows(50, seed + 1)
    (bits,) = model._bits(model.summarise([points])[:50])
    data = forest._dataset(model.binned(points.covariates))
    for trees in forest.Chain(model, mixed_rows(300, seed), None).forests:
        regions, covariance = trees.basis()
        design = 1.0 * (bits @ np.transpose([model._selector(region) for region in regions]) == depth)
        value, prior = trees.predict(data), trees._prior
        expected = prior.intercept_variance + prior.variance * (value[:, None] == value)
        assert design @ covariance @ design.T == pytest.approx(expected)


def test_a_forest_that_outgrows_its_columns_is_refitted_and_not_cut_short(monkeypatch):
    strides, start = [], forest.Chain.__init__
    monkeypatch.setattr(forest.Chain, "__init__", lambda *given: strides.append(given[-1]) or start(*given))
    study, rows = small(2, 1500, trees=12, bins=32), make_rows(1500)
    rough = replace(rows, outcome=np.sin(6 * rows.covariates).prod(axis=1))
    fit = model_of(study).fit([rough])
    assert strides[:2] == [1, 2]
    assert (fit.gram[:, 0, 0] == fit.rows).all() and fit.rows == 1500
    assert_secure_matches_twin(study, rough, make_rows(100, seed=1))


def test_the_fit_depends_on_the_rows_alone_and_reports_progress():
    model, done = model_of(small()), []
    once, again = model.fit([ROWS], done.append), model.fit([ROWS[50:][::-1], ROWS[:50]])
    assert (once.basis == again.basis).all()
    assert (once.precision == again.precision).all()
    assert done == [0.5, 1.0]


def test_a_step_in_the_effect_and_the_noise_are_recovered():
    model = model_of(make_study(covariates=MIXED, model={"kind": "forest"}, limits={"max_rows": 600}))
    rows, points = mixed_rows(600, 0), mixed_rows(100, 1).covariates
    assert np.abs(model.estimate_effect(rows, points) - 3 * (points[:, 2] == 1)).mean() < 0.15
    assert model.fit([rows]).noise_sd == pytest.approx(0.3, rel=0.15)


def test_the_arm_that_the_host_lacks_is_worth_more():
    model = model_of(small())
    for arm in (0, 1):
        fit = model.fit([make_rows(100, treated=arm)])
        same, other = (model.gram(fit, model.summarise([make_rows(50, seed=1, treated=t)])) for t in (arm, 1 - arm))
        gains = [plaintext.scores(model.shape, fit, gram)["eig_cate"] for gram in (same, other)]
        assert gains[1] > 3 * gains[0]


def test_too_many_rows_and_none_are_refused():
    model = model_of(small(max_rows=100))
    for use in (model.fit, model.summarise):
        with pytest.raises(InputError, match=r"more than 100 rows.*max_rows"):
            use([ROWS, ROWS])
    with pytest.raises(InputError, match="no usable rows"):
        model.fit([])


@pytest.mark.parametrize(
    ("tables", "cure"),
    [
        ({"limits": {}}, r"Set \[limits\] max_rows"),
        ({"limits": {"max_rows": 10**12}}, r"can take [\d,]+ rows a site. Lower \[limits\] max_rows"),
        ({"model": {"kind": "forest", "trees": 200, "draws": 64}}, "Lower .* `draws`, `trees`"),
        ({"covariates": [{"column": f"x{k}", "range": [0, 1]} for k in range(500)]}, "fewer covariates"),
        ({"disclosure": {"outputs": ["expected_error"]}}, "no `expected_error`"),
    ],
)
def test_a_study_that_cannot_run_is_refused_at_load(tables, cure):
    with pytest.raises(InputError, match=cure):
        make_study(**{"model": {"kind": "forest"}, "limits": {"max_rows": 500}} | tables)


def test_loading_a_study_imports_no_fitting_library():
    code = "import sys, shared.models.forest; sys.exit(bool({'torch', 'stochtree'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_sizes_show_neither_the_trees_nor_a_row_count():
    task = Task(small())
    fits = [task.model.fit([host]) for host in (ROWS, HOSTS["constant columns"][:20])]
    assert fits[0].basis.any(axis=1).sum() > 2 * fits[1].basis.any(axis=1).sum()
    summaries = [task.model.summarise([make_rows(count, seed=1)]) for count in (100, 10)]
    assert summaries[0].shape == summaries[1].shape
    first, second = (run_task(task, fit, [summary]).sizes for fit, summary in zip(fits, summaries, strict=True))
    assert first == second


@pytest.mark.parametrize("sites", [2, 3])
def test_every_message_and_opening_of_the_gram_is_fresh_and_uniform(sites, monkeypatch):
    model, openings = model_of(small()), record_openings(monkeypatch, HOST)
    fit, summary = model.fit([ROWS]), model.summarise([make_rows(30, seed=1)])

    def protocol(party):
        return model.share_gram(party, fit if party.is_host else None, summary if party.rank == 1 else None, 30)

    runs = [run_parties(protocol, sites).received for _ in range(2)]
    views = [np.frombuffer(b"".join(runs[0][rank] + runs[1][rank]), np.int64) for rank in range(sites)]
    for words in (np.concatenate([opened for opened, _ in openings]), *views):
        once, again = words.reshape(2, -1)
        assert len(np.unique(words)) == len(words) > 10_000
        for sample in (once, once - again):
            assert_uniform(sample)
