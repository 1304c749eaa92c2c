"""The exact Gaussian process's scores, from all the rows in the clear: what the public dictionary approximates."""

import numpy as np

from shared.data.rows import Floats, Rows
from shared.models.gp import Process


def exact_scores(process: Process, host: Rows, candidate: Rows) -> dict[str, float]:
    rows, own = Rows.concatenate([host, candidate]), len(host)
    level, effect = process.kernels(rows.covariates)
    loading = rows.treated - process.split
    cross = effect[:own] * loading

    def factor(kernel: Floats) -> Floats:
        """Past the host's rows, its diagonal is the deviation of each new outcome given all those before it."""
        return np.linalg.cholesky(kernel + np.eye(len(rows)))

    whole, given_effect = factor(level + effect * np.outer(loading, loading)), factor(level)
    eig, nuisance = (float(np.log(part.diagonal()[own:]).sum()) for part in (whole, given_effect))
    variance = (effect[:own, :own].trace() - np.sum(np.linalg.solve(whole, cross.T) ** 2)) / own
    return {"eig_cate": eig - nuisance, "eig": eig, "expected_error": process.noise_sd * float(variance) ** 0.5}
