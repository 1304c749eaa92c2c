"""Correlated randomness, from a dealer that never sees an opening.

Each site gets a fresh 256-bit seed, whose AES-CTR stream is its share of every mask. The last site also gets
corrections, which make the shares of a derived value, such as a mask's square, add up to it.

The dealer runs the very protocol that the sites run, holding each mask whole where they hold shares. So
what is dealt, and in what order, is written once, beside its use.
"""

import math
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import reduce
from typing import Protocol

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from shared.mpc.ring import Ring
from shared.mpc.runner import wait

Size = tuple[int, ...]

SEED_BYTES = 32
_ZEROS = memoryview(bytes(1 << 16))
_FIRST_BATCH, _LARGEST_BATCH = 1 << 15, 1 << 19


def fresh_seed() -> bytes:
    return secrets.token_bytes(SEED_BYTES)


class Stream:
    """Uniform ring elements. A seed keys one stream only, so the counter may start at zero."""

    def __init__(self, seed: bytes) -> None:
        self._cipher = Cipher(algorithms.AES256(seed), modes.CTR(bytes(16))).encryptor()

    def take(self, size: Size) -> Ring:
        elements = np.empty(math.prod(size), np.int64)
        buffer = elements.data.cast("B")
        for start in range(0, len(buffer), len(_ZEROS)):
            self._cipher.update_into(_ZEROS[: len(buffer) - start], buffer[start:])
        return elements.reshape(size)


class Material(Protocol):
    """Shares add up mod 2⁶⁴, or, with `xor`, bit by bit."""

    def mask(self, size: Size, xor: bool = False) -> Ring:
        """A share of a uniform secret."""

    def derived(self, size: Size, value: Callable[[], Ring], xor: bool = False) -> Ring:
        """A share of a function of earlier masks. Only the dealer, who holds them whole, calls `value`."""


class SiteMaterial:
    def __init__(self, seed: bytes, corrections: Callable[[], Awaitable[bytes]] | None) -> None:
        self._stream, self._corrections = Stream(seed), corrections
        self._unread = memoryview(b"")

    def mask(self, size: Size, xor: bool = False) -> Ring:
        return self._stream.take(size)

    def derived(self, size: Size, value: Callable[[], Ring], xor: bool = False) -> Ring:
        if not self._corrections:
            return self._stream.take(size)
        elements = np.empty(math.prod(size), np.int64)
        empty = elements.data.cast("B")
        while empty:
            self._unread = self._unread or memoryview(wait(self._corrections()))
            count = min(len(empty), len(self._unread))
            empty[:count] = self._unread[:count]
            empty, self._unread = empty[count:], self._unread[count:]
        return elements.reshape(size)


class DealerMaterial:
    def __init__(self, seeds: Sequence[bytes], send: Callable[[bytes], Awaitable[None]]) -> None:
        self._streams, self._send = [Stream(seed) for seed in seeds], send
        self._unsent, self._batch = bytearray(), _FIRST_BATCH

    def mask(self, size: Size, xor: bool = False) -> Ring:
        return reduce(np.bitwise_xor if xor else np.add, (stream.take(size) for stream in self._streams))

    def derived(self, size: Size, value: Callable[[], Ring], xor: bool = False) -> Ring:
        whole = value()
        assert whole.shape == size
        others = (stream.take(size) for stream in self._streams[:-1])
        self._unsent += reduce(np.bitwise_xor if xor else np.subtract, others, whole).tobytes()
        if len(self._unsent) >= self._batch:
            self.flush()
        return whole

    def flush(self) -> None:
        """The first batches are small, so that the sites start while the dealer is still at work."""
        batch, self._unsent = bytes(self._unsent), bytearray()
        self._batch = min(2 * self._batch, _LARGEST_BATCH)
        wait(self._send(batch))
