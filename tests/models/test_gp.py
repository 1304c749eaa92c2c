"""The Gaussian process: its public dictionary and bounds, its private fit, and its scores under shares."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_memory import run_task
from masks import assert_uniform_bytes
from support import make_rows, make_study
from threadpoolctl import threadpool_limits

from mergeworth.evaluation import populations, sites
from mergeworth.evaluation.agreement import spearman
from mergeworth.evaluation.exact_gp import exact_scores
from shared.data.rows import Rows
from shared.errors import InputError
from shared.models import gp, model_of
from shared.protocols import plaintext
from shared.protocols.task import Task

OUTPUTS = ["eig_cate", "eig", "expected_error"]
ROWS = make_rows(80)
HOSTS = {
    "ordinary": ROWS,
    "binary outcome": replace(ROWS, outcome=1.0 * (ROWS.outcome > 1)),
    "one outcome": replace(ROWS, outcome=np.full(80, 0.1)),
    "no noise": replace(ROWS, outcome=ROWS.covariates.sum(axis=1)),
    "nobody treated": ROWS[ROWS.treated == 0],
    "everybody treated": ROWS[ROWS.treated == 1],
    "constant columns": replace(ROWS, covariates=np.ones((80, 2))),
    "one row": ROWS[:1],
    "three rows": ROWS[:3],
}


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def study_of(numbers=2, terms=20, **tables):
    return make_study(numbers, model={"kind": "gp", "terms": terms}, **tables)


def scores_of(model, host, candidate):
    return plaintext.scores(model.shape, model.fit([host]), model.summarise([candidate])[None])


def test_dictionary_of_one_patient_worked_by_hand():
    """Sites that disagreed on it would give wrong scores, so a change here needs a new protocol version."""
    covariates = [{"column": "ward", "levels": ["a", "b", "c"]}, {"column": "age", "range": [20, 60]}]
    model = model_of(study_of(terms=5, covariates=covariates))
    values = [1, 0, 0, 1, 0.5, -0.5, -1, 0, 0.5, -0.5]  # 1, ward, age, T₂, T₃, age·b, age·c, T₄
    weights = 1 / np.array([1, 1, 1, 1, 1, 2, 3, 3, 3, 4])
    np.testing.assert_allclose(model.basis(np.array([[2.0, 50]]))[0], values * weights / np.linalg.norm(weights))


@given(st.lists(st.sampled_from([0, 0, 2, 3, 7]), max_size=6), st.integers(0, 250))
def test_shape_fits_the_dictionary_and_bounds_every_row(levels, terms):
    domains = [{"levels": list(range(count))} if count else {"range": [0.1, 0.7]} for count in levels]
    model = model_of(study_of(terms=terms, covariates=[{"column": f"x{k}"} | d for k, d in enumerate(domains)]))
    rng = np.random.default_rng(0)
    columns = [rng.choice(count or [0.1, 0.7, 0.7, rng.uniform(0.1, 0.7)], 200) for count in levels]
    design = model.design(Rows(np.reshape(columns, (-1, 200)).T.astype(float), np.ones(200)))
    assert design.shape[1] == model.shape.size == 2 * len(set(model.terms))
    assert (design**2).sum(axis=1).max() <= model.shape.row_norm


def test_kind_alone_loads_and_imports_no_fitting_library():
    text = make_study(100, model={"kind": "gp"}).to_toml()
    code = f"import sys, shared.study as s; s.Study.parse({text!r}, ''); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "shared.models.gp" in loaded
    assert not {"torch", "gpytorch", "scipy"} & set(loaded)


@pytest.mark.parametrize(
    ("tables", "cure"),
    [
        ({"covariates": [{"column": "x", "levels": list(range(1000))}]}, "fewer covariates or levels"),
        ({"limits": {"max_rows": 10**9}}, r"Lower \[limits\] max_rows"),
    ],
)
def test_a_study_too_large_is_refused_when_loaded(tables, cure):
    with pytest.raises(InputError, match=cure):
        study_of(5, 192, **tables)


@pytest.mark.parametrize("host", HOSTS)
def test_any_host_keeps_within_the_bounds_and_gets_the_plaintext_scores(host):
    task = Task(study_of(disclosure={"outputs": OUTPUTS, "resolution": 1e-6}))
    fit, summary = task.model.fit([HOSTS[host]]), task.model.summarise([make_rows(100, seed=1)])
    shape, spectrum = task.model.shape, np.linalg.eigvalsh(fit.prior[0])
    assert shape.floor <= spectrum[0] <= spectrum[-1] <= shape.ceiling
    clear = plaintext.scores(shape, fit, summary[None])
    assert clear["eig"] > clear["eig_cate"] > 0.1
    assert run_task(task, fit, [summary]).results[0].candidates == [pytest.approx(clear, abs=1e-3)]


def test_default_study_under_shares_at_its_limit_of_rows():
    task = Task(make_study(5, model={"kind": "gp"}, disclosure={"outputs": OUTPUTS, "resolution": 1e-6}))
    rows = make_rows(100, 5)
    fit = task.model.fit([replace(rows, outcome=np.sin(4 * rows.covariates).sum(axis=1))])
    summary = task.model.summarise([Rows(np.ones((1, 5)), np.ones(1))]) * task.study.max_rows  # the largest row, alone
    clear = plaintext.scores(task.model.shape, fit, summary[None])
    assert run_task(task, fit, [summary]).results[0].candidates == [pytest.approx(clear, abs=1e-3)]


def test_messages_show_neither_the_fit_nor_the_rows():
    task, transcripts = Task(study_of(disclosure={"outputs": OUTPUTS})), []
    curved = replace(make_rows(300), outcome=np.sin(5 * make_rows(300).covariates[:, 0]))
    for host, candidate in ((HOSTS["three rows"], make_rows(10, treated=0)), (curved, make_rows(20_000))):
        transcripts.append(run_task(task, task.model.fit([host]), [task.model.summarise([candidate])]))
    assert transcripts[0].sizes == transcripts[1].sizes
    for transcript in transcripts:
        assert not transcript.results[1].candidates
        for messages in transcript.received:
            assert_uniform_bytes(b"".join(messages))


def test_fit_uses_every_row_and_is_the_same_in_any_batches(monkeypatch):
    monkeypatch.setattr(gp, "ARM_ROWS", 40)
    model, rows, told = model_of(study_of()), make_rows(5000), []
    whole, batched = model.fit([rows], told.append), model.fit(rows[k : k + 700] for k in range(0, 5000, 700))
    np.testing.assert_array_equal(whole.prior, batched.prior)
    np.testing.assert_allclose(batched.gram[0], model.design(rows).T @ model.design(rows), atol=1e-9)
    assert batched.rows == 5000
    assert batched.noise_sd == pytest.approx(1, rel=0.03)
    assert len(told) > 2 and told == sorted(told) and told[-1] == 1


def test_noise_of_an_event_too_rare_for_the_sample(monkeypatch):
    monkeypatch.setattr(gp, "ARM_ROWS", 20)
    rows = replace(make_rows(20_000), outcome=1.0 * (np.arange(20_000) % 2000 == 7))
    assert model_of(study_of()).fit([rows]).noise_sd == pytest.approx(rows.outcome.std(), rel=0.01)


def test_scores_do_not_depend_on_the_outcomes_unit_or_origin():
    model, candidate = model_of(study_of()), make_rows(100, seed=1)
    scores = scores_of(model, ROWS, candidate)
    in_grams = scores_of(model, replace(ROWS, outcome=3000 + 1000 * ROWS.outcome), candidate)
    assert in_grams == pytest.approx(scores | {"expected_error": 1000 * scores["expected_error"]}, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_trial_with_no_effect_does_not_collapse_the_scores(seed):
    """Doubling the rows teaches about ½·ln 2 for each parameter that is still uncertain."""
    host = replace(ROWS, outcome=np.random.default_rng(seed).normal(size=80))
    assert scores_of(model_of(study_of()), host, make_rows(80, seed=1))["eig_cate"] > 0.6


@pytest.fixture(scope="module")
def curved_sites():
    rng = np.random.default_rng(1)
    drawn = sites.draw_sites(populations.nonlinear(), rng)
    return drawn, model_of(drawn.population.study("gp")), *drawn.observe(rng)


def test_dictionary_follows_the_exact_process_on_a_curved_surface(curved_sites):
    _, model, host, candidates = curved_sites
    process = gp.Process(model, host)
    exact = [exact_scores(process, host, rows) for rows in candidates]
    for output, found in sites.clear_scores(model, model.fit([host]), candidates).items():
        wanted = np.array([scores[output] for scores in exact])
        np.testing.assert_allclose(found, wanted, rtol=0.15)
        assert spearman(found, wanted) > 0.9


def test_it_estimates_a_curved_effect_far_better_than_a_line(curved_sites):
    drawn, model, host, candidates = curved_sites
    curve, line = (drawn.errors(m, host, candidates[:1])[0] for m in (model, model_of(drawn.population.study())))
    assert curve < line / 3


def test_realised_error_averages_to_the_expected_error():
    """The truth is drawn from the exact fitted process, and estimated by it, without the dictionary."""
    model, rng = model_of(study_of(terms=60)), np.random.default_rng(0)
    host, candidate = make_rows(200, treated=0.2), make_rows(100, seed=1, treated=0.7)
    host = replace(host, outcome=host.outcome + 2 * np.sin(3 * host.covariates[:, 0]) * (1 + host.treated))
    process, merged = gp.Process(model, host), Rows.concatenate([host, candidate])
    kernels, loading = process.kernels(merged.covariates), merged.treated - process.split
    level, effect = (rng.multivariate_normal(np.zeros(300), kernel, 3000, method="eigh") for kernel in kernels)
    outcomes = rng.normal(level + loading * effect)
    covariance = kernels[0] + kernels[1] * np.outer(loading, loading) + np.eye(300)
    errors = outcomes @ np.linalg.solve(covariance, (kernels[1] * loading).T) - effect
    realised = process.noise_sd * np.mean(errors[:, :200] ** 2) ** 0.5
    assert realised == pytest.approx(exact_scores(process, host, candidate)["expected_error"], rel=0.02)
    assert realised == pytest.approx(scores_of(model, host, candidate)["expected_error"], rel=0.03)
