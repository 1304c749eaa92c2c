"""How well a copy stands in for its original."""

import warnings
from typing import Any

import numpy as np
from scipy import stats

from mergeworth.release import propensity
from mergeworth.release.table import Table, quantile_bins
from shared.data.rows import Floats
from shared.models.base import Progress, silent

_ROWS_AT_ONCE = 1 << 14


def assess(original: Table, copy: Table, threshold: float = 5.0, progress: Progress = silent) -> dict[str, Any]:
    """Everything but the treatment's effect, which needs to know the columns' roles."""
    report = {
        "rows": {"original": len(original), "copy": len(copy)},
        "summaries": summaries(original, copy, threshold),
        "margins": [margin(original, copy, k) for k in range(len(original.variables))],
    }
    progress(0.1)
    logistic = propensity.logistic(original, copy)
    progress(0.4)
    return report | {"pmse": {"logistic": logistic, "cart": propensity.cart(original, copy)}}


def errors(original: Floats, copy: Floats, threshold: float) -> dict[str, Any] | None:
    """The errors of like statistics, over those that both tables define. None if there is none.

    A percent error needs an original other than zero. Where the original is zero, any change is past the threshold.
    """
    defined = ~np.isnan(original + copy)
    if not defined.any():
        return None
    error, size = (copy - original)[defined], np.abs(original[defined])
    rmse = np.sqrt(np.mean(error**2))
    return {
        "statistics": len(error),
        "bias": float(error.mean()),
        "mae": float(np.abs(error).mean()),
        "rmse": float(rmse),
        "mape": float(100 * np.mean(np.abs(error[size > 0]) / size[size > 0])) if size.any() else None,
        "cv": float(100 * rmse / size.mean()) if size.any() else None,
        "past_threshold": int((100 * np.abs(error) > threshold * size).sum()),
    }


def summaries(original: Table, copy: Table, threshold: float) -> dict[str, Any]:
    """A copy's counts are scaled to the original's rows. Missing counts as a level."""
    tables = [np.array([original.counts(k), copy.counts(k)]) for k, v in enumerate(original.variables) if v.is_category]
    counts = None
    if tables:
        cells = np.hstack(tables)
        ours, theirs = cells[:, cells.any(0)] * [[1], [len(original) / len(copy)]]
        shares = float(np.abs(theirs - ours).sum() / len(original) / len(tables))
        counts = (errors(ours, theirs, threshold) or {}) | {"total_absolute_error_of_shares": shares}
    means, correlations = zip(_moments(original), _moments(copy), strict=True)
    return {
        "threshold_percent": threshold,
        "counts": counts,
        "means": errors(means[0], means[1], threshold),
        "correlations": errors(correlations[0], correlations[1], threshold),
    }


def _moments(table: Table) -> tuple[Floats, Floats]:
    """The mean of each numeric variable, and each pair's correlation over the rows that have both. NaN if undefined."""
    numeric = {k: variable.numbers for k, variable in enumerate(table.variables) if variable.numbers is not None}
    if not numeric:
        return np.empty(0), np.empty(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.array([v[1:] @ table.counts(k)[1:] / table.counts(k)[1:].sum() for k, v in numeric.items()])
        pairs, sums, squares, products = np.zeros((4, len(numeric), len(numeric)))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            codes = table.codes[start : start + _ROWS_AT_ONCE]
            values = np.column_stack([numbers[codes[:, k]] for k, numbers in numeric.items()]) - means
            known, values = np.isfinite(values).astype(np.float64), np.nan_to_num(values)
            pairs += known.T @ known
            sums += values.T @ known
            squares += (values**2).T @ known
            products += values.T @ values
        variation = squares - sums**2 / pairs
        deviation = np.sqrt(np.where(variation > 1e-12 * squares, variation, np.nan))
        correlations = (products - sums * sums.T / pairs) / deviation / deviation.T
    return means, correlations[np.triu_indices(len(numeric), 1)]


def margin(original: Table, copy: Table, column: int) -> dict[str, Any]:
    """Two-sample tests of one variable: chi-square on its levels or pooled deciles, and Kolmogorov–Smirnov."""
    variable, codes = original.variables[column], (original.codes[:, column], copy.codes[:, column])
    bins = np.arange(variable.size) if variable.is_category else quantile_bins(np.concatenate(codes), 10)
    cells = np.array([np.bincount(bins[part], minlength=bins.max() + 1) for part in codes])
    test, ks = stats.chi2_contingency(cells[:, cells.any(0)], correction=False), None
    if variable.numbers is not None and all(part.any() for part in codes):
        with warnings.catch_warnings(action="ignore"):  # SciPy says so when it turns to the asymptotic p
            found = stats.ks_2samp(*(part[part > 0] for part in codes))  # codes are ranks: all that the test reads
        ks = {"statistic": float(found.statistic), "p": float(found.pvalue)}
    return {
        "variable": variable.name,
        "chi_square": {"statistic": float(test.statistic), "df": int(test.dof), "p": float(test.pvalue)},
        "ks": ks,
        "unseen_levels": int(((cells[0] == 0) & (cells[1] > 0))[1:].sum()) if variable.is_category else None,
        "missing": {"original": float((codes[0] == 0).mean()), "copy": float((codes[1] == 0).mean())},
    }
