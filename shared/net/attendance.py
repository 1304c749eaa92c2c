"""A site's standing link to the coordinator: it takes orders, answers with fixed codes, and reconnects by itself."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from structlog.contextvars import bind_contextvars

from shared import logs
from shared.config import Member
from shared.logs import log
from shared.net.channels import dial, explain
from shared.net.links import LinkLost
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.v1 import mergeworth_pb2_grpc as rpc
from shared.net.wire import VERSIONED, Declined, status_word

MAX_OPEN_ORDERS = 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0


class Attendance:
    def __init__(self, member: Member, site: Any) -> None:
        """`site` has an async method for each kind of order that it takes, which returns a Reply or raises."""
        self._coordinator, self._site = member.federation.coordinator, site
        self._channel = dial(member, self._coordinator)
        self.dispatch = rpc.DispatchStub(self._channel)
        self._replies: asyncio.Queue[pb.Reply] = asyncio.Queue()

    def nudge(self) -> None:
        """Tell the coordinator that a waiting round might now get another answer."""
        if self._replies.empty():
            self._replies.put_nowait(pb.Reply())

    async def run(self) -> None:
        pause, complaint = _FIRST_PAUSE, ""
        async with self._channel:
            while True:
                began, trouble = time.monotonic(), "the coordinator closed the link"
                try:
                    await self._attend()
                except grpc.RpcError as error:
                    trouble = str(explain(error, self._coordinator))
                lasted = time.monotonic() - began > _LONGEST_PAUSE
                if lasted or trouble != complaint:
                    log.warning("disconnected", cause=trouble)
                pause, complaint = _FIRST_PAUSE if lasted else min(1.5 * pause, _LONGEST_PAUSE), trouble
                await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _attend(self) -> None:
        self._replies = asyncio.Queue()
        call, open_orders = self.dispatch.Attend(metadata=VERSIONED), dict[int, asyncio.Task[None]]()
        writer = asyncio.create_task(self._write(call))
        try:
            while isinstance(order := await call.read(), pb.Order):
                if not order.id:
                    log.info("connected")
                elif order.abort:
                    if order.id in open_orders:
                        open_orders[order.id].cancel()
                elif len(open_orders) >= MAX_OPEN_ORDERS or order.id in open_orders:
                    self._replies.put_nowait(pb.Reply(order=order.id, status=pb.STATUS_UNAVAILABLE))
                else:
                    open_orders[order.id] = asyncio.create_task(self._answer(order))
                    open_orders[order.id].add_done_callback(partial(open_orders.pop, order.id))
        finally:
            call.cancel()
            for task in (writer, *open_orders.values()):
                task.cancel()
            await asyncio.gather(writer, *open_orders.values(), return_exceptions=True)

    async def _write(self, call: Any) -> None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):  # the reader sees the same failure
            while True:
                await call.write(await self._replies.get())

    async def _answer(self, order: pb.Order) -> None:
        kind, began, details = order.WhichOneof("kind") or "unknown", time.perf_counter(), {}
        reply = pb.Reply(status=pb.STATUS_UNAVAILABLE)
        try:
            bind_contextvars(round=order.offer.round.id or order.session.round or order.update.id or order.reward.round)
            handler: Callable[[Any], Awaitable[pb.Reply]] = getattr(self._site, f"on_{kind}")
            reply = await handler(getattr(order, kind))
        except asyncio.CancelledError:
            details["cause"] = "it was called off"
        except Exception as error:
            details["cause"] = logs.cause(error)
            reply.status = error.status if isinstance(error, Declined) else pb.STATUS_UNAVAILABLE
            reply.lost.extend([error.peer] if isinstance(error, LinkLost) else [])
        reply.order = order.id
        self._replies.put_nowait(reply)
        seconds = round(time.perf_counter() - began, 4)
        (log.warning if details else log.info)(kind, status=status_word(reply.status), seconds=seconds, **details)
