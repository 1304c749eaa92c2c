"""Each measure against a value worked out by hand, or by another route."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn.linear_model import LogisticRegression

from mergeworth.release import effect, propensity, utility
from mergeworth.release.effect import Effect
from mergeworth.release.table import encode


def pair(original, copy):
    return encode([("original", pl.DataFrame(original)), ("copy", pl.DataFrame(copy))])


def test_errors_of_counts_by_hand():
    # The copy is twice as long. Scaled, its counts are 4, 4, 1, 1 against 5, 4, 1, 0.
    counts = utility.summaries(*pair({"g": list("aaaaabbbbc")}, {"g": list("aaaabbbbcd" * 2)}), 25)["counts"]
    assert counts == approx(
        {
            "statistics": 4,
            "bias": 0,
            "mae": 0.5,
            "rmse": 0.5**0.5,
            "mape": 20 / 3,
            "cv": 100 * 0.5**0.5 / 2.5,
            "past_threshold": 1,
            "total_absolute_error_of_shares": 0.2,
        }
    )


def test_errors_of_means_by_hand():
    means = utility.summaries(*pair({"a": [1, 3, None], "b": [-9, -11, -10]}, {"a": [2, 4], "b": [-13, -13]}), 40)
    expected = {"bias": -1, "mae": 2, "rmse": 5**0.5, "mape": 40, "cv": 100 * 5**0.5 / 6, "past_threshold": 1}
    assert means["means"] == approx(expected | {"statistics": 2})
    assert means["correlations"] is None  # the copy's `b` is constant


def test_correlations_use_the_rows_that_have_both_numbers():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(200, 2)) @ [[1, slope], [0, 1]] + 1e6 for slope in (1, 0.2)]
    for table in tables:
        table[rng.random(table.shape) < 0.2] = np.nan
    ours, theirs = (np.corrcoef(table[~np.isnan(table).any(1)].T)[0, 1] for table in tables)
    found = utility.summaries(*pair(*(pl.DataFrame(table).fill_nan(None) for table in tables)), 5)
    assert found["correlations"]["bias"] == approx(theirs - ours)


def test_margins_by_hand():
    original, copy = pair({"g": [*"a" * 30, *"b" * 10], "x": range(40)}, {"g": [*"ab" * 20], "x": range(10, 50)})
    chi_square = 2 * (25 / 25 + 25 / 15)
    expected = {"statistic": chi_square, "df": 1, "p": stats.chi2.sf(chi_square, 1)}
    assert utility.margin(original, copy, 0)["chi_square"] == approx(expected)
    ks = {"statistic": 0.25, "p": stats.ks_2samp(range(40), range(10, 50)).pvalue}
    assert utility.margin(original, copy, 1)["ks"] == approx(ks)


def test_unseen_levels_and_missing_values_are_counted():
    original, copy = pair({"g": ["a", "b"], "x": [1.5, 2.5]}, {"g": ["A", "z", None, None], "x": [None] * 4})
    text, number = utility.assess(original, copy)["margins"]
    assert (text["unseen_levels"], text["missing"]) == (1, {"original": 0, "copy": 0.5})
    assert (number["ks"], number["missing"]["copy"]) == (None, 1)


def test_the_effect_matches_the_sandwich_formula():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(80, 2)), rng.integers(2, size=80)
    y, design = x[:, 0] + 2 * t + (1 + 3 * t) * rng.normal(size=80), np.column_stack([t, np.ones(80), x])
    solve = np.linalg.pinv(design)
    error = np.sqrt((solve[0] ** 2) @ (y - design @ solve @ y) ** 2 * 80 / 76)
    found = effect.regress(t, y, [x, x[:, :1]])  # a repeated covariate changes nothing
    assert (found.estimate, found.high - found.estimate) == approx((solve[0] @ y, stats.t.ppf(0.975, 76) * error))
    assert effect.regress(np.ones(80), y, [x]) is None


@pytest.mark.parametrize(("low", "high", "overlap"), [(0, 4, 1), (3, 5, (1 / 4 + 1 / 2) / 2), (6, 10, -0.5)])
def test_interval_overlap_by_hand(low, high, overlap):
    assert effect.overlap(Effect(2, 0, 4), Effect(0, low, high)) == approx(overlap)


def test_usual_names_give_the_difference_of_means():
    arms = ["no", "no", "yes", "yes", None]
    found = effect.compare_means(
        *pair({"T": arms, "y": [1, 3, 5, 9, 0]}, {"t": arms, "Y": [1, 3, 0, 2, 0]}), None, None
    )
    assert (found["original"]["estimate"], found["copy"]["estimate"]) == approx((5, -1))


def test_pmse_of_one_category_by_hand():
    # Both models are saturated, so p̂ is the copy's share of each level: 20/50 and 60/70, where c = 2/3.
    original, copy = pair({"g": [*"a" * 30, *"b" * 10]}, {"g": [*"a" * 20, *"b" * 60]})
    pmse, found = (50 * (2 / 5 - 2 / 3) ** 2 + 70 * (6 / 7 - 2 / 3) ** 2) / 120, propensity.logistic(original, copy)
    assert (found["pmse"], found["null"]) == approx((pmse, (1 / 3) ** 2 * (2 / 3) / 120), rel=1e-3)
    assert propensity.cart(original, copy)["pmse"] == approx(pmse)


def test_logistic_pmse_matches_scikit_learn():
    rng = np.random.default_rng(0)
    original, copy = rng.normal(size=(300, 2)), rng.normal(0.2, size=(300, 2)) @ [[1, 0.4], [0, 1]]
    x = np.vstack([original, copy])
    design = np.column_stack([x, x.prod(1)])
    chances = LogisticRegression(C=np.inf, tol=1e-9).fit(design, np.arange(600) >= 300).predict_proba(design)[:, 1]
    found = propensity.logistic(*pair(original, copy))
    assert (found["pmse"], found["parameters"]) == approx((np.mean((chances - 0.5) ** 2), 4), rel=1e-3)


def normal_table(rng):
    return rng.normal(size=(400, 4)) + 1.5 * rng.normal(size=(400, 1))


def test_the_logistic_ratio_averages_one_for_the_right_model():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(60):
        original = normal_table(rng)
        copy = rng.multivariate_normal(original.mean(0), np.cov(original.T), 400)
        ratios.append(propensity.logistic(*pair(original, copy))["ratio"])
    assert np.mean(ratios) == approx(1, abs=0.15)


def test_the_cart_ratio_averages_one_for_the_right_model():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(12):
        original = np.digitize(normal_table(rng), [-1, 1])
        copy = rng.choice(original, 400)  # the saturated multinomial, fitted
        ratios.append(propensity.cart(*pair(original, copy))["ratio"])
    assert np.mean(ratios) == approx(1, abs=0.2)


def test_shuffled_columns_keep_every_margin_and_fail_the_whole():
    rng = np.random.default_rng(0)
    original = np.vstack([normal_table(rng) for _ in range(5)])
    found = utility.assess(*pair(original, rng.permuted(original, axis=0)))
    assert {margin["ks"]["statistic"] for margin in found["margins"]} == {0}
    assert found["pmse"]["logistic"]["ratio"] > 50
    assert found["pmse"]["cart"]["ratio"] > 4


def test_noise_on_a_small_count_is_compared_as_numbers_and_not_as_unseen_levels():
    births = np.arange(100) % 5
    noised, _ = pair({"births": births}, {"births": births + np.linspace(0, 0.1, 100)})
    shifted, _ = pair({"births": births}, {"births": births + 1})
    assert (noised.variables[0].is_category, shifted.variables[0].is_category) == (False, True)
