"""A differentially private copy of a site's sufficient statistics.

Two tables are neighbours if a row is added, removed or replaced, as for private scores. `G` is made of two sums of
`φφᵀ`, one for each arm, and a row enters only one. Entries that repeat another or are always zero are not released.
The rest form three groups, each with its share of `ε`: the count, the sums of features, and the sums of products.

Claim. If no row adds more than `B` to a group in L1 norm, neighbours differ by at most `2B`, so discrete Laplace
noise of scale `2B/ε` makes the group `ε`-differentially private; the groups compose. `B` is the largest norm among
public probes of the study's ranges. The claim does not rest on the probes: a row that would exceed `B` is scaled
down. Features are then cut toward zero to whole numbers, which only shrinks them and makes every sum exact. ∎
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.data.rows import Floats, Rows
from shared.errors import InputError
from shared.models import model_of
from shared.models.base import FixedBasisModel
from shared.protocols.noise import laplace
from shared.study import Study

Sums = NDArray[np.int64]
Split = tuple[float, float, float]

SPLIT: Split = (0.1, 0.3, 0.6)
"""The shares of `ε` for the count, the sums of features and the sums of products."""
_ONE = 1 << 12
_PROBES = 4096


@dataclass(frozen=True)
class NoisedStatistics:
    moments: Floats
    """The sums of `φφᵀ` over the controls and over the treated: unbiased, and seldom positive semidefinite."""
    scales: Floats
    """The scale of the Laplace noise in each entry of either matrix."""

    @property
    def gram(self) -> Floats:
        return gram_of(self.moments)


def gram_of(moments: Floats) -> Floats:
    """`G`, from the positive semidefinite matrix nearest to each arm's."""
    values, vectors = np.linalg.eigh(moments)
    control, treated = (vectors * values.clip(0)[:, None]) @ vectors.transpose(0, 2, 1)
    return np.block([[control + treated, treated], [treated, treated]])


class Statistics:
    """Which sums a study releases, and how far one row can move them. All of it follows from the study."""

    def __init__(self, study: Study) -> None:
        model = model_of(study)
        if not isinstance(model, FixedBasisModel):
            raise InputError(f"a {study.model.kind} model has no sufficient statistics. Release a table instead.")
        self.model, rng = model, np.random.default_rng(0)
        phi = model.basis(_probes(study, rng))
        self.upper = np.triu_indices(phi.shape[1])
        # Two products that agree under random weights on the probes are one function of the covariates.
        weighted = [((phi * rng.random((len(phi), 1))).T @ phi)[self.upper].round(7) for _ in range(2)]
        signatures = weighted[0] + 1j * weighted[1]
        _, first, inverse = np.unique(signatures, return_index=True, return_inverse=True)
        self.source = first[inverse]
        """For each entry of the triangle, the first entry that equals it."""
        released = (self.source == np.arange(len(signatures))) & (signatures != 0)
        self.group = np.where(released, np.sign(self.upper).sum(0), -1)
        self.masks = np.zeros((3, phi.shape[1], phi.shape[1]))
        self.masks[:, self.upper[0], self.upper[1]] = self.group == np.arange(3)[:, None]
        self.bounds = self._norms(phi).max(1)

    def _norms(self, phi: Floats) -> Floats:
        """The L1 norm that each row adds to each group."""
        return np.array([np.einsum("ij,ij->i", np.abs(phi) @ mask, np.abs(phi)) for mask in self.masks])

    def sensitivities(self) -> Floats:
        """For each group, in the units of `exact`. The last unit covers rounding in the test against `B`."""
        return 2 * (np.ceil(self.bounds * _ONE**2) + 1)

    def exact(self, batches: Iterable[Rows]) -> Sums:
        """Each arm's triangle in whole numbers, with zero for what is not released. This is not private."""
        sums = np.zeros((2, len(self.group)), np.int64)
        for rows in self.model.pieces(batches):
            phi = self.model.basis(rows.covariates)
            excess = (self._norms(phi) / np.maximum(self.bounds, 1e-300)[:, None]).max(0).clip(1)
            whole = np.trunc(phi * (_ONE / np.sqrt(excess))[:, None])
            for arm in (0, 1):
                part = whole[rows.treated == arm]
                sums[arm] += (part.T @ part)[self.upper].astype(np.int64)  # a piece's sums stay below 2⁵³
        return sums * (self.group >= 0)

    def noised(self, exact: Sums, epsilon: float, split: Split = SPLIT) -> NoisedStatistics:
        shares = np.array(split) * (self.bounds > 0)
        sums, scales = np.zeros(exact.shape), np.zeros(len(self.group))
        for group in np.flatnonzero(shares):
            chosen = self.group == group
            scales[chosen] = scale = self.sensitivities()[group] * shares.sum() / (shares[group] * epsilon)
            sums[:, chosen] = np.reshape(laplace(float(scale))(exact[:, chosen].ravel().tolist()), (2, -1))
        return NoisedStatistics(np.array([self._matrix(arm) for arm in sums]), self._matrix(scales))

    def _matrix(self, triangle: Floats) -> Floats:
        matrix = np.zeros(self.masks.shape[1:])
        matrix[self.upper] = matrix.T[self.upper] = triangle[self.source] / _ONE**2
        return matrix


def _probes(study: Study, rng: np.random.Generator) -> Floats:
    """Covariates from the study's ranges: half of the rows at corners, where a polynomial's products are largest."""
    probes = np.empty((_PROBES, len(study.covariates)))
    for column, covariate in zip(probes.T, study.covariates, strict=True):
        if covariate.range:
            column[::2] = rng.choice(covariate.range, _PROBES // 2)
            column[1::2] = rng.uniform(*covariate.range, _PROBES // 2)
        else:
            column[:] = rng.integers(len(covariate.levels), size=_PROBES)
    return probes
