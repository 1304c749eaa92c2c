"""Draws each session's seeds, and streams its corrections. Seeds live in memory only, and are used once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc

from shared.mpc.dealing import fresh_seed
from shared.net.federation import Role
from shared.net.guard import Refusal, caller
from shared.net.links import StreamLink
from shared.net.v1 import mergeworth_pb2 as pb
from shared.protocols.session import deal
from shared.protocols.task import Task


class Dealer:
    def __init__(self) -> None:
        self._undealt: dict[tuple[str, Role, str], tuple[Task, Sequence[bytes], float]] = {}

    @contextmanager
    def seeds(self, session: pb.Session, task: Task) -> Iterator[Sequence[bytes]]:
        """A seed for each site, in rank order. Meanwhile the last candidate may fetch the corrections."""
        seeds = [fresh_seed() for _ in range(1 + task.candidates)]
        key = session.id, Role.CANDIDATE, session.candidates[-1]
        self._undealt[key] = task, seeds, session.timeout_seconds
        try:
            yield seeds
        finally:
            self._undealt.pop(key, None)

    async def Deal(self, request: pb.DealRequest, context: Any) -> None:
        undealt = self._undealt.pop((request.session, caller.get().role, caller.get().name), None)
        if undealt is None:
            raise Refusal(grpc.StatusCode.PERMISSION_DENIED, "there is nothing to deal to this site in that session.")
        task, seeds, timeout = undealt
        # The dealer runs ahead until flow control stops it, and the sites may take many steps to catch up.
        await deal(task, seeds, StreamLink(context, caller.get().name, 1000 * timeout).send)
