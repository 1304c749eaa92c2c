"""Fixed-point numbers in the ring of integers mod 2⁶⁴."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ring = NDArray[np.int64]
"""Ring elements. numpy's and torch's int64 arithmetic wraps, which is the ring's own."""


def encode(values: ArrayLike, bits: int) -> Ring:
    """`values·2^bits`, rounded. CrypTen's own encoder passes through float32, and turns NaN into -2⁶³."""
    scaled = np.rint(np.ldexp(np.asarray(values, dtype=np.float64), bits))
    if not (np.abs(scaled) < 2.0**62).all():
        raise ValueError("a value lies beyond the public bounds")
    return scaled.astype(np.int64)


def matmul(left: Ring, right: Ring) -> Ring:
    import torch  # ten times as fast as numpy on int64, but too slow to import for a client that only loads a study

    return torch.matmul(torch.from_numpy(left), torch.from_numpy(right)).numpy()
