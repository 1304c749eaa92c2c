"""Nested Monte Carlo estimates of the expected information gain, in the clear: the check on the closed forms.

Draw parameters `θ` from the host's posterior, and a candidate's outcomes `y` given them. Then

    eig      = E[ln p(y | θ)   − ln p(y)]
    eig_cate = E[ln p(y | θ_c) − ln p(y)]

where `p(y)` is a mean of likelihoods over other draws, and `p(y | θ_c)` one over draws that share the effect's
parameters. No determinant is taken. Each inner mean is biased until its draws outnumber `exp(eig)`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logsumexp

from shared.data.rows import Floats, Rows
from shared.models.base import FixedBasisModel, Model, Progress, silent
from shared.models.forest import Chain, Forest


class Posterior(Protocol):
    """The host's posterior, seen as the mean outcome of some rows. It is all that the estimator asks of a model."""

    noise_sd: float

    def draw(self, count: int) -> Floats:
        """The rows' means under each of `count` draws."""

    def redraw_nuisance(self, count: int) -> Floats:
        """The same, with the effect's parameters held at those of the last draw."""


class Estimate(NamedTuple):
    """For each candidate, in nats. The error is that of the outer mean, and leaves out the inner means' bias."""

    value: Floats
    standard_error: Floats


def nested_monte_carlo(
    model: Model,
    host: Rows,
    candidates: Sequence[Rows],
    outer: int,
    inner: int,
    conditional: int,
    seed: int = 0,
    progress: Progress = silent,
) -> dict[str, Estimate]:
    """`inner` draws estimate `p(y)`, and `conditional` fresh ones each `p(y | θ_c)`. Candidates share all draws."""
    rng, rows = np.random.default_rng(seed), Rows.concatenate(candidates)
    posterior = _posterior(model, host, rows, rng)
    edges = np.cumsum([0, *map(len, candidates[:-1])])

    def log_likelihood(outcome: Floats, means: Floats) -> Floats:
        """Of each candidate's outcomes, averaged over the draws, and less a constant that cancels."""
        squares = np.add.reduceat((outcome - means) ** 2, edges, axis=1)
        return logsumexp(-squares / (2 * posterior.noise_sd**2), axis=0) - np.log(len(means))

    others, terms = posterior.draw(inner), np.empty((2, outer, len(candidates)))
    for k in range(outer):
        mean = posterior.draw(1)
        outcome = rng.normal(mean, posterior.noise_sd)
        given = log_likelihood(outcome, mean), log_likelihood(outcome, posterior.redraw_nuisance(conditional))
        terms[:, k] = given - log_likelihood(outcome, others)
        progress((k + 1) / outer)
    return {
        output: Estimate(found.mean(axis=0), found.std(axis=0, ddof=1) / outer**0.5)
        for output, found in zip(("eig", "eig_cate"), terms, strict=True)
    }


def _posterior(model: Model, host: Rows, rows: Rows, rng: np.random.Generator) -> Posterior:
    if isinstance(model, Forest):
        return _ForestPosterior(model, host, rows, rng)
    assert isinstance(model, FixedBasisModel), "a model with a fitted basis needs a Posterior of its own"
    return _GaussianPosterior(model, host, rows, rng)


class _GaussianPosterior:
    """Centred on zero, since a shift of every draw changes no likelihood ratio."""

    def __init__(self, model: FixedBasisModel, host: Rows, rows: Rows, rng: np.random.Generator) -> None:
        fit = model.fit([host])
        self.noise_sd, self._rng, self._nuisance = fit.noise_sd, rng, model.shape.nuisance
        # With A = LLᵀ, θ = σL⁻ᵀz. L⁻ᵀ is upper triangular, so the effect depends on the last entries of z alone.
        self._loadings = fit.noise_sd * np.linalg.solve(np.linalg.cholesky(fit.precision[0]), model.design(rows).T)
        self._last = np.zeros(model.shape.size)

    def draw(self, count: int) -> Floats:
        normals = self._rng.normal(size=(count, len(self._last)))
        self._last = normals[-1]
        return normals @ self._loadings

    def redraw_nuisance(self, count: int) -> Floats:
        held = self._last[self._nuisance :] @ self._loadings[self._nuisance :]
        return self._rng.normal(size=(count, self._nuisance)) @ self._loadings[: self._nuisance] + held


class _ForestPosterior:
    """The chain itself, so the trees vary as well as their leaves."""

    _THINNING = 2

    def __init__(self, model: Forest, host: Rows, rows: Rows, rng: np.random.Generator) -> None:
        self.noise_sd, self._rows = model.fit([host]).noise_sd, rows
        self._chain = Chain(model, host, self.noise_sd, seed=int(rng.integers(1 << 31)))

    def draw(self, count: int) -> Floats:
        return self._chain.outcomes(self._rows, count, self._THINNING)

    def redraw_nuisance(self, count: int) -> Floats:
        return self._chain.outcomes(self._rows, count, self._THINNING, hold_effect=True)
