"""Stacks of symmetric matrices laid side by side in one array, a triangle each, so that they share messages."""

from collections.abc import Sequence

import numpy as np

from shared.mpc.ring import Ring


class Triangle:
    """Where one symmetric matrix lies along a packed array's last axis."""

    def __init__(self, size: int, start: int) -> None:
        rows, columns = np.triu_indices(size)
        self.size, self.span = size, slice(start, start + len(rows))
        self._upper, self._lower = rows * size + columns, columns * size + rows
        self._place = np.empty((size, size), np.intp)
        self._place[rows, columns] = self._place[columns, rows] = np.arange(start, self.span.stop)
        self.diagonal = self._place.diagonal().copy()

    def unpack(self, packed: Ring) -> Ring:
        return packed.take(self._place, axis=1)

    def pack(self, matrices: Ring) -> Ring:
        return matrices.reshape(len(matrices), -1).take(self._upper, axis=1)

    def pack_with_transpose(self, matrices: Ring) -> Ring:
        """`M + Mᵀ`, packed."""
        return self.pack(matrices) + matrices.reshape(len(matrices), -1).take(self._lower, axis=1)


def triangles(sizes: Sequence[int]) -> list[Triangle]:
    laid: list[Triangle] = []
    for size in sizes:
        laid.append(Triangle(size, laid[-1].span.stop if laid else 0))
    return laid
