"""The scores in float64, from matrices in the clear: the twins against which the secure results are tested.

The host also uses them on its own matrices. No candidate's matrix ever reaches them on a node.
"""

import numpy as np

from shared.data.rows import Floats
from shared.models.base import Fit, Shape


def information(shape: Shape, matrices: Floats) -> dict[str, float]:
    """Half the log-determinants whose rise is `eig` and `eig_cate`, averaged over the draws."""
    whole = np.linalg.slogdet(matrices)[1].mean() / 2
    nuisance = np.linalg.slogdet(matrices[:, : shape.nuisance, : shape.nuisance])[1].mean() / 2
    return {"eig_cate": float(whole - nuisance), "eig": float(whole)}


def effect_variance(shape: Shape, fit: Fit, matrices: Floats) -> float:
    """`tr(C M⁻¹)`: the expected squared error of the effect on the host's patients, in units of `σ²`."""
    assert fit.effect_moment is not None
    return float((np.linalg.inv(matrices[0])[shape.nuisance :, shape.nuisance :] * fit.effect_moment).sum())


def expected_error(shape: Shape, fit: Fit, matrices: Floats) -> float:
    return fit.noise_sd * effect_variance(shape, fit, matrices) ** 0.5


def scores(shape: Shape, fit: Fit, gram: Floats) -> dict[str, float]:
    """Every score of a merge with the rows whose matrix is `gram`."""
    before, after = information(shape, fit.precision), information(shape, fit.precision + gram)
    found = {output: after[output] - before[output] for output in after}
    if fit.effect_moment is not None:
        found["expected_error"] = expected_error(shape, fit, fit.precision + gram)
    return found
