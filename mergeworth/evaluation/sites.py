"""Hospitals as biased samples of one population, each with its own logistic selection."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mergeworth.evaluation.populations import Population
from shared.data.rows import Floats, Rows
from shared.models.base import Fit, Model
from shared.protocols import plaintext

HOST_ROWS = 200
CANDIDATE_ROWS = (150, 250)
MAX_ROWS = HOST_ROWS + CANDIDATE_ROWS[1]
TEST_ROWS = 500
HELD_OUT = 0.25
SELECTION_SD = 2.0
"""The spread that each of the selection's three terms gives its log-odds."""

Patients = NDArray[np.int64]
"""Indices into a population."""


@dataclass(frozen=True, repr=False)
class Sites:
    """Who is at each site. `test` is drawn as the host is, from patients that no site has."""

    population: Population
    host: Patients
    candidates: list[Patients]
    test: Patients

    def observe(self, rng: np.random.Generator) -> tuple[Rows, list[Rows]]:
        """The host's rows and each candidate's, under a fresh draw of the outcomes' noise."""
        host, *candidates = (observe(self.population, site, rng) for site in (self.host, *self.candidates))
        return host, candidates

    def errors(self, model: Model, host: Rows, candidates: list[Rows]) -> Floats:
        """The PEHE, which is the effect's mean squared error on `test`, of the model refitted on each merge."""
        covariates, effect = self.population.covariates[self.test], self.population.effect[self.test]
        estimates = [model.estimate_effect(Rows.concatenate([host, rows]), covariates) for rows in candidates]
        return np.mean((np.array(estimates) - effect) ** 2, axis=1)


def observe(population: Population, patients: Patients, rng: np.random.Generator) -> Rows:
    treated = population.treated[patients]
    mean = population.untreated_mean[patients] + treated * population.effect[patients]
    return Rows(population.covariates[patients], treated, rng.normal(mean, population.noise_sd))


def selection(population: Population, rng: np.random.Generator) -> Floats:
    """Each patient's chance to be at a new site: logistic in the covariates, the treatment and their product."""
    covariates, arm = population.covariates, 2 * population.treated - 1
    spread = covariates.std(axis=0) * covariates.shape[1] ** 0.5
    standard = (covariates - covariates.mean(axis=0)) / np.where(spread > 0, spread, 1)
    main, crossed = rng.normal(size=(2, covariates.shape[1])) @ standard.T
    return expit(SELECTION_SD * (main + arm * (rng.normal() + crossed)))


def sample(weights: Floats, rows: int, rng: np.random.Generator) -> Patients:
    """With replacement, since a benchmark of 747 patients cannot fill eleven sites."""
    return rng.choice(len(weights), rows, p=weights / weights.sum())


def draw_sites(population: Population, rng: np.random.Generator, candidates: int = 10) -> Sites:
    held_out, at_host = rng.random(len(population.treated)) < HELD_OUT, selection(population, rng)
    sizes = rng.integers(*CANDIDATE_ROWS, size=candidates, endpoint=True)
    return Sites(
        population,
        sample(at_host * ~held_out, HOST_ROWS, rng),
        [sample(selection(population, rng) * ~held_out, size, rng) for size in sizes],
        sample(at_host * held_out, TEST_ROWS, rng),
    )


def clear_scores(model: Model, fit: Fit, candidates: list[Rows]) -> dict[str, Floats]:
    """Each output for each candidate, computed in the clear."""
    found = [plaintext.scores(model.shape, fit, model.gram(fit, model.summarise([rows]))) for rows in candidates]
    return {output: np.array([scores[output] for scores in found]) for output in found[0]}
