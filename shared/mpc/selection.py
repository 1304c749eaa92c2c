"""The largest of some shared integers, and its place, with neither opened."""

import numpy as np

from shared.mpc.crypten_adapter import multiply
from shared.mpc.party import Party
from shared.mpc.ring import Ring
from shared.mpc.truncation import is_negative


def first_largest(party: Party, values: Ring) -> Ring:
    """Shares of 1 at the first of the largest values, and of 0 elsewhere. `|values|·len(values)` is below 2⁶⁰.

    A knock-out among keys that are all distinct: nine rounds for each halving, and eight to find the winner.
    """
    keys = left = values * len(values) - party.public(np.arange(len(values)))
    while pairs := len(left) // 2:
        a, b, bye = np.split(left, [pairs, 2 * pairs])
        left = np.concatenate([a + multiply(party, is_negative(party, a - b), b - a), bye])
    return party.public(np.array(1)) - is_negative(party, keys - left)
