"""How well one ordering of the candidates matches another."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from shared.data.rows import Floats

TOPS = (1, 3, 5)


def spearman(first: Floats, second: Floats) -> float:
    """Zero where either side is all ties, and so orders nothing."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])


def precision(scores: Floats, truth: Floats, top: int) -> float:
    """The share of the `top` highest scores that are among the `top` highest in truth."""
    chosen, best = (np.argsort(-values, kind="stable")[:top] for values in (scores, truth))
    return len(np.intersect1d(chosen, best)) / top


def agreement(scores: Floats, truth: Floats) -> dict[str, float]:
    return {"spearman": spearman(scores, truth)} | {f"precision_at_{k}": precision(scores, truth, k) for k in TOPS}


def estimate(values: Sequence[float] | Floats) -> dict[str, float]:
    """The mean of at least two independent repeats, with its standard error."""
    return {"mean": float(np.mean(values)), "se": float(np.std(values, ddof=1) / len(values) ** 0.5)}
