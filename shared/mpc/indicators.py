"""Which secret rows meet which secret conditions. All of it is integer arithmetic, and exact.

A condition asks for `terms` of a row's bits at once. One matrix product counts how many of them hold, and
the falling factorial `c·(c − 1)···(c − terms + 1)` of that count is `terms!` where all do, and 0 elsewhere.
"""

import math
from itertools import accumulate

import numpy as np

from shared.mpc.crypten_adapter import matrix_product
from shared.mpc.party import Party
from shared.mpc.ring import Ring


def indicator_bits(terms: int) -> int:
    """The twos in `terms!`. The ring cannot divide by them, so they stay on as an indicator's fractional bits."""
    return terms - terms.bit_count()


def indicators(party: Party, rows: Ring, selectors: Ring, terms: int) -> Ring:
    """Shares of 1 where `rows·selectors` is `terms`, and of 0 where it is in 0..`terms − 1`. Two rounds."""
    inverse = pow(math.factorial(terms) >> indicator_bits(terms), -1, 1 << 64)
    return falling_factorial(party, matrix_product(party, rows, selectors), terms) * np.uint64(inverse).view(np.int64)


def falling_factorial(party: Party, x: Ring, terms: int) -> Ring:
    """Shares of `x·(x − 1)···(x − terms + 1)`, in one round.

    Falling factorials obey the binomial theorem, so with `x = e + r` for an opened `e`, the result is linear in
    those of the mask `r`, which are dealt.
    """
    mask = party.material.mask(x.shape)
    dealt = party.material.derived(
        (terms - 1, *x.shape), lambda: np.stack([*accumulate((mask - k for k in range(terms)), np.multiply)])[1:]
    )
    if party.is_dealer:
        return x
    opened = party.open_masked(x - mask)
    total = party.public(np.ones_like(x))
    for k, share in enumerate([mask, *dealt], 1):  # Horner's rule
        total = total * (opened - (terms - k)) + math.comb(terms, k) * share
    return total
