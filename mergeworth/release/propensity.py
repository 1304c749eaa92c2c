"""The propensity mean squared error (Snoke et al. 2018): how well a model tells a copy's rows from the original's.

With `c` the copy's share of the `N` stacked rows, `pMSE = Σ(p̂ − c)²/N`. The ratio divides it by its mean for a copy
drawn from the right model, fitted to the original.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from mergeworth.release.cart import side_by_side
from mergeworth.release.table import Table, quantile_bins
from shared.data.rows import Floats

MAX_FEATURES = 400
MAX_INTERACTIONS = 300
ROWS_PER_INTERACTION = 20
_ROWS_AT_ONCE = 4096


def _result(pmse: float, null: float, **details: int) -> dict[str, float | None]:
    return {"pmse": float(pmse), "null": float(null), "ratio": float(pmse / null) if null else None, **details}


def logistic(original: Table, copy: Table) -> dict[str, float | None]:
    """Main effects, and the pairwise products that are most correlated in the original.

    Main effects alone see only the margins, and would pass a copy whose columns were shuffled.
    """
    features, owners = _features(original, copy)
    rows, share = len(features), len(copy) / len(features)
    labels, terms = np.arange(rows) >= len(original), _terms(features[: len(original)], owners, rows)

    def pieces() -> Iterator[tuple[Floats, np.ndarray]]:
        for start in range(0, rows, _ROWS_AT_ONCE):
            yield features[start : start + _ROWS_AT_ONCE].astype(np.float64), labels[start : start + _ROWS_AT_ONCE]

    # Whitening drops the terms that others determine, so that `k` is the model's rank, and makes the fit quick.
    gram = np.zeros((len(terms[0]),) * 2)
    for x, _ in pieces():
        design = x[:, terms[0]] * x[:, terms[1]]
        gram += design.T @ design / rows
    spread, axes = np.linalg.eigh(gram)
    whiten = axes[:, spread > 1e-9] / np.sqrt(spread[spread > 1e-9])

    def logits(parameters: Floats) -> Iterator[tuple[Floats, np.ndarray, Floats]]:
        """The model is a quadratic form in the features, so the products are never stored."""
        form = np.zeros((len(owners), len(owners)))
        form[terms] = whiten @ parameters
        return ((x, y, np.einsum("ij,ij->i", x @ form, x)) for x, y in pieces())

    def loss(parameters: Floats) -> tuple[float, Floats]:
        total, slope = 0.0, np.zeros((len(owners), len(owners)))
        for x, y, logit in logits(parameters):
            total += np.logaddexp(0, logit).sum() - logit @ y
            slope += x.T @ (x * (expit(logit) - y)[:, None])
        return total / rows, whiten.T @ slope[terms] / rows

    start = np.log(share / (1 - share)) * (whiten.T @ gram[0])
    options = {"maxiter": 40, "gtol": 1e-3 / np.sqrt(rows), "ftol": 0}
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    pmse = sum(((expit(logit) - share) ** 2).sum() for _, _, logit in logits(fitted)) / rows
    return _result(pmse, (len(fitted) - 1) * (1 - share) ** 2 * share / rows, parameters=len(fitted))


def _features(original: Table, copy: Table) -> tuple[np.ndarray, np.ndarray]:
    """1, then standardised numbers and indicators of levels, for the stacked rows; and the variable of each."""
    lookups, owners = [], [-1]
    for k, variable in enumerate(original.variables):
        counts = original.counts(k) + copy.counts(k)
        if variable.numbers is None or variable.is_category:
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts) - 1]
            levels = common[: min(20, max(1, MAX_FEATURES // len(original.variables)))]
            found = [np.arange(variable.size) == level for level in levels]
        else:
            numbers = np.nan_to_num(variable.numbers / np.nanmax(np.abs(variable.numbers)))
            numbers[0] = np.average(numbers[1:], weights=counts[1:])
            found = [numbers, np.arange(variable.size) == 0]
        for values in found:
            centred = values - np.average(values, weights=counts)
            if deviation := np.sqrt(np.average(centred**2, weights=counts)):
                lookups.append((centred / deviation).astype(np.float32))
                owners.append(k)
    features = np.ones((len(original) + len(copy), len(owners)), np.float32, order="F")
    for place, (lookup, k) in enumerate(zip(lookups, owners[1:], strict=True), 1):
        features[:, place] = lookup[np.append(original.codes[:, k], copy.codes[:, k])]
    return features, np.array(owners)


def _terms(features: np.ndarray, owners: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of features whose products enter the model. A pair with the constant is a main effect."""
    first, second = np.triu_indices(len(owners), 1)
    crossed = (first > 0) & (owners[first] != owners[second])
    first, second = first[crossed], second[crossed]
    strength = np.abs(features.T @ features)[first, second]
    best = np.argsort(-strength, kind="stable")[: min(MAX_INTERACTIONS, rows // ROWS_PER_INTERACTION)]
    return np.append(np.zeros(len(owners), int), first[best]), np.append(np.arange(len(owners)), second[best])


def cart(original: Table, copy: Table) -> dict[str, float | None]:
    """The null is the mean over permuted labels, times `1 − c`: a half, for a copy of the original's length.

    A permutation compares two independent samples, where a copy is drawn given the original. The tree is held back
    by the size of its leaves alone: with equal margins no first split gains anything, and pruning would stop there.
    """
    rows = len(original) + len(copy)
    share, labels = len(copy) / rows, (np.arange(rows) >= len(original)).astype(np.float64)
    predictors = np.empty((rows, len(original.variables)), np.float32, order="F")
    for k in range(len(original.variables)):
        codes = np.append(original.codes[:, k], copy.codes[:, k])
        predictors[:, k] = quantile_bins(codes, 32)[codes]
    permutations = int(np.clip(200_000 // rows, 8, 40))

    def pmse(seed: int) -> float:
        tree = DecisionTreeRegressor(min_samples_leaf=max(5, rows // 200), max_depth=12, random_state=0)
        tree.fit(predictors, np.random.default_rng(seed).permutation(labels) if seed else labels)
        return float(np.mean((tree.predict(predictors) - share) ** 2))

    observed, *permuted = side_by_side(pmse, range(1 + permutations))
    return _result(observed, (1 - share) * float(np.mean(permuted)), permutations=permutations)
