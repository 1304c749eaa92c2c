"""Counts of the rows that meet pairs of secret conditions. All of it is integer arithmetic, and exact.

A condition asks for `terms` of a row's bits at once. One matrix product counts how many of them hold, and
the falling factorial `c·(c − 1)···(c − terms + 1)` of that count is `terms!` where all do, and 0 elsewhere.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from shared.mpc.crypten_adapter import matrix_product
from shared.mpc.party import Party
from shared.mpc.ring import Ring


def joint_counts(party: Party, chunks: Iterable[Ring], selectors: Ring, terms: int, bits: int) -> Ring:
    """Shares of `ΦᵀΦ·2^bits` for each of a stack of selectors, where `Φ = [rows·selectors = terms]`.

    `chunks` are shares of runs of rows, and every entry of `rows·selectors` must lie in 0..`terms`.
    """
    stack, width, size = selectors.shape
    side_by_side, total = selectors.transpose(1, 0, 2).reshape(width, -1), np.zeros((stack, size, size), np.int64)
    for rows in chunks:
        met = falling_factorial(party, matrix_product(party, rows, side_by_side), terms)
        met = met.reshape(len(rows), stack, size)
        total += matrix_product(party, met.transpose(1, 2, 0).copy(), met.transpose(1, 0, 2).copy())
    # The factor's twos come out of `2^bits`, and its odd part has an inverse in the ring.
    factor = math.factorial(terms) ** 2
    twos = factor & -factor
    assert twos <= 1 << bits
    return total * np.uint64((1 << bits) // twos * pow(factor // twos, -1, 1 << 64) % (1 << 64)).view(np.int64)


def falling_factorial(party: Party, x: Ring, terms: int) -> Ring:
    """Shares of `x·(x − 1)···(x − terms + 1)`, in one round.

    Falling factorials obey the binomial theorem, so with `x = e + r` for an opened `e`, the result is linear in
    those of the mask `r`, which are dealt.
    """
    mask = party.material.mask(x.shape)
    of_mask = _falling(mask, terms)
    dealt = party.material.derived((terms - 1, *x.shape), lambda: np.stack([*of_mask][1:]))
    if party.is_dealer:
        return x
    opened = party.open_masked(x - mask)
    total = party.public(np.ones_like(x))
    for k, share in enumerate([mask, *dealt], 1):  # Horner's rule
        total = total * (opened - (terms - k)) + math.comb(terms, k) * share
    return total


def _falling(x: Ring, terms: int) -> Iterator[Ring]:
    product = np.ones_like(x)
    for k in range(terms):
        product = product * (x - k)
        yield product
