"""The polynomial model: its basis, its public bounds, its estimate of the noise, and its expected error."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from support import make_rows, make_study

from shared.data.rows import Rows
from shared.errors import InputError
from shared.models import model_of
from shared.protocols import plaintext

MIXED = [
    {"column": "age", "range": [20, 60]},
    {"column": "sex", "levels": ["f", "m"]},
    {"column": "ward", "levels": ["a", "b", "c"]},
]


def test_basis_of_one_patient_worked_by_hand():
    model = model_of(make_study(covariates=MIXED, model={"degree": 2, "interactions": True}))
    main, square = [1, 0.5, -1, 0, 0, 1], [0.25]
    pairs = [-0.5, 0, 0, 0.5, 0, 0, -1]  # age·sex, age·ward, sex·ward
    assert model.basis(np.array([[50.0, 0, 2]])).tolist() == [main + square + pairs]


@given(st.integers(1, 4), st.booleans(), st.lists(st.sampled_from(MIXED), max_size=4))
def test_shape_fits_the_basis_and_bounds_every_corner(degree, interactions, kinds):
    covariates = [kind | {"column": f"x{k}"} for k, kind in enumerate(kinds)]
    model = model_of(make_study(covariates=covariates, model={"degree": degree, "interactions": interactions}))
    corners = np.array(list(product(*(kind.get("range") or range(len(kind["levels"])) for kind in kinds))), float)
    design = model.design(Rows(corners, np.ones(len(corners))))
    assert design.shape[1] == model.shape.size == 2 * model.shape.nuisance
    assert (design**2).sum(axis=1).max() == model.shape.row_norm


def test_only_interactions_recover_an_effect_that_is_a_product():
    rows, points = make_rows(2000), make_rows(100, seed=1).covariates
    rows = replace(rows, outcome=3 * rows.treated * rows.covariates.prod(axis=1))
    plain, crossed = (
        np.abs(model_of(make_study(model={"interactions": on})).estimate_effect(rows, points) - 3 * points.prod(axis=1))
        for on in (False, True)
    )
    assert crossed.max() < 0.1 < 1 < plain.max()


def test_fitted_noise_maximises_the_marginal_likelihood():
    model, rows = model_of(make_study(model={"degree": 2})), make_rows(60)
    design, centred = model.design(rows), rows.outcome - rows.outcome.mean()
    covariance = design @ design.T + np.eye(60)
    best = minimize_scalar(lambda sd: -multivariate_normal(cov=sd**2 * covariance).logpdf(centred), bounds=(0.1, 10)).x
    assert model.fit([rows]).noise_sd == pytest.approx(best * (60 / 59) ** 0.5, rel=1e-4)  # centring spends one row


@given(st.floats(1e-6, 1e6), st.floats(-1e8, 1e8), st.integers(1, 199))
def test_fitted_noise_follows_the_unit_and_ignores_origin_and_batching(unit, origin, cut):
    model, rows = model_of(make_study()), make_rows(200)
    moved = replace(rows, outcome=(rows.outcome + origin) * unit)
    fit, other = model.fit([rows]), model.fit([moved[:cut], moved[cut:]])
    assert other.noise_sd == pytest.approx(fit.noise_sd * unit, rel=1e-6)
    np.testing.assert_allclose(other.precision, fit.precision, atol=1e-9)


def test_stated_deviations_set_the_prior_and_are_not_refitted():
    fit = model_of(make_study(1, model={"noise_sd": 4, "prior_sd": 2, "effect_prior_sd": 8})).fit([make_rows(50, 1)])
    assert fit.noise_sd == 4
    np.testing.assert_array_equal(fit.prior[0], np.diag([4, 4, 0.25, 0.25]))
    with pytest.raises(InputError, match="need `noise_sd`"):
        make_study(model={"prior_sd": 2})


@pytest.mark.parametrize("settings", [{}, {"noise_sd": 3, "prior_sd": 2, "effect_prior_sd": 1, "interactions": True}])
def test_realised_error_averages_to_the_expected_error(settings):
    """Each draw takes parameters from the prior and outcomes from them, and fits again from nothing."""
    model, rng = model_of(make_study(model=settings)), np.random.default_rng(0)
    host, candidate = make_rows(60, treated=0.1), make_rows(80, seed=1, treated=0.7)
    merged, half = Rows.concatenate([host, candidate]), model.shape.nuisance
    deviations = np.repeat([settings.get("prior_sd", 3), settings.get("effect_prior_sd", 3)], half)
    expected, realised = [], []
    for _ in range(3000):
        theta = rng.normal(0, deviations)
        rows = replace(merged, outcome=rng.normal(model.design(merged) @ theta, 3))
        scores = plaintext.scores(model.shape, model.fit([rows[: len(host)]]), model.summarise([candidate])[None])
        errors = model.estimate_effect(rows, host.covariates) - model.basis(host.covariates) @ theta[half:]
        expected.append(scores["expected_error"] ** 2)
        realised.append(np.mean(errors**2))
    assert np.mean(realised) ** 0.5 == pytest.approx(np.mean(expected) ** 0.5, rel=0.03)
