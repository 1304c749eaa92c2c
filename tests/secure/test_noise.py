"""Differentially private scores: the sensitivity, and the noise that real sessions add."""

import numpy as np
import pytest
from hypothesis import given, settings, target
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from in_memory import run_task
from scipy.stats import binomtest
from support import make_rows, make_study

from shared.data.rows import Rows
from shared.errors import InputError
from shared.models import model_of
from shared.models.base import Fit
from shared.protocols import noise, plaintext
from shared.protocols.plan import Grid
from shared.protocols.task import Task

unit = st.one_of(st.sampled_from([-1.0, 0.0, 1.0]), st.floats(-1, 1))
tables = st.integers(2, 6).flatmap(lambda count: arrays(float, (count, 3), elements=unit))


def crafted(shape, gram):
    return Fit(shape.floor * np.eye(shape.size)[None], gram[None], 1, 1.0)


@settings(max_examples=400)
@given(tables, arrays(float, (10, 10), elements=unit), st.sampled_from([0, 1, 1e3]), st.sampled_from([0.1, 1, 10]))
def test_no_crafted_host_or_neighbour_beats_the_sensitivity(table, directions, weight, prior_sd):
    model = model_of(make_study(model={"degree": 2, "noise_sd": 1, "prior_sd": prior_sd}))
    fit, rows = crafted(model.shape, weight * directions @ directions.T), Rows(table[:, :2], 1.0 * (table[:, 2] >= 0))
    whole, less, replaced = (
        plaintext.scores(model.shape, fit, model.summarise([r])) for r in (rows, rows[1:], rows[:-1])
    )
    worst = max(abs(a[output] - b[output]) for output in whole for a, b in ((whole, less), (less, replaced)))
    target(worst / noise.sensitivity(model.shape))
    assert worst <= noise.sensitivity(model.shape) + 1e-9


STUDY = make_study(0, disclosure={"epsilon": 1, "outputs": ["eig"]}, limits={"max_rows": 10})
ONE_PATIENT = model_of(STUDY).summarise([Rows(np.empty((1, 0)), np.ones(1))])
EMPTY_HOST = crafted(model_of(STUDY).shape, np.zeros((2, 2)))


def test_the_sensitivity_is_attained():
    shape = model_of(STUDY).shape
    assert plaintext.scores(shape, EMPTY_HOST, ONE_PATIENT)["eig"] == pytest.approx(noise.sensitivity(shape))


def opened(summary, repeats):
    return np.array(
        [run_task(Task(STUDY), EMPTY_HOST, [summary]).results[0].candidates[0]["eig"] for _ in range(repeats)]
    )


def check_privacy_bound():
    """The best test between the worst neighbours, with exact intervals, on the scores that the host really gets."""
    bar, repeats = noise.sensitivity(model_of(STUDY).shape), 160
    present, absent = (int((opened(summary, repeats) >= bar).sum()) for summary in (ONE_PATIENT, 0 * ONE_PATIENT))
    at_least, at_most = (
        binomtest(present, repeats).proportion_ci(0.9999),
        binomtest(absent, repeats).proportion_ci(0.9999),
    )
    assert at_least.low <= np.exp(STUDY.disclosure.epsilon) * at_most.high, "the bound is broken"


def test_neighbouring_tables_are_as_hard_to_tell_apart_as_epsilon_says():
    check_privacy_bound()


def test_a_quarter_of_the_noise_fails_that_check(monkeypatch):
    monkeypatch.setattr(noise, "noise_scale", lambda study, scale=noise.noise_scale: scale(study) / 4)
    with pytest.raises(AssertionError, match="bound is broken"):
        check_privacy_bound()


def test_every_opening_draws_fresh_noise():
    assert len(set(opened(0 * ONE_PATIENT, 10))) > 5


def test_the_margins_cover_95_percent():
    step = Grid.of(STUDY, model_of(STUDY).shape).step
    draws = step * np.array(noise.sampler(STUDY)([0] * 20_000))
    assert (abs(draws) <= noise.margin(STUDY)).mean() == pytest.approx(0.95, abs=0.01)
    assert (abs(np.diff(draws)) <= noise.margin_of_difference(STUDY)).mean() == pytest.approx(0.95, abs=0.01)


def test_the_outputs_split_epsilon():
    both = make_study(0, disclosure={"epsilon": 1}, limits={"max_rows": 10})
    assert noise.noise_scale(both) == 2 * noise.noise_scale(STUDY)


def test_a_large_epsilon_leaves_the_score_near_its_twin():
    task = Task(make_study(disclosure={"epsilon": 1000}))
    fit, summary = task.model.fit([make_rows(50)]), task.model.summarise([make_rows(200, seed=1)])
    plain = plaintext.scores(task.model.shape, fit, summary)
    assert run_task(task, fit, [summary]).results[0].candidates[0]["eig"] == pytest.approx(plain["eig"], abs=0.05)


@pytest.mark.parametrize(
    "asked",
    [{"outputs": ["expected_error"]}, {"outputs": ["eig", "shapley"]}, {"best_up_to": 2}, {"reveal": "ranking"}],
)
def test_what_has_no_proved_sensitivity_is_refused(asked):
    with pytest.raises(InputError, match="no sensitivity is proved"):
        make_study(disclosure={"epsilon": 1, **asked})
