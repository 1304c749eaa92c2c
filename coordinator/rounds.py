"""The RPCs of operators and analysts. An analyst sees only the rounds of its own host."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import grpc

from coordinator.conductor import Conductor
from coordinator.dispatch import Dispatch
from coordinator.requests import new_round
from coordinator.sessions import Sessions
from coordinator.store import RoundStore
from shared.errors import InputError
from shared.net.deadlines import within
from shared.net.federation import SITES, Federation
from shared.net.guard import Refusal, caller
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import ENDED
from shared.store import StoreError
from shared.study import Study

MAX_OPEN_ROUNDS = 64
_REJOIN_SECONDS = 20
_LOOK_SECONDS, _HEARTBEAT_SECONDS = 0.25, 5


class Rounds:
    def __init__(self, federation: Federation, store: RoundStore, dispatch: Dispatch) -> None:
        self._federation, self._store, self._dispatch, self._sessions = federation, store, dispatch, Sessions(dispatch)
        self._open: dict[str, tuple[Conductor, asyncio.Task[None]]] = {}

    def resume(self) -> None:
        for round, request in self._store.unfinished():
            round.patient_until = max(round.patient_until, time.time() + _REJOIN_SECONDS)
            self._conduct(round, Study.parse(request.study, "a stored study"), request.study).resumed = True

    async def stop(self) -> None:
        tasks = [task for _, task in self._open.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _conduct(self, round: pb.Round, study: Study, text: str) -> Conductor:
        conductor = Conductor(round, study, text, self._store, self._dispatch, self._sessions)
        task = asyncio.create_task(conductor.run())
        self._open[round.id] = conductor, task
        task.add_done_callback(lambda _: self._open.pop(round.id))
        return conductor

    def _find(self, id: str) -> pb.Round:
        round = self._open[id][0].round if id in self._open else self._store.get(id)
        if round is None or caller.get().host not in (None, round.host):
            raise Refusal(grpc.StatusCode.NOT_FOUND, f"there is no round {id[:64]!r}. See `mergeworth round list`.")
        shown = pb.Round()
        shown.CopyFrom(round)
        if caller.get().host:
            shown.ClearField("welfare")
        return shown

    async def Start(self, request: pb.StartRequest, context: Any) -> pb.Round:
        """It never yields, so that two copies of one request cannot both start a round."""
        by = caller.get()
        key = json.dumps([by.role, by.name, request.request_id]) if request.request_id else None
        if earlier := self._store.requested(key):
            if earlier[1] != request:
                raise InputError("this request id was already used for a different request. Choose another.")
            return self._find(earlier[0])
        if len(self._open) >= MAX_OPEN_ROUNDS:
            why = f"{MAX_OPEN_ROUNDS} rounds are open, which is the limit. Wait for one, or cancel one."
            raise Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, why)
        round, study = new_round(request, by, self._federation)
        try:
            self._store.add(round, request, key)
        except StoreError as error:
            raise Refusal(grpc.StatusCode.INTERNAL, f"it cannot save the round: {error}") from None
        self._conduct(round, study, request.study)
        return round

    async def Get(self, request: pb.RoundQuery, context: Any) -> pb.Round:
        return self._find(request.id)

    async def Watch(self, request: pb.RoundQuery, context: Any) -> AsyncIterator[pb.Round]:
        sent, sent_at = None, 0.0
        while True:
            round = self._find(request.id)
            if round != sent or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                yield round
                sent, sent_at = round, time.monotonic()
            if round.state in ENDED:
                return
            await self._until_ended(round.id, _LOOK_SECONDS)

    async def _until_ended(self, id: str, timeout: float) -> None:
        if id in self._open:
            with suppress(TimeoutError):
                await within(timeout, self._open[id][0].ended.wait())
        elif self._find(id).state not in ENDED:  # the node is stopping
            await asyncio.sleep(timeout)

    async def List(self, request: pb.ListRequest, context: Any) -> pb.RoundList:
        ids = self._store.latest_ids(caller.get().host, min(request.limit or 20, 100))
        return pb.RoundList(rounds=[self._find(id) for id in ids])

    async def Cancel(self, request: pb.RoundQuery, context: Any) -> pb.Round:
        if self._find(request.id).id in self._open:
            self._open[request.id][0].cancel()
            await self._until_ended(request.id, _HEARTBEAT_SECONDS)
        return self._find(request.id)

    async def Sites(self, request: pb.SitesRequest, context: Any) -> pb.SiteList:
        sites = pb.SiteList()
        for card in self._federation.members:
            if card.role in SITES:
                connected, expires = self._dispatch.is_connected((card.role, card.name)), card.expires.timestamp()
                sites.sites.add(name=card.name, role=card.role, connected=connected, certificate_expires=expires)
        return sites
