"""Rules of thumb for choosing a candidate, which a score has to beat. Higher ranks first."""

import numpy as np
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from shared.data.rows import Floats, Rows

_RIDGE = 0.01
"""Of a covariate's variance over all the sites. It keeps a column that is constant at the host from deciding."""


def baselines(host: Rows, candidates: list[Rows]) -> dict[str, Floats]:
    spread = Rows.concatenate([host, *candidates]).covariates.std(axis=0)
    own, *others = (
        (rows.covariates - host.covariates.mean(axis=0)) / np.where(spread > 0, spread, 1)
        for rows in (host, *candidates)
    )
    gaussian = multivariate_normal(cov=own.T @ own / len(own) + _RIDGE * np.eye(len(spread)))
    # An average patient in each arm lets a host with one arm be fitted too.
    propensity = LogisticRegression().fit(np.vstack([own, np.zeros((2, len(spread)))]), [*host.treated, 0, 1])
    misses = [propensity.predict_proba(x)[:, 1] - rows.treated for x, rows in zip(others, candidates, strict=True)]
    return {
        "sample_size": np.array([float(len(rows)) for rows in candidates]),
        "covariate_likeness": np.array([gaussian.logpdf(x).mean() for x in others]),
        "treatment_unlikeness": np.array([np.mean(miss**2) for miss in misses]),
    }
