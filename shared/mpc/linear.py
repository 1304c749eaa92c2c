"""Products of a small shared matrix with a large one, in messages of bounded size."""

import numpy as np
from numpy.typing import NDArray

from shared.mpc.crypten_adapter import matrix_product
from shared.mpc.party import Party
from shared.mpc.ring import Ring, encode
from shared.mpc.truncation import truncate

_WEIGHT_BITS = 28
_CELLS_AT_HUB = 1 << 21


def wide_product(party: Party, left: Ring, right: Ring) -> Ring:
    """Shares of `left @ right`, untruncated, a few columns at a time: the host holds a message from every site."""
    step = max(1, _CELLS_AT_HUB // (party.sites + 8) // len(right))
    columns = (np.ascontiguousarray(right[:, start : start + step]) for start in range(0, right.shape[1], step))
    return np.hstack([matrix_product(party, left, part) for part in columns])


def weighted_sums(party: Party, weights: NDArray[np.float64], x: Ring) -> Ring:
    """Shares of `weights @ x`, in the units of `x`. The magnitudes of a row's weights must sum to less than 64.

    Only the host's `weights` count. If each site applied its own, one last bit on which their maths libraries
    differed would turn the result into noise. `x` is split in two, so that neither half's product overflows.
    """
    high = truncate(party, x, _WEIGHT_BITS)
    halves = np.stack([high, x - (high << _WEIGHT_BITS)])
    of_high, of_low = wide_product(party, halves, party.public(encode(weights.T, _WEIGHT_BITS)))
    return of_high + truncate(party, of_low, _WEIGHT_BITS)
