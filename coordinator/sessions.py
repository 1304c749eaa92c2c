"""One secure computation, as the coordinator sees it: seeds go out, and status codes come back."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from coordinator.dispatch import Dispatch
from coordinator.store import Site
from shared.logs import log
from shared.net.federation import Role
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import status_word
from shared.protocols.session import is_heavy
from shared.protocols.task import Kind, Task

LONGEST_ORDER_SECONDS = 3600
_AT_ONCE = {False: 32, True: 3}
"""A host's light and heavy sessions. The rest wait their turn, with no deadline running and nothing charged."""
_GRACE_SECONDS = 1


@dataclass
class Report:
    status: pb.Status
    at_fault: list[str] = field(default_factory=list)
    for_mediator: list[bytes] = field(default_factory=list, repr=False)


class Sessions:
    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch
        self._turns: dict[tuple[str, bool], asyncio.Semaphore] = {}

    async def run(self, round: pb.Round, task: Task, candidates: Sequence[str]) -> Report:
        session = pb.Session(
            id=secrets.token_hex(16),
            round=round.id,
            fingerprint=round.fingerprint,
            kind=task.kind,
            host=round.host,
            candidates=candidates,
            best=task.best,
            timeout_seconds=round.timeout_seconds,
        )
        sites: list[Site] = [(Role.HOST, round.host), *((Role.CANDIDATE, name) for name in candidates)]
        heavy = is_heavy(task)
        async with self._turns.setdefault((round.host, heavy), asyncio.Semaphore(_AT_ONCE[heavy])):
            if offline := [site for site in sites if not self._dispatch.is_connected(site)]:
                return Report(pb.STATUS_UNAVAILABLE, [name for role, name in offline if role == Role.CANDIDATE])
            with self._dispatch.dealer.seeds(session, task) as seeds:
                asked = []
                for site, seed in zip(sites, seeds, strict=True):
                    order = pb.Order(session=session)
                    order.session.seed = seed
                    asked.append(asyncio.create_task(self._dispatch.ask(site, order, LONGEST_ORDER_SECONDS)))
                try:
                    report = await _collect(asked, candidates, task.kind == Kind.REWARDS)
                except asyncio.CancelledError:
                    _call_off(asked)
                    raise
        if report.status != pb.STATUS_OK:
            _call_off(asked)
        log.info("session", kind=task.kind, candidates=list(candidates), status=status_word(report.status))
        return report


def _call_off(asked: Sequence[asyncio.Task[pb.Reply]]) -> None:
    for order in asked:
        order.cancel()


async def _collect(asked: Sequence[asyncio.Task[pb.Reply]], candidates: Sequence[str], from_all: bool) -> Report:
    """A session has succeeded once the host has stored its outcome. Only a mediator needs the others' replies."""
    host = asked[0]
    for answer in asyncio.as_completed(asked):
        if (await answer).status != pb.STATUS_OK:
            break
        if host.done() and host.result().status == pb.STATUS_OK and not from_all:
            return Report(pb.STATUS_OK)
    else:
        return Report(pb.STATUS_OK, for_mediator=[order.result().for_mediator for order in asked])

    # One failure brings down every site. The host is the hub, so it knows best whose link went first.
    failed = {name: order.result() for name, order in zip(candidates, asked[1:], strict=True) if order.done()}
    if dropped := [name for name, reply in failed.items() if reply.status != pb.STATUS_OK and not reply.lost]:
        return Report(failed[dropped[0]].status, dropped)
    await asyncio.wait([host], timeout=_GRACE_SECONDS)
    if host.done() and host.result().status != pb.STATUS_OK:
        return Report(host.result().status, list(host.result().lost))
    return Report(next(reply.status for reply in failed.values() if reply.status != pb.STATUS_OK))
