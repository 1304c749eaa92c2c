"""The exact Gaussian process's scores, from all the rows in the clear: what the public dictionary approximates."""

import numpy as np

from shared.data.rows import Rows
from shared.models.gp import Process


def exact_scores(process: Process, host: Rows, candidate: Rows) -> dict[str, float]:
    rows, own = Rows.concatenate([host, candidate]), len(host)
    level, effect = process.kernels(rows.covariates)
    loading = rows.treated - process.split
    cross = effect[:own] * loading
    # A factor's diagonal is the deviation of each outcome given all those before it, in units of the noise.
    kernels = np.stack([level + effect * np.outer(loading, loading), level])
    whole, given_effect = np.linalg.cholesky(kernels + np.eye(len(rows)))
    eig, nuisance = (float(np.log(part.diagonal()[own:]).sum()) for part in (whole, given_effect))
    variance = (effect[:own, :own].trace() - np.sum(np.linalg.solve(whole, cross.T) ** 2)) / own
    return {"eig_cate": eig - nuisance, "eig": eig, "expected_error": process.noise_sd * float(variance) ** 0.5}
