"""The samplers take no seed, so each statistical check here fails by chance less than once in a million runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import make_rows, make_study

from mergeworth.release import noised_statistics, noised_table
from mergeworth.release.noised_statistics import Statistics
from mergeworth.release.noised_table import noised_rows
from shared.data.rows import Rows
from shared.protocols.noise import laplace

COVARIATES = [
    {"column": "a", "range": [0, 10]},
    {"column": "b", "levels": ["no", "yes"]},
    {"column": "c", "levels": ["p", "q", "r"]},
]
MIXED = Statistics(make_study(covariates=COVARIATES, model={"degree": 2, "interactions": True}))
patients = st.tuples(st.floats(0, 10), st.integers(0, 1), st.integers(0, 2), st.integers(0, 1))


def as_rows(records):
    table = np.array(records, float).reshape(-1, 4)
    return Rows(table[:, :3], table[:, 3])


@given(st.lists(patients, max_size=5), patients, st.none() | patients)
def test_no_neighbour_exceeds_the_sensitivity(common, one, other):
    change = MIXED.exact([as_rows([*common, one])]) - MIXED.exact([as_rows(common + [other] * bool(other))])
    assert all(np.abs(change[:, MIXED.group == k]).sum() <= MIXED.sensitivities()[k] for k in range(3))


def test_the_sensitivity_is_reached_and_holds_even_beyond_the_ranges():
    for a in (10, 1e4):
        change = MIXED.exact([as_rows([a, 1, 2, 0])]) - MIXED.exact([as_rows([a, 1, 2, 1])])
        used = [np.abs(change[:, MIXED.group == k]).sum() / MIXED.sensitivities()[k] for k in range(3)]
        assert 0.999 < max(used) <= 1


def test_repeated_and_empty_entries_cost_nothing():
    # Of 21 entries: the count; a, b and 3 levels; then a², ab, and the 3 levels times each of a and b.
    statistics = Statistics(make_study(covariates=COVARIATES))
    assert np.bincount(statistics.group[statistics.group >= 0]).tolist() == [1, 5, 8]
    assert statistics.bounds.tolist() == [1, 3, 4]


def test_the_statistics_are_g_with_noise_of_the_stated_scale():
    rng = np.random.default_rng(0)
    rows = as_rows(np.column_stack([rng.uniform(0, 10, 500), rng.integers([2, 3, 2], size=(500, 3))]))
    exact = MIXED.exact([rows])
    assert MIXED.noised(exact, 1e9).gram == approx(MIXED.model.summarise([rows]), abs=0.2)
    draws = [MIXED.noised(exact, 1) for _ in range(40)]
    scales = draws[0].scales
    errors = np.array([draw.moments for draw in draws]) - MIXED.noised(exact, 1e9).moments
    assert np.abs(errors[..., scales > 0] / scales[scales > 0]).mean() == approx(1, abs=0.15)
    assert np.linalg.eigvalsh(draws[0].gram).min() > -1e-6


def proven_loss(event, first, second, draws):
    """A lower bound on the privacy loss, by exact binomial limits on the event's two probabilities."""
    often, seldom = (sum(bool(event(table)) for _ in range(draws)) for table in (first, second))
    return np.log(stats.beta.ppf(1e-7, often, draws - often + 1) / stats.beta.isf(1e-7, seldom + 1, draws - seldom))


@pytest.mark.parametrize("noise", [1, 1 / 4])
def test_statistics_keep_their_bound_and_a_quarter_of_the_noise_does_not(monkeypatch, noise):
    monkeypatch.setattr(noised_statistics, "laplace", lambda scale: laplace(scale * noise))
    statistics = Statistics(make_study(0))
    neighbours = [statistics.exact([Rows(np.empty((1, 0)), np.array([arm]))]) for arm in (1, 0)]

    def looks_treated(exact):
        control, treated = statistics.noised(exact, 1).moments.ravel()
        return treated > 0.8 and control < 0.2

    assert (proven_loss(looks_treated, *neighbours, 1000) <= 1) == (noise == 1)


@pytest.mark.parametrize("noise", [1, 1 / 4])
def test_a_table_keeps_its_bound_and_a_quarter_of_the_noise_does_not(monkeypatch, noise):
    monkeypatch.setattr(noised_table, "laplace", lambda scale: laplace(scale * noise))
    study, neighbours = make_study(0), [Rows(np.empty((40, 0)), 1.0 * (np.arange(40) < k)) for k in (21, 20)]

    def looks_more_treated(rows):
        treated = noised_rows(study, rows, 1).treated
        return 2 * treated.sum() - len(treated) > 1

    assert (proven_loss(looks_more_treated, *neighbours, 1000) <= 1) == (noise == 1)


def test_a_tables_histograms_spend_epsilon_and_no_more(monkeypatch):
    scales = []
    monkeypatch.setattr(noised_table, "laplace", lambda scale: scales.append(scale) or laplace(scale))
    noised_rows(make_study(3, outcome={"column": "y", "range": [-20, 20]}), make_rows(100, 3), 0.7)
    assert 1 / scales[0] + sum(2 / scale for scale in scales[1:]) == approx(0.7)


def test_a_tables_length_is_noised():
    assert len({len(noised_rows(make_study(), make_rows(200), 1)) for _ in range(12)}) > 3


def test_a_large_table_keeps_its_effect_and_its_relations():
    rows = make_rows(20_000)
    copy = noised_rows(make_study(outcome={"column": "y", "range": [-9, 9]}), rows, 10)
    effects = [r.outcome[r.treated == 1].mean() - r.outcome[r.treated == 0].mean() for r in (rows, copy)]
    assert effects[1] == approx(effects[0], abs=0.05)
    assert np.corrcoef(copy.covariates[:, 0], copy.outcome)[0, 1] == approx(
        np.corrcoef(rows.covariates[:, 0], rows.outcome)[0, 1], abs=0.12
    )
    assert np.abs(copy.covariates).max() <= 1
    assert noised_rows(make_study(), rows, 10).outcome is None  # no public range bounds it
