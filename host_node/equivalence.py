"""How many more of its own patients the host would need for the gain that a merge brings.

More patients like its own turn `A` into `A + m·Ḡ`, where `Ḡ` is the mean of `ΦᵀΦ` over its rows. In the basis
that makes both diagonal, every score is a sum of rising functions of `m`, so a table of them can be inverted.
"""

import numpy as np

from shared.data.rows import Floats
from shared.models.base import Fit, Shape

MOST_PATIENTS = 1e9
_PATIENTS = np.geomspace(0.01, MOST_PATIENTS, 2000)


def _diagonalise(precision: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """`λ` and `W` with `WᵀAW = I` and `WᵀḠW = diag(λ)`. Rounding must not pass for information."""
    whiten = np.linalg.inv(np.linalg.cholesky(precision)).swapaxes(1, 2)
    rates, vectors = np.linalg.eigh(whiten.swapaxes(1, 2) @ mean @ whiten)
    return np.where(rates > 1e-12 * rates.max(), rates, 0).ravel(), whiten @ vectors


class OwnPatients:
    def __init__(self, shape: Shape, fit: Fit) -> None:
        nuisance, mean = np.s_[:, : shape.nuisance, : shape.nuisance], fit.gram / fit.rows
        rates, basis = _diagonalise(fit.precision, mean)
        whole, part = (
            np.log1p(np.outer(_PATIENTS, some)).sum(axis=1) / 2 / shape.draws
            for some in (rates, _diagonalise(fit.precision[nuisance], mean[nuisance])[0])
        )
        self._rising = {"eig": whole, "eig_cate": whole - part}
        self.expected_error: float | None = None
        if fit.effect_moment is not None:
            effect = basis[0, shape.nuisance :]
            weights = fit.noise_sd**2 * (effect * (fit.effect_moment @ effect)).sum(axis=0)
            self._rising["expected_error"] = -np.sqrt((weights / (1 + np.outer(_PATIENTS, rates))).sum(axis=1))
            self.expected_error = float(np.sqrt(weights.sum()))

    def equivalent(self, output: str, score: float) -> int | None:
        """None where no number of them would do, as when the host treats nobody."""
        curve, value = self._rising[output], -score if output == "expected_error" else score
        if value > curve[-1] + 1e-9:
            return None
        return 0 if value <= curve[0] + 1e-9 else round(float(np.exp(np.interp(value, curve, np.log(_PATIENTS)))))
