"""Bayesian polynomial regression: `y = φ(x)·θ_n + t·φ(x)·θ_c + noise`, with independent normal priors."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from shared.data.rows import Floats, Rows
from shared.models import features
from shared.models.base import Deviation, Fit, FixedBasisModel, ModelSettings, Progress, Shape, silent

if TYPE_CHECKING:
    from shared.study import Study


class PolynomialSettings(ModelSettings):
    degree: Annotated[int, Field(ge=1, le=20)] = 1
    interactions: bool = False
    prior_sd: Deviation | None = None
    effect_prior_sd: Deviation | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.prior_sd or self.effect_prior_sd) and not self.noise_sd:
            raise ValueError("`prior_sd` and `effect_prior_sd` need `noise_sd`.")
        return self

    def ridges(self) -> tuple[float, float]:
        """The diagonal of `σ²Λ`, for the nuisance and for the effect.

        It is never fitted: on small trials the effect's prior collapses to zero, and every score with it.
        """
        noise = self.noise_sd or 1.0
        prior = self.prior_sd or noise
        return (noise / prior) ** 2, (noise / (self.effect_prior_sd or prior)) ** 2


class Polynomial(FixedBasisModel):
    Settings = PolynomialSettings

    def __init__(self, study: "Study") -> None:
        super().__init__(study)
        assert isinstance(study.model, PolynomialSettings)
        self.settings = study.model
        widths = [features.width(covariate) for covariate in study.covariates]
        powers = sum(self.settings.degree - 1 for covariate in study.covariates if covariate.range)
        pairs = [a * b for a, b in combinations(widths, 2)] if self.settings.interactions else []
        half, ridges = 1 + sum(widths) + powers + sum(pairs), self.settings.ridges()
        self.shape = Shape(2 * half, half, min(ridges), max(ridges), 2 * (1 + len(widths) + powers + len(pairs)))

    def describe(self) -> str:
        pairs = ", with pairwise interactions" if self.settings.interactions else ""
        return f"Bayesian polynomial regression of degree {self.settings.degree}{pairs}"

    def basis(self, covariates: Floats) -> Floats:
        blocks = features.encode(self.study.covariates, covariates)
        columns = [np.ones((len(covariates), 1)), *blocks]
        for covariate, block in zip(self.study.covariates, blocks, strict=True):
            if covariate.range:
                columns += [block**power for power in range(2, self.settings.degree + 1)]
        if self.settings.interactions:
            columns += [a[:, [k]] * b for a, b in combinations(blocks, 2) for k in range(a.shape[1])]
        return np.vstack([column.T for column in columns]).T  # stacking rows copies contiguous memory

    def fit(self, batches: Iterable[Rows], progress: Progress = silent) -> Fit:
        half, residual = self.shape.nuisance, Residual(self)
        gram = self.summarise(batches if self.settings.noise_sd else residual.watch(batches))
        prior, rows = np.diag(np.repeat(self.settings.ridges(), half)), round(gram[0, 0])
        noise_sd = self.settings.noise_sd or residual.noise_sd(prior, gram)
        progress(1.0)
        return Fit(prior[None], gram[None], rows, noise_sd, gram[:half, :half] / rows)

    def estimate_effect(self, rows: Rows, covariates: Floats) -> Floats:
        assert rows.outcome is not None
        design, half = self.design(rows), self.shape.nuisance
        precision = design.T @ design + np.diag(np.repeat(self.settings.ridges(), half))
        mean = np.linalg.solve(precision, (rows.outcome - rows.outcome.mean()) @ design)
        return self.basis(covariates) @ mean[half:]


class Residual:
    """The sums from which `σ` follows, gathered while the rows stream by."""

    def __init__(self, model: FixedBasisModel) -> None:
        self.model, self.rows, self.cross, self.squares = model, 0, np.zeros(model.shape.size), 0.0

    def watch(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        origin = None  # sums about the first outcome lose no digits to a large mean
        for rows in self.model.pieces(batches):
            assert rows.outcome is not None
            origin = rows.outcome[0] if origin is None else origin
            outcome = rows.outcome - origin
            self.cross += outcome @ self.model.design(rows)
            self.squares += outcome @ outcome
            self.rows += len(rows)
            yield rows

    def noise_sd(self, prior: Floats, gram: Floats) -> float:
        """The `σ` of greatest marginal likelihood for the centred outcome. The first column of `Φ` is a constant."""
        rows, mean = self.rows, self.cross[0] / gram[0, 0]
        cross, squares = self.cross - mean * gram[0], self.squares - gram[0, 0] * mean**2
        return math.sqrt(max(squares - cross @ np.linalg.solve(prior + gram, cross), 0) / max(rows - 1, 1))


MODEL = Polynomial
