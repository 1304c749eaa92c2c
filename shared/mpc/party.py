"""One party to a session: its place, its dealt material and its links. The host is rank 0, and the hub."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from shared.mpc.dealing import Material, Stream, fresh_seed
from shared.mpc.ring import Ring
from shared.mpc.runner import wait

HOST, DEALER = 0, -1


class Link(Protocol):
    """An ordered, private channel between the host and one candidate. Both ends know each message's size."""

    async def send(self, message: bytes) -> None: ...

    async def receive(self, size: int) -> bytes: ...


class Party:
    def __init__(self, rank: int, sites: int, material: Material, links: Sequence[Link] = ()) -> None:
        """The host has a link to each candidate, in rank order. A candidate has one, and the dealer none."""
        self.rank, self.sites, self.material, self._links = rank, sites, material, links
        self.is_host, self.is_dealer = rank == HOST, rank == DEALER

    def public(self, value: Ring) -> Ring:
        """A share of a value that every party knows."""
        return value if self.is_host else np.zeros_like(value)

    def open_masked(self, share: Ring, xor: bool = False) -> Ring:
        """Tell every site a value that a fresh mask has made uniform. `reveal` opens anything else."""
        add = np.bitwise_xor if xor else np.add
        if self.is_dealer:
            return np.zeros_like(share)
        if self.sites == 2:  # both send at once, so that an opening takes half a round trip
            return add(share, self._talk(send=share, receive=share)[0])
        if not self.is_host:
            return self._talk(send=share, receive=share)[0].copy()
        total = reduce(add, self._talk(receive=share), share)
        self._talk(send=total)
        return total

    def send_to_host(self, share: Ring) -> list[Ring]:
        """The candidates' shares, at the host. Elsewhere, nothing."""
        return self._talk(receive=share) if self.is_host else self._talk(send=share)

    def rerandomise(self, share: Ring) -> Ring:
        """The same secret in shares that the dealer cannot predict: the host adds a sharing of zero."""
        if not self.is_host:
            return reduce(np.add, self._talk(receive=share), share)
        noise = Stream(fresh_seed()).take((len(self._links), *share.shape))
        wait(_together([link.send(part.tobytes()) for link, part in zip(self._links, noise, strict=True)]))
        return share - noise.sum(0)

    def _talk(self, send: Ring | None = None, receive: Ring | None = None) -> list[Ring]:
        """On every link at once: send a message, receive one of the given one's size, or both."""
        steps: list[Awaitable[bytes | None]] = []
        if send is not None:
            message = send.tobytes()
            steps += [link.send(message) for link in self._links]
        if receive is None:
            wait(_together(steps))
            return []
        steps += [link.receive(receive.nbytes) for link in self._links]
        messages = wait(_together(steps))
        return [np.frombuffer(message, np.int64).reshape(receive.shape) for message in messages if message is not None]


async def _together(steps: Sequence[Awaitable[bytes | None]]) -> list[bytes | None]:
    """Two large messages would block each other if each end finished sending before it began to receive."""
    tasks = [asyncio.ensure_future(step) for step in steps[:-1]]
    try:
        last = [await step for step in steps[-1:]]
        return [await task for task in tasks] + last
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
