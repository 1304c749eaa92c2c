"""The log-determinant of a shared symmetric matrix, by squaring and taking traces. It also solves.

Start from `S = M/c` and repeat `S ← 2S − S²`, which squares `I − S`. An eigenvalue `s` takes about `−log₂ s`
steps to reach 1, and the traces count those steps. After `K` squarings, with `T` the sum of the traces,

    log₂ det M = d·log₂ c − (d·(K + 1) − T) − d·(γ/ln 2 − ½) + (1 − 1/(2 ln 2))·tr(M)/c

to about 1e-6 an eigenvalue, where `γ` is Euler's constant. A step takes two rounds, whatever `d` is.

Each step multiplies `S` by `2I − S`, and `S` ends at `I`. So `V = B/c`, carried along by the same factors,
ends at `M⁻¹B`. Two copies of `B/√c` that take the factors in turn each end within `√2` of `M^(−½)·B`, and their
product is `BᵀM⁻¹B`. They span half the range that `M⁻¹B` does, so that product keeps its relative precision.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shared.mpc.dealing import Stream, fresh_seed
from shared.mpc.packing import triangles
from shared.mpc.party import Party
from shared.mpc.ring import Ring, matmul
from shared.mpc.scaling import LN2, LOG_BITS, SHORT_BITS, STATE_BITS, Scaling
from shared.mpc.truncation import truncate

_ONE = 1 << (LOG_BITS - SHORT_BITS)
_FIRST_ORDER = round((1 - 0.5 / LN2) * _ONE)


class Solved(NamedTuple):
    logdets: list[Ring]
    """For each block, shares of `log₂ det` of each of its matrices, with `LOG_BITS` fractional bits."""
    carried: list[Ring]
    """Shares of what was carried along, with `STATE_BITS` fractional bits."""


def logdet(party: Party, scaling: Scaling, blocks: Sequence[Ring], *carried: Ring) -> Solved:
    """Each block is a stack of equally many matrices, with `scaling.input_bits` fractional bits.

    Any `carried` stacks take the first block's factors in turn, and must end with a spectral norm of at most 1.
    """
    first, *resting = carried or [blocks[0][:, :, :0]]
    recurrence = _Recurrence(party, [block.shape[-1] for block in blocks], first.shape)
    state, dither = recurrence.pack(blocks, first), Stream(fresh_seed()) if party.is_dealer else None
    shorts = []
    for step in range(scaling.squarings + 1):
        short = truncate(party, state, STATE_BITS - SHORT_BITS, dither)
        shorts.append(short.take(recurrence.diagonals, axis=1))
        if step < scaling.squarings:
            # The linear term keeps all of its bits: with `short` there, the small eigenvalues would be lost.
            state = 2 * state - recurrence.square(short)
            if resting:
                resting.append(recurrence.carried(state).copy())
                recurrence.carried(state)[...] = resting.pop(0)

    counts = np.sum(shorts, axis=0) * _ONE + shorts[0] * _FIRST_ORDER
    constant = scaling.log_scale - (scaling.squarings + 1) - (np.euler_gamma / LN2 - 0.5)
    counts += party.public(np.array(round(math.ldexp(constant, LOG_BITS))))
    edges = np.cumsum([block.shape[-1] for block in blocks])[:-1]
    logdets = [part.sum(axis=1) for part in np.split(counts, edges, axis=1)]
    return Solved(logdets, [recurrence.carried(state), *resting])


class _Recurrence:
    """The state's layout, which is each block's triangle and then `V`, and the product of a step."""

    def __init__(self, party: Party, sizes: Sequence[int], carried: tuple[int, ...]) -> None:
        self._party, self._triangles, self._carried = party, triangles(sizes), carried
        self.diagonals = np.concatenate([triangle.diagonal for triangle in self._triangles])
        # Truncation's noise has variance ¼, so it adds d/4 squared units, which are d/2 of the state's, to S².
        self._bias = np.concatenate([np.full(size, size // 2) for size in sizes])

    def pack(self, blocks: Sequence[Ring], carried: Ring) -> Ring:
        parts = [triangle.pack(block) for triangle, block in zip(self._triangles, blocks, strict=True)]
        return np.hstack([*parts, carried.reshape(len(carried), -1)])

    def carried(self, packed: Ring) -> Ring:
        return packed[:, self._triangles[-1].span.stop :].reshape(self._carried, copy=False)

    def square(self, x: Ring) -> Ring:
        """Shares of `S²` and `S·V`, by Beaver's method with a single mask `b` and the opening `e = x − b`.

        With `P = e·(x + b)`, `2x² = P + Pᵀ + 2b²`: one product a site, and the 2 is the state's 61st bit.
        """
        mask = self._party.material.mask(x.shape)
        dealt = self._party.material.derived(x.shape, lambda: self._dealt(mask))
        if self._party.is_dealer:
            return x
        opened = self._party.open_masked(x - mask)
        both = x + mask
        for triangle in self._triangles:
            dealt[:, triangle.span] += triangle.pack_with_transpose(
                matmul(triangle.unpack(opened), triangle.unpack(both))
            )
        if self._carried[-1]:
            self._add_carried(dealt, opened, x)
            self._add_carried(dealt, mask, opened)
        return dealt

    def _dealt(self, mask: Ring) -> Ring:
        dealt = np.zeros_like(mask)
        for triangle in self._triangles:
            matrices = triangle.unpack(mask)
            dealt[:, triangle.span] = 2 * triangle.pack(matmul(matrices, matrices))
        if self._carried[-1]:
            self._add_carried(dealt, mask, mask)
        dealt[:, self.diagonals] -= self._bias
        return dealt

    def _add_carried(self, total: Ring, left: Ring, right: Ring) -> None:
        product = matmul(self._triangles[0].unpack(left), self.carried(right))
        total[:, self._triangles[-1].span.stop :] += 2 * product.reshape(len(total), -1)
