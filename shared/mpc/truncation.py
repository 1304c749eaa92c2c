"""Division of a shared value by a power of two, for any value in (-2⁶², 2⁶²). It never wraps.

The sites open `c = x + m` for a uniform mask `m`. Write that as `c = (x + 2⁶²) + r`, where the first term
lies in [0, 2⁶³). The signed sum overflows exactly when `r ≥ 0` and `c < 0`, so with shares of `r`'s sign and
of its high bits, the quotient is linear in what each site holds. CrypTen's own truncation ignores that
overflow, and at 61 fractional bits it would be wrong most of the time.
"""

import numpy as np

from shared.mpc.crypten_adapter import exceeds
from shared.mpc.dealing import Stream
from shared.mpc.party import Party
from shared.mpc.ring import Ring

_OFFSET = 1 << 62


def _quotient(party: Party, opened: Ring, r: Ring, bits: int) -> Ring:
    """`⌊x/2^bits⌋`, plus 1 where the low bits of `x` and `r` carried."""
    high = party.material.derived(opened.shape, lambda: (r >> bits) + (_OFFSET >> bits))
    overflow = party.material.derived(opened.shape, lambda: (~r >> 63) & np.int64(1 << (64 - bits)))
    if party.is_dealer:
        return opened
    overflow &= opened >> 63
    overflow -= high
    if party.is_host:
        overflow += opened >> bits
    return overflow


def truncate(party: Party, x: Ring, bits: int, dither: Stream | None = None) -> Ring:
    """`x/2^bits`, rounded up or down without bias. One round.

    With `dither`, the dealer adds half a unit of noise, which makes the error's variance ¼ whatever `x` is.
    """
    r = mask = party.material.mask(x.shape)
    if party.is_dealer:
        r = mask - _OFFSET - (dither.take(x.shape) >> (64 - bits) if dither else 0)
    return _quotient(party, party.open_masked(x + mask), r, bits)


def floor_divide(party: Party, x: Ring, bits: int) -> Ring:
    """`⌊x/2^bits⌋` exactly, so that no repeat of a round can tell more than the first. Eight rounds."""
    mask, low = party.material.mask(x.shape), (1 << bits) - 1
    opened, r = party.open_masked(x + mask), mask - _OFFSET
    carried = exceeds(party, party.material.derived(x.shape, lambda: r & low, xor=True), opened & low)
    return _quotient(party, opened, r, bits) - carried


def is_negative(party: Party, x: Ring) -> Ring:
    """Shares of 1 where `x < 0`, and of 0 elsewhere. Eight rounds."""
    return -floor_divide(party, x, 62)
