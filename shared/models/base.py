"""What a model owes the secure computation: the host's matrix `A`, and shares of a candidate's `G`.

A model is linear in some basis, `y = Φθ + noise(σ)` with `θ ~ N(0, Λ⁻¹)`. The nuisance parameters come
first and the effect's last. The host holds `A = σ²Λ + Φ₀ᵀΦ₀`, and a candidate's rows give `G = ΦₑᵀΦₑ`.

Loading a study imports its model's file, so those files import their fitting libraries only when they fit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from shared.data.rows import Floats, Rows
from shared.documents import Section
from shared.mpc.ring import Ring, encode

if TYPE_CHECKING:
    from shared.mpc.party import Party
    from shared.study import Study

Deviation = Annotated[float, Field(ge=1e-50, le=1e50)]
Progress = Callable[[float], None]
"""Told the share of a fit that is done."""

_CELLS_AT_ONCE = 1 << 20


def silent(done: float) -> None:
    """The progress of a fit that nobody watches."""


class ModelSettings(Section):
    """The study's `[model]` table. Each model adds its own keys."""

    kind: str = "polynomial"
    noise_sd: Deviation | None = None


@dataclass(frozen=True)
class Shape:
    """Everything public about a model's matrices. It comes from the study, never from a fit."""

    size: int
    nuisance: int
    floor: float
    """No eigenvalue of `σ²Λ` is below `floor` or above `ceiling`."""
    ceiling: float
    row_norm: float
    """No row of `Φ` has a larger squared norm."""
    draws: int = 1
    """A score is the mean over this many pairs of matrices."""


@dataclass(frozen=True, repr=False)
class Fit:
    """What the host learned from its own rows. All of it is private."""

    prior: Floats
    """`σ²Λ`, of shape (draws, size, size)."""
    gram: Floats
    """`Φ₀ᵀΦ₀`, of the same shape."""
    rows: int
    noise_sd: float
    effect_moment: Floats | None = None
    """The effect's block of `C`: the mean of `φφᵀ` over the host's patients. `expected_error` needs it."""
    basis: Floats | None = None
    """Whatever fixes `Φ`, in a model whose basis is itself fitted."""

    @property
    def precision(self) -> Floats:
        return self.prior + self.gram


class Model(ABC):
    Settings: ClassVar[type[ModelSettings]]
    has_expected_error: ClassVar[bool] = True
    shape: Shape

    def __init__(self, study: "Study") -> None:
        """Cheap, since every load of a study runs it. Raises ValueError, with the cure, on a study it cannot run."""
        self.study = study

    @abstractmethod
    def describe(self) -> str:
        """The model in a few plain words, for a steward."""

    @abstractmethod
    def fit(self, batches: Iterable[Rows], progress: Progress = silent) -> Fit:
        """The host's side."""

    @abstractmethod
    def estimate_effect(self, rows: Rows, covariates: Floats) -> Floats:
        """Fit on `rows`, and give the effect's posterior mean at `covariates`. Evaluation judges merges by it."""

    @abstractmethod
    def summarise(self, batches: Iterable[Rows]) -> Floats:
        """All that a candidate needs of its rows. The summary's shape depends on the study alone."""

    @abstractmethod
    def gram(self, fit: Fit, summary: Floats) -> Floats:
        """`G` in the clear, of shape (draws, size, size): the plaintext twin of `share_gram`."""

    @abstractmethod
    def share_gram(self, party: "Party", fit: Fit | None, summary: Floats | None, bits: int) -> Ring:
        """This party's share of `G·2^bits`, of shape (draws, size, size).

        Only the host passes `fit`, and only the candidate whose `G` this is passes `summary`. Any other
        site in the session, and the dealer, pass neither.
        """


class FixedBasisModel(Model):
    """A model whose basis `φ` is public, so that a row of `Φ` is `[φ, t·φ]` and a candidate builds `G` alone."""

    @abstractmethod
    def basis(self, covariates: Floats) -> Floats:
        """`φ` for each row."""

    def design(self, rows: Rows) -> Floats:
        phi = self.basis(rows.covariates)
        return np.hstack([phi, phi * rows.treated[:, None]])

    def pieces(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        """The same rows, in runs short enough that `Φ` takes a few megabytes."""
        step = max(1, _CELLS_AT_ONCE // self.shape.size)
        return (rows[start : start + step] for rows in batches for start in range(0, len(rows), step))

    def summarise(self, batches: Iterable[Rows]) -> Floats:
        everyone, treated = np.zeros((2, self.shape.nuisance, self.shape.nuisance))
        for rows in self.pieces(batches):
            phi = self.basis(rows.covariates)
            everyone += phi.T @ phi
            phi = phi[rows.treated == 1]
            treated += phi.T @ phi
        return np.block([[everyone, treated], [treated, treated]])  # t² = t

    def gram(self, fit: Fit, summary: Floats) -> Floats:
        return summary[None]

    def share_gram(self, party: "Party", fit: Fit | None, summary: Floats | None, bits: int) -> Ring:
        size = self.shape.size
        return encode(np.zeros((size, size)) if summary is None else summary, bits)[None]
