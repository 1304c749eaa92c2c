"""Causal multi-task Gaussian process: each arm's outcome mixes two latent processes (Alaa and van der Schaar 2017).

    y = m(x) + (t − c)·τ(x) + noise

`τ` is the effect, and `c` in [0, 1] says how it is split between the arms. Each process has its own length scales.

The exact scores would need the host's rows and length scales at the candidate. So the study fixes a public
dictionary `φ`, from which a candidate builds `G` as for any fixed basis. The host fits the exact process, and
projects its kernels onto that dictionary. All that it learned is then in `Λ`, which never leaves it.

The dictionary is the smoothest products of Chebyshev polynomials. Such a span is the same at every length scale
and wherever in its ranges the data lies, and it takes no random number, so all sites agree on it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, islice, product
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from pydantic import Field

from shared.data.rows import Floats, Rows
from shared.models import features
from shared.models.base import Fit, FixedBasisModel, ModelSettings, Progress, Shape, silent
from shared.models.polynomial import Residual

if TYPE_CHECKING:
    from torch import Tensor

    from shared.study import Study
    from shared.study.columns import Covariate

ARM_ROWS = 512
"""The kernels are fitted to at most this many rows of each arm. The matrices use every row."""

_FLOOR, _CEILING = 2.0**-10, 2.0**12
_INSIDE = 1 - 2.0**-24
"""Keeps a value on its side of a public bound, whatever the rounding."""
_MAX_DEGREE, _MAX_FACTORS, _STEPS = 16, 4, 30

Term = tuple[tuple[int, int], ...]
"""A product of Chebyshev polynomials: each factor's feature and degree."""


class GaussianProcessSettings(ModelSettings):
    terms: Annotated[int, Field(ge=0, le=440)] = 192


def curved_terms(covariates: Sequence["Covariate"]) -> Iterator[Term]:
    """Every term beyond the linear ones, by its degree plus its number of factors. Numbers go before levels."""
    factors, start = [], 0
    for covariate in covariates:
        width, top = features.width(covariate), _MAX_DEGREE if covariate.range else 1
        own = range(start + (width > 1), start + width)  # the first of several levels is 1 less the others
        factors.append((not covariate.range, own, top))
        start += width
    factors.sort(key=lambda factor: factor[0])
    for cost, size in product(range(3, _MAX_DEGREE + 2), range(1, _MAX_FACTORS + 1)):
        for chosen in combinations(factors, size) if cost >= 2 * size else ():
            _, columns, tops = zip(*chosen, strict=True)
            for degrees in product(*(range(1, min(top, cost - 2 * size + 1) + 1) for top in tops)):
                if sum(degrees) + size == cost:
                    yield from (tuple(zip(term, degrees, strict=True)) for term in product(*columns))


class GaussianProcess(FixedBasisModel):
    Settings = GaussianProcessSettings

    def __init__(self, study: "Study") -> None:
        super().__init__(study)
        assert isinstance(study.model, GaussianProcessSettings)
        self.settings = study.model
        linear = [((feature, 1),) for feature in range(sum(map(features.width, study.covariates)))]
        self.terms: list[Term] = [(), *linear, *islice(curved_terms(study.covariates), self.settings.terms)]
        shares = np.array([1 / max(1, sum(degree + 1 for _, degree in term) - 1) ** 2 for term in self.terms])
        # No polynomial exceeds 1, so neither does ‖φ‖. Smooth terms, which need the most
        # variance, get most of that norm: the floor then clips little.
        self._weights = np.sqrt(shares / math.fsum(shares)) * _INSIDE
        self.shape = Shape(2 * len(self.terms), len(self.terms), _FLOOR, _CEILING, 2)

    def describe(self) -> str:
        return f"Causal multi-task Gaussian process, on a public dictionary of {len(self.terms)} functions"

    def scaled(self, covariates: Floats) -> Floats:
        return np.hstack([covariates[:, :0], *features.encode(self.study.covariates, covariates)])

    def basis(self, covariates: Floats) -> Floats:
        scaled = np.clip(self.scaled(covariates).T, -1, 1)
        degree = max((degree for term in self.terms for _, degree in term), default=0)
        polynomials = np.moveaxis(chebvander(scaled, degree), 2, 0)
        phi = np.repeat(self._weights[:, None], len(covariates), axis=1)
        for column, term in zip(phi, self.terms, strict=True):
            for feature, degree in term:
                column *= polynomials[degree, feature]
        return phi.T

    def fit(self, batches: Iterable[Rows], progress: Progress = silent) -> Fit:
        sample, residual, half = _Sample(), Residual(self), self.shape.nuisance
        gram = self.summarise(sample.watch(residual.watch(batches)))
        prior, rows = self.project(Process(self, sample.rows, progress), sample.rows), sample.seen
        noise_sd = self.settings.noise_sd or residual.noise_sd(prior, gram)  # a sample may miss every rare event
        progress(1.0)
        return Fit(prior[None], gram[None], rows, noise_sd, gram[:half, :half] / rows)

    def estimate_effect(self, rows: Rows, covariates: Floats) -> Floats:
        """By the exact process, which suits the few thousand rows of an evaluation."""
        assert rows.outcome is not None
        sample, own = _Sample(), len(rows)
        deque(sample.watch([rows]), 0)
        process = Process(self, sample.rows)
        level, effect = process.kernels(np.vstack([rows.covariates, covariates]))
        loading = rows.treated - process.split
        covariance = level[:own, :own] + effect[:own, :own] * np.outer(loading, loading) + np.eye(own)
        return effect[own:, :own] @ (loading * np.linalg.solve(covariance, rows.outcome - rows.outcome.mean()))

    def project(self, process: "Process", rows: Rows) -> Floats:
        """`σ²Λ`: the law of the least-squares coefficients of the two processes, within the public bounds."""
        points = self._surroundings(rows.covariates)
        phi = self.basis(points)
        moment = phi.T @ phi
        inverse = np.linalg.inv(moment + 1e-6 * np.eye(len(moment)))
        fitter = inverse @ phi.T

        def coefficients(kernel: Floats) -> Floats:
            fitted = fitter @ kernel @ fitter.T
            # What the dictionary misses would still be learned from, so it is spread evenly over the dictionary.
            # Only half: there it carries over from one patient to the next, as the rough part itself does not.
            missed = kernel.trace() - np.sum(fitted * moment)
            return fitted + inverse * missed / len(moment) / 2

        level, effect = map(coefficients, process.kernels(points))
        split = process.split
        covariance = np.block([[level + split**2 * effect, -split * effect], [-split * effect, effect]])
        variances, axes = np.linalg.eigh(covariance)
        prior = axes / np.clip(variances, 1 / _CEILING / _INSIDE, _INSIDE / _FLOOR) @ axes.T
        return (prior + prior.T) / 2

    def _surroundings(self, covariates: Floats) -> Floats:
        """Where other sites' patients may lie: the host's own, with from none to all of their values drawn anew."""
        rng, size = np.random.default_rng(0), 8 * len(self.terms) + 64
        points, strangeness = covariates[rng.integers(len(covariates), size=size)], rng.random(size) ** 2
        for column, covariate in zip(points.T, self.study.covariates, strict=True):
            anew = rng.uniform(*covariate.range, size) if covariate.range else rng.choice(len(covariate.levels), size)
            np.copyto(column, anew, where=rng.random(size) < strangeness)
        return points


class _Sample:
    """Up to `ARM_ROWS` of each arm, kept while the rows stream by. How they are batched makes no difference."""

    rows: Rows

    def __init__(self) -> None:
        self.seen = 0

    def watch(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        rng, keys = np.random.default_rng(0), np.empty(0)
        for batch in batches:
            rows = Rows.concatenate([self.rows, batch]) if self.seen else batch
            keys = np.append(keys, rng.random(len(batch)))
            order = np.argsort(keys)
            kept = np.concatenate([order[rows.treated[order] == arm][:ARM_ROWS] for arm in (0, 1)])
            self.rows, keys, self.seen = rows[kept], keys[kept], self.seen + len(batch)
            yield batch


class Process:
    """The exact process, at the mode of its hyperparameters' posterior."""

    def __init__(self, model: GaussianProcess, rows: Rows, progress: Progress = silent) -> None:
        import torch
        from gpytorch import kernels
        from gpytorch.constraints import Positive
        from scipy.optimize import minimize

        assert rows.outcome is not None
        self._model, scaled = model, model.scaled(rows.covariates)
        numbers = [bool(c.range) for c in model.study.covariates for _ in range(features.width(c))]
        self._centre, self._spread = scaled.mean(axis=0), np.where(numbers, np.hypot(scaled.std(axis=0), 0.25), 1)
        known = model.settings.noise_sd
        self._unit = max(float(rows.outcome.std()), known or 0) or 1.0
        x, treated = self._standard(rows.covariates), torch.tensor(rows.treated)
        y, width = torch.tensor((rows.outcome - rows.outcome.mean()) / self._unit), x.shape[1]

        def logarithmic() -> Positive:
            return Positive(torch.exp, torch.log)

        self._parts = [
            (
                kernels.LinearKernel(variance_constraint=logarithmic()).double(),
                kernels.ScaleKernel(
                    kernels.RBFKernel(ard_num_dims=width, lengthscale_constraint=logarithmic()),
                    outputscale_constraint=logarithmic(),
                ).double(),
            )
            for _ in range(2)
        ]
        log_noise, logit_split = (torch.zeros(1, dtype=torch.float64, requires_grad=True) for _ in range(2))
        # Each has a normal prior, given as a centre and a deviation. They are searched within three deviations, which
        # is what keeps the effect's variance, and with it every score, from collapsing on a small trial.
        priors: list[tuple[Tensor, float, float]] = [
            (logit_split, 0, 1.5),
            (log_noise, 2 * math.log(known / self._unit), 0) if known else (log_noise, -2, 2),
        ]
        for (line, curve), variance in zip(self._parts, (0.5, 0.25), strict=True):
            priors += [
                (line.raw_variance, math.log(variance / width), 1),
                (curve.raw_outputscale, math.log(variance), 1),
                (curve.base_kernel.raw_lengthscale, math.log(1.5 * width**0.5), 1),
            ]
        parameters = [parameter for parameter, _, _ in priors]
        centre, deviation = np.repeat([prior[1:] for prior in priors], [p.numel() for p in parameters], axis=0).T

        def settle(z: Floats) -> None:
            torch.nn.utils.vector_to_parameters(torch.tensor(centre + deviation * z), parameters)

        @torch.enable_grad()
        def loss(z: Floats) -> tuple[float, Floats]:
            settle(z)
            (level, effect), loading = self._kernels(x), treated - logit_split.sigmoid()
            covariance = level + effect * loading.outer(loading) + torch.diag(log_noise.exp().expand(len(y)) + 1e-8)
            factor = torch.linalg.cholesky(covariance.detach())
            inverse = torch.cholesky_inverse(factor)
            alpha = inverse @ y
            # The likelihood's gradient in the covariance is known, and far cheaper than one through the factor.
            gradients = torch.autograd.grad(covariance, parameters, (inverse - alpha.outer(alpha)) / 2)
            value = float(factor.diagonal().log().sum() + alpha @ y / 2) + float(z @ z / 2)
            return value, torch.cat([gradient.ravel() for gradient in gradients]).numpy() * deviation + z

        mode, steps = np.zeros(len(centre)), count(1)
        if np.ptp(rows.outcome):  # equal outcomes would drive the noise to nothing
            mode = minimize(
                loss,
                mode,
                jac=True,
                method="L-BFGS-B",
                bounds=[(-3, 3)] * len(centre),
                callback=lambda _: progress(next(steps) / (_STEPS + 1)),
                options={"maxiter": _STEPS, "maxfun": 2 * _STEPS, "gtol": 0.3},
            ).x
        settle(mode)
        self.noise_sd = known or self._unit * math.exp(log_noise.item() / 2)
        self.split = logit_split.sigmoid().item()

    def kernels(self, covariates: Floats) -> list[Floats]:
        """The prior covariances of `m` and of `τ` among these patients, in units of `σ²`."""
        import torch

        with torch.no_grad():
            kernels = self._kernels(self._standard(covariates))
        return [kernel.numpy() * (self._unit / self.noise_sd) ** 2 for kernel in kernels]

    def _kernels(self, x: "Tensor") -> list["Tensor"]:
        return [1 + line.forward(x, x).to_dense() + curve.forward(x, x) for line, curve in self._parts]

    def _standard(self, covariates: Floats) -> "Tensor":
        import torch

        x = (self._model.scaled(covariates) - self._centre) / self._spread
        return torch.tensor(x if x.size else np.zeros((len(x), 1)))


MODEL = GaussianProcess
