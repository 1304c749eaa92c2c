"""The host's process."""

import json
from typing import Any

import grpc

from host_node.exchange import Exchange
from host_node.ranking import result_of
from host_node.site import HostSite
from host_node.store import ResultStore
from shared import logs
from shared.config import STATE, Member
from shared.logs import log
from shared.net.attendance import Attendance
from shared.net.federation import Role
from shared.net.guard import Refusal
from shared.net.server import listening
from shared.net.v1 import mergeworth_pb2 as pb


class Results:
    def __init__(self, store: ResultStore) -> None:
        self._store = store

    async def Get(self, request: pb.RoundQuery, context: Any) -> pb.Result:
        if (record := self._store.record(request.id)) is None:
            which = f"no round {request.id[:64]!r}" if request.id else "no round yet"
            raise Refusal(grpc.StatusCode.NOT_FOUND, f"the host has {which}. See `mergeworth round list`.")
        return pb.Result(json=json.dumps(result_of(record, self._store.findings(record.round.id))), study=record.study)


async def serve(member: Member) -> None:
    store, exchange = ResultStore(member.config.path(STATE)), Exchange()
    site = HostSite(member, store, exchange)
    services = {
        "Exchange": (exchange, lambda card: card.role == Role.CANDIDATE),
        "Results": (Results(store), lambda card: card.role == Role.ANALYST and card.host == member.card.name),
    }
    async with listening(member, services):
        try:
            await site.prepare()
        except Exception as error:  # earlier results must stay readable, and the data may yet be mended
            log.error("data unusable", cause=logs.cause(error))
        await Attendance(member, site).run()
