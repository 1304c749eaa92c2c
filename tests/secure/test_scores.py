"""Every secure score against its plaintext twin."""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from in_memory import run_task
from support import make_rows, make_study

from host_node.equivalence import OwnPatients
from shared.data.rows import Rows
from shared.errors import InputError
from shared.protocols import plaintext
from shared.protocols.plan import MAX_ERROR, Grid
from shared.protocols.task import Kind, Task

FINE = {"resolution": 1e-6}
QUIRKS = ["plain", "untreated", "all treated", "constant", "duplicate", "on the bounds", "all alike"]


def site(count, numbers, quirk, seed):
    """Rows, and how many times over they stand: a million rows are 2,000 repeated."""
    rows = make_rows(min(count, 2000), numbers, seed, {"untreated": 0, "all treated": 1}.get(quirk, 0.4))
    x = rows.covariates
    x = {
        "constant": np.where(np.arange(numbers) % 2, x, 0.37),
        "duplicate": x[:, np.arange(numbers) // 2],
        "on the bounds": np.sign(x),
        "all alike": np.ones_like(x),
    }.get(quirk, x)
    return Rows(x, np.ones(len(x)) if quirk == "all alike" else rows.treated, rows.outcome), count // len(rows)


def both(study, host, candidate):
    """The secure scores and the plaintext ones."""
    task = Task(study)
    fit, summary = task.model.fit([host[0]]), task.model.summarise([candidate[0]]) * candidate[1]
    fit.gram[...] *= host[1]
    return run_task(task, fit, [summary]).results[0].candidates[0], plaintext.scores(
        task.model.shape, fit, summary[None]
    )


sites = st.tuples(st.sampled_from([10, 11, 40, 400, 2000, 10**6]), st.sampled_from(QUIRKS))


@settings(max_examples=60)
@given(st.integers(0, 63), sites, sites)
@example(0, (10, "plain"), (10, "plain"))
@example(63, (10, "plain"), (10, "plain"))
@example(63, (10**6, "all alike"), (10**6, "all alike"))
@example(63, (10**6, "duplicate"), (10**6, "on the bounds"))
@example(63, (10, "untreated"), (10**6, "constant"))
def test_scores_are_within_1e_4_of_float64(numbers, host, candidate):
    study = make_study(numbers, disclosure=FINE)
    secure, plain = both(study, site(host[0], numbers, host[1], 0), site(candidate[0], numbers, candidate[1], 1))
    assert secure == pytest.approx({"eig_cate": plain["eig_cate"], "eig": plain["eig"]}, abs=1e-4)


@given(st.integers(0, 25), sites, sites)
@example(25, (10, "plain"), (10**6, "plain"))
def test_the_expected_error_is_within_half_a_percent(numbers, host, candidate):
    study = make_study(numbers, disclosure=FINE | {"outputs": ["expected_error"]})
    secure, plain = both(study, site(host[0], numbers, host[1], 0), site(candidate[0], numbers, candidate[1], 1))
    assert secure["expected_error"] == pytest.approx(plain["expected_error"], rel=5e-3)


@pytest.mark.parametrize("treated", [0, 0.5])
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ({"noise_sd": 1, "prior_sd": 100}, 10**4),
        ({"noise_sd": 1, "prior_sd": 100}, 10**6),
        ({}, 10**9),
        ({"kind": "gp"}, 10**6),
    ],
)
def test_the_expected_error_holds_where_only_a_wide_prior_keeps_the_matrix_regular(model, rows, treated):
    covariates = [{"column": "x0", "range": [-1, 1]}, {"column": "x1", "levels": ["a", "b", "c"]}]
    disclosure = FINE | {"outputs": ["expected_error"]}
    study = make_study(covariates=covariates, model=model, disclosure=disclosure, limits={"max_rows": rows})
    host, candidate = make_rows(200, treated=treated), make_rows(2000, seed=1)
    for table in (host, candidate):
        table.covariates[:, 1] = np.arange(len(table)) % 3
    secure, plain = both(study, (host, 1), (candidate, rows // 2000))
    assert secure["expected_error"] == pytest.approx(plain["expected_error"], rel=5e-3)


def test_an_absurd_threshold_is_never_met():
    model = {"kind": "forest", "draws": 64, "trees": 1, "effect_trees": 1, "depth": 1, "bins": 2}
    task = Task(
        make_study(model=model, disclosure={"reveal": "verdict"}, verdict={"min_gain": 1e4}, limits={"max_rows": 20})
    )
    transcript = run_task(task, task.model.fit([make_rows(20)]), [task.model.summarise([make_rows(20, seed=1)])])
    assert transcript.results[0].candidates == [{"worth_it": False}]


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_grid_of_the_expected_error_is_as_fine_in_any_units_and_for_any_fall(unit):
    study = make_study(model={"noise_sd": unit}, disclosure={"outputs": ["expected_error"]})
    secure, plain = both(study, site(20, 2, "plain", 0), site(10**6, 2, "plain", 1))
    assert secure["expected_error"] == pytest.approx(plain["expected_error"], rel=1e-3)


@pytest.mark.parametrize("quirk", ["all alike", "duplicate", "untreated"])
def test_the_widest_prior_that_loads_is_still_within_the_limit(quirk):
    def study(power):
        return make_study(25, disclosure=FINE, model={"noise_sd": 1, "prior_sd": 2 ** (power / 2)})

    with pytest.raises(InputError, match=r"wrong by .* max_rows"):
        study(12)
    secure, plain = both(study(11), site(10, 25, quirk, 0), site(10**6, 25, quirk, 1))
    assert secure == pytest.approx({key: plain[key] for key in secure}, abs=MAX_ERROR)


@given(st.sampled_from([1e-3, 0.05, 1]), st.integers(0, 100))
def test_rounding_is_exact_so_a_repeat_tells_nothing_new(resolution, seed):
    study = make_study(disclosure={"resolution": resolution})
    step = Grid.of(study, Task(study).model.shape).step
    secure, plain = both(study, site(50, 2, "plain", seed), site(80, 2, "plain", seed + 1))
    assert resolution / 2 < step <= resolution
    for output, score in secure.items():
        assert score / step == pytest.approx(round(score / step), abs=1e-5)
        assert abs(score - plain[output]) <= step / 2 + 1e-5


def test_both_outputs_share_their_messages():
    def rounds(outputs):
        task = Task(make_study(25, disclosure={"outputs": outputs}))
        return len(run_task(task, task.model.fit([make_rows(30, 25)]), [np.eye(52)]).received[0])

    assert rounds(["eig_cate", "eig"]) == rounds(["eig"]) <= 95


@pytest.mark.parametrize("reveal", ["scores", "verdict"])
@pytest.mark.parametrize("margin", [-0.002, 0.002])
@pytest.mark.parametrize("key", ["min_gain", "min_error_fall"])
def test_the_verdict_turns_at_its_threshold(reveal, margin, key):
    host, candidate = site(50, 2, "plain", 0), site(80, 2, "plain", 1)
    plain = both(make_study(), host, candidate)[1]
    model = Task(make_study()).model
    fit = model.fit([host[0]])
    fall = 1 - plain["expected_error"] / plaintext.expected_error(model.shape, fit, fit.precision)
    threshold = (plain["eig_cate"] if key == "min_gain" else fall) + margin
    secure = both(make_study(disclosure={"reveal": reveal}, verdict={key: threshold}), host, candidate)[0]
    assert secure["worth_it"] is (margin < 0)
    assert set(secure) == ({"worth_it"} if reveal == "verdict" else {"worth_it", "eig", "eig_cate"})


@pytest.mark.parametrize("output", ["eig_cate", "expected_error"])
def test_a_ranking_opens_the_order_alone_and_twins_tie(output):
    study = make_study(disclosure={"reveal": "ranking", "outputs": [output], "resolution": 0.05})
    task = Task(study, Kind.RANKING, 4)
    summaries = [task.model.summarise([make_rows(count, seed=1)]) for count in (20, 900, 200, 200)]
    outcome = run_task(task, task.model.fit([make_rows(100)]), summaries).results[0]
    assert outcome.candidates == [{"rank": 4}, {"rank": 1}, {"rank": 2}, {"rank": 2}]


@pytest.mark.parametrize("output", ["eig_cate", "eig", "expected_error"])
@pytest.mark.parametrize("times", [0.1, 3, 1000])
def test_copies_of_the_hosts_own_rows_are_worth_their_number(output, times):
    model = Task(make_study()).model
    fit = model.fit([make_rows(200)])
    score = plaintext.scores(model.shape, fit, times * fit.gram)[output]
    assert OwnPatients(model.shape, fit).equivalent(output, score) == pytest.approx(200 * times, rel=1e-3)


def test_no_number_of_untreated_patients_equals_a_trial():
    model = Task(make_study()).model
    own = OwnPatients(model.shape, model.fit([make_rows(200, treated=0)]))
    assert (own.equivalent("eig_cate", math.log(2)), own.equivalent("eig_cate", 0)) == (None, 0)
