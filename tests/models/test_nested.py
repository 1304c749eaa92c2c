"""Nested Monte Carlo against the closed forms."""

import numpy as np
import pytest
from support import make_rows, make_study
from threadpoolctl import threadpool_limits

from mergeworth.evaluation.nested import nested_monte_carlo
from mergeworth.evaluation.sites import clear_scores
from shared.models import model_of

HOST = make_rows(40, 1)
CANDIDATES = [make_rows(count, 1, seed=count, treated=share) for count, share in ((5, 0.5), (20, 0), (40, 0.5))]


def compare(model, host, candidates, *samples):
    with threadpool_limits(1):
        return nested_monte_carlo(model, host, candidates, *samples), clear_scores(model, model.fit([host]), candidates)


@pytest.mark.parametrize("kind", ["polynomial", "gp"])
def test_it_agrees_with_the_closed_form_within_its_sampling_error(kind):
    nested, closed = compare(model_of(make_study(1, model={"kind": kind})), HOST, CANDIDATES, 1500, 1500, 100)
    for output, (value, error) in nested.items():
        assert (np.abs(value - closed[output]) < 3.5 * error).all()
        assert (error < 0.05).all()
    assert closed["eig"][-1] - closed["eig_cate"][-1] > 10 * nested["eig"].standard_error[-1]


def test_a_forest_without_splits_agrees_too():
    """With no covariate the trees cannot vary, so the chain's answer is the closed form's."""
    study = make_study(0, model={"kind": "forest", "trees": 1, "effect_trees": 1}, limits={"max_rows": 100})
    nested, closed = compare(model_of(study), make_rows(20, 0), [make_rows(60, 0, seed=1)], 300, 300, 30)
    for output, (value, error) in nested.items():
        assert np.abs(value - closed[output]) < 3.5 * error < closed[output] / 3


def test_it_is_seeded_and_reports_progress():
    model, done = model_of(make_study(1, model={"kind": "forest"}, limits={"max_rows": 100})), []
    once, again, other = (nested_monte_carlo(model, HOST, CANDIDATES, 4, 5, 2, seed, done.append) for seed in (1, 1, 2))
    assert (once["eig_cate"].value == again["eig_cate"].value).all()
    assert (once["eig_cate"].value != other["eig_cate"].value).all()
    assert done[:4] == [0.25, 0.5, 0.75, 1.0]
