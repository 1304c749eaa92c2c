"""The links that sites hold open to the coordinator, and the orders that go down them."""

import asyncio
import itertools
from contextlib import suppress
from typing import Any

from coordinator.dealer import Dealer
from coordinator.store import RoundStore, Site
from shared.logs import log
from shared.net.deadlines import within
from shared.net.guard import caller
from shared.net.v1 import mergeworth_pb2 as pb
from shared.store import StoreError

_DELIVERY_SECONDS = 30


class _Link:
    def __init__(self) -> None:
        self.orders: asyncio.Queue[pb.Order] = asyncio.Queue()
        self.awaited: dict[int, asyncio.Future[pb.Reply]] = {}
        self.closed = asyncio.Event()


class Dispatch:
    def __init__(self, store: RoundStore) -> None:
        self._store, self._ids = store, itertools.count(1)
        self._links: dict[Site, _Link] = {}
        self.dealer = Dealer()
        self.Deal = self.dealer.Deal
        self.news = asyncio.Event()
        """Set, and replaced, when a site connects or its approvals change."""

    def is_connected(self, site: Site) -> bool:
        return site in self._links

    async def ask(self, site: Site, order: pb.Order, timeout: float) -> pb.Reply:
        """A site that is offline or silent answers too, with that status. Cancelling calls the order off."""
        if (link := self._links.get(site)) is None:
            return pb.Reply(status=pb.STATUS_UNAVAILABLE)
        order.id = next(self._ids)
        answer = link.awaited[order.id] = asyncio.get_running_loop().create_future()
        link.orders.put_nowait(order)
        try:
            return await within(timeout, answer)
        except TimeoutError:
            return pb.Reply(status=pb.STATUS_TIMEOUT)
        finally:
            if link.awaited.pop(order.id).cancelled():
                link.orders.put_nowait(pb.Order(id=order.id, abort=True))

    async def deliver(self, site: Site) -> None:
        """Empty a site's outbox. Its orders are idempotent, so a second delivery does no harm."""
        with suppress(StoreError):
            for id, order in self._store.undelivered(site):
                if (await self.ask(site, order, _DELIVERY_SECONDS)).status == pb.STATUS_OK:
                    await asyncio.to_thread(self._store.delivered, id)

    async def Attend(self, replies: Any, context: Any) -> None:
        await context.send_initial_metadata(())  # or a cancelled first write would keep gRPC from ending the call
        site, link = (caller.get().role, caller.get().name), _Link()
        if site in self._links:  # it came back before its old link was found dead
            self._links[site].closed.set()
        self._links[site] = link
        link.orders.put_nowait(pb.Order())
        log.info("site connected", site=str(caller.get()))
        self._announce()
        work = self._write(link, context), self._read(link, context), self._redeliver(site), link.closed.wait()
        tasks = [asyncio.create_task(part) for part in work]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if self._links.get(site) is link:
                del self._links[site]
            for answer in link.awaited.values():
                if not answer.done():
                    answer.set_result(pb.Reply(status=pb.STATUS_UNAVAILABLE))
            for task in tasks:
                task.cancel()
            log.info("site disconnected", site=str(caller.get()))
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _write(self, link: _Link, context: Any) -> None:
        while True:
            await context.write(await link.orders.get())

    async def _read(self, link: _Link, context: Any) -> None:
        while isinstance(reply := await context.read(), pb.Reply):
            if not reply.order:
                self._announce()
            elif (answer := link.awaited.get(reply.order)) and not answer.done():
                if reply.status == pb.STATUS_PENDING or reply.status not in pb.Status.values():
                    reply.status = pb.STATUS_UNAVAILABLE
                answer.set_result(reply)

    async def _redeliver(self, site: Site) -> None:
        while True:
            await self.deliver(site)
            await asyncio.sleep(_DELIVERY_SECONDS)

    def _announce(self) -> None:
        self.news.set()
        self.news = asyncio.Event()
