"""Every coalition's estimate of the average effect, and its standard error, for the mediator alone.

The players are all the sites, and none of them learns anything here. The mediator learns both numbers, rounded, or
that a coalition's rows give no estimate. Row counts, sums and the other coefficients stay under shares.

Write `L(·)` for the log-determinant of the Gram matrix of some columns. `L(X, t) − L(X)` is the logarithm of what
`X` leaves unexplained of `t`, and `L(X, t, y) − L(X, t)` that of the residual sum of squares. Their difference, less
the logarithm of the degrees of freedom, is that of the estimate's variance.

Doubling the ridge doubles each eigenvalue that was zero and leaves the others, so the rise in `L`, in bits, counts
the redundant columns. That gives the degrees of freedom, and shows when `t` or `y` is itself redundant.
"""

import numpy as np

from shared.mpc.crypten_adapter import multiply
from shared.mpc.logdet import logdet
from shared.mpc.party import Party
from shared.mpc.reveal import reveal_to_mediator
from shared.mpc.ring import Ring, encode
from shared.mpc.scaling import LOG_BITS, STATE_BITS, Scaling, ceil_log2
from shared.mpc.truncation import floor_divide, is_negative, truncate
from shared.protocols import coalitions
from shared.protocols.regression import (
    ESTIMATE_BITS,
    MAX_POOLED_ROWS,
    RIDGE_BITS,
    TREATED_BITS,
    VARIANCE_BITS,
    Regression,
)
from shared.protocols.task import Holding, Outcome, Task

_SHRINK_BITS = RIDGE_BITS // 2 - 1
"""The coefficients' norm is at most `1/(2·√ridge)`, and the solve needs it within 1."""
_RIDGE_SHARE = 1 << LOG_BITS - 4
"""There is no estimate if doubling the ridge raises the residuals of `t` and `y` by more than this: 1/16 bit."""


def rewards(party: Party, task: Task, holding: Holding) -> Outcome:
    regression, members = Regression(task.study), coalitions.every_coalition(party.sites)
    own = np.zeros((regression.size,) * 2) if holding.summary is None else holding.summary
    count_bits = ceil_log2(party.sites * task.study.max_rows)
    gram, joined = encode(own, STATE_BITS - count_bits), members[:, party.rank]
    counts = joined * round(own[0, 0])

    # Each coalition's matrix is divided by a secret power of two, just above its row count. With the public
    # bound in its place, a ridge that the arithmetic could still see would bias a small site's estimate.
    powers = 1 << np.arange(count_bits)
    fits = is_negative(party, counts[:, None] - party.public(powers + 1))
    factors = party.public(np.array(1)) + fits @ powers[::-1]
    solved = [
        _solve(party, regression.scaling, multiply(party, factors[batch, None, None], joined[batch, None, None] * gram))
        for batch in coalitions.batches(task, np.arange(len(members)))
    ]
    effects, ratios, redundant, ridge_share = np.hstack(solved)

    scaling = Scaling(MAX_POOLED_ROWS, 1)
    freedom = (counts - party.public(np.array(regression.size - 1))) << scaling.input_bits
    freedom += truncate(party, redundant, LOG_BITS - scaling.input_bits)
    variances = ratios - logdet(party, scaling, [freedom[:, None, None]]).logdets[0]

    found = is_negative(party, ridge_share - party.public(np.array(_RIDGE_SHARE)))[:, None]
    steps = [
        _rounded(party, effects, STATE_BITS - _SHRINK_BITS + TREATED_BITS - ESTIMATE_BITS),
        _rounded(party, variances, LOG_BITS - VARIANCE_BITS),
    ]
    # Zeros stand for no estimate: the ridge's answer for a site with one arm would give away that arm's mean.
    table = np.hstack([found, multiply(party, found, np.stack(steps, axis=1))])
    return Outcome(for_mediator=reveal_to_mediator(party, table))


def _solve(party: Party, scaling: Scaling, grams: Ring) -> Ring:
    """For each matrix: the coefficient of `t`; the log of `y`'s residual over `t`'s; and the redundant columns,
    first among `X`, and then among `t` and `y`. `grams` has `STATE_BITS` fractional bits."""
    ridge = party.public(np.eye(grams.shape[-1], dtype=np.int64) << scaling.input_bits - RIDGE_BITS)
    right = truncate(party, grams[:, :-1, -1:], scaling.log_scale + _SHRINK_BITS)
    once = truncate(party, grams, scaling.log_scale) + ridge
    twice = once + ridge
    blocks = [once[:, :-1, :-1], once[:, :-2, :-2], once, twice[:, :-2, :-2], twice]
    (xt, x, xty, x_twice, xty_twice), (coefficients,) = logdet(party, scaling, blocks, right)
    return np.stack([coefficients[:, -1, 0], xty - 2 * xt + x, x_twice - x, (xty_twice - xty) - (x_twice - x)])


def _rounded(party: Party, x: Ring, bits: int) -> Ring:
    return floor_divide(party, x + party.public(np.array(1 << bits - 1)), bits)
