"""Takes one round from its start to the host's stored result. It can pick a round up again after a restart."""

import asyncio
import time
from contextlib import suppress

import numpy as np
from structlog.contextvars import bind_contextvars

from coordinator.dispatch import Dispatch
from coordinator.mediation import mediate
from coordinator.sessions import LONGEST_ORDER_SECONDS, Report, Sessions
from coordinator.store import RoundStore, Site
from shared import logs
from shared.logs import log
from shared.net.deadlines import within
from shared.net.federation import Role
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import state_word
from shared.protocols.task import MAX_ATTEMPTS, Kind, Task, kinds_of
from shared.store import StoreError
from shared.study import Study

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_PASSING = pb.STATUS_UNAVAILABLE, pb.STATUS_TIMEOUT


class Conductor:
    def __init__(
        self, round: pb.Round, study: Study, text: str, store: RoundStore, dispatch: Dispatch, sessions: Sessions
    ) -> None:
        self.round, self.ended = round, asyncio.Event()
        self._study, self._text, self._kinds = study, text, kinds_of(study, round.best)
        self._store, self._dispatch, self._sessions = store, dispatch, sessions
        self._host: Site = (Role.HOST, round.host)
        self._finished: dict[str, list[str]] = {}
        self._willing: set[str] = set()
        self.resumed = False
        self._letters: list[tuple[Site, pb.Order]] = []
        self._work: asyncio.Task[None] | None = None
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        if self._work:
            self._work.cancel()

    async def run(self) -> None:
        bind_contextvars(round=self.round.id)
        log.info("round started", study=self.round.study_name, host=self.round.host, by=self.round.started_by)
        try:
            if not self._cancelled:
                self._work = asyncio.create_task(self._compute())
                await self._work
        except asyncio.CancelledError:
            if not self._cancelled:
                raise  # the node is stopping, and will resume the round when it is back
        except Exception as error:
            log.error("round failed", cause=logs.cause(error))
        await self._conclude()

    async def _compute(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            news = self._dispatch.news
            self.round.state = pb.STATE_RUNNING
            host = asyncio.ensure_future(self._offer_to_host())
            await asyncio.gather(host, *(self._approach(candidate, host) for candidate in self._outstanding()))
            patient = time.time() < self.round.patient_until
            if not (host.result() or patient):
                return
            if host.result() and not (patient and self._outstanding()) and await self._compute_joint_kinds(patient):
                return
            self.round.state = pb.STATE_WAITING
            await self._dispatch.ask(self._host, pb.Order(update=self.round), self.round.timeout_seconds)
            await self._checkpoint()
            await asyncio.sleep(_FIRST_PAUSE / 2)
            with suppress(TimeoutError):
                await within(min(pause, self.round.patient_until - time.time()), news.wait())
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _checkpoint(self) -> None:
        """Attempts must outlast a crash, or a round that causes one would drain every budget."""
        with suppress(StoreError):
            await asyncio.to_thread(self._store.save, self.round)

    def _outstanding(self) -> list[pb.CandidateStatus]:
        settled = pb.STATUS_OK, pb.STATUS_TOO_FEW_ROWS
        waiting = (c for c in self.round.candidates if c.status not in settled and c.name not in self._willing)
        return [candidate for candidate in waiting if candidate.attempts < MAX_ATTEMPTS]

    async def _offer_to_host(self) -> bool:
        offer = pb.Order(offer=pb.Offer(round=self.round, study=self._text))
        reply = await self._dispatch.ask(self._host, offer, LONGEST_ORDER_SECONDS)
        self.round.host_status = reply.status
        self._note_finished(reply)
        return reply.status == pb.STATUS_OK

    def _note_finished(self, reply: pb.Reply) -> None:
        """The host's store is the truth: a reply can be lost after a score was saved."""
        self._finished |= {kind: list(names.names) for kind, names in reply.finished.items()}
        for candidate in self.round.candidates:
            if candidate.name in self._finished.get(self._kinds[0], ()):
                candidate.status = pb.STATUS_OK

    async def _offer_to(self, name: str) -> pb.Status:
        round = self.round
        public = pb.Round(id=round.id, fingerprint=round.fingerprint, host=round.host, started_by=round.started_by)
        offer = pb.Order(offer=pb.Offer(round=public, study=self._text))
        return (await self._dispatch.ask((Role.CANDIDATE, name), offer, round.timeout_seconds)).status

    async def _approach(self, candidate: pb.CandidateStatus, host: asyncio.Future[bool]) -> None:
        """No session begins, and so nothing is charged, until both sites have said yes."""
        status, host_ready = await self._offer_to(candidate.name), await host
        if candidate.status == pb.STATUS_OK:
            return
        candidate.status = pb.STATUS_PENDING if status == pb.STATUS_OK else status
        if status != pb.STATUS_OK or not host_ready:
            return
        if Kind.SCORE in self._kinds:
            candidate.attempts += 1
            if self.resumed:  # a first attempt is spared the write, so a crash can cost one attempt more
                await self._checkpoint()
            candidate.status = (await self._sessions.run(self.round, Task(self._study), [candidate.name])).status
        else:
            self._willing.add(candidate.name)

    async def _compute_joint_kinds(self, patient: bool) -> bool:
        for kind in self._kinds:
            if kind != Kind.SCORE and kind not in self._finished and not await self._compute_jointly(kind, patient):
                return False
        return True

    async def _compute_jointly(self, kind: Kind, patient: bool) -> bool:
        """False if a site is missing, and worth waiting for. Otherwise a candidate that drops out is left out, and
        the rest begin again on new masks."""
        members = [c for c in self.round.candidates if c.status == pb.STATUS_OK or c.name in self._willing]
        best = self.round.best if kind == Kind.BEST_SET else 0
        while self.round.joint_attempts[kind] < MAX_ATTEMPTS:
            statuses = await asyncio.gather(*(self._offer_to(member.name) for member in members))
            if not await self._offer_to_host() or kind in self._finished:
                return kind in self._finished or not patient
            if patient and any(status in _PASSING for status in statuses):
                return False
            members = self._without(members, {m.name: s for m, s in zip(members, statuses, strict=True)})
            if len(members) < max(best, 1):
                break
            names = [member.name for member in members]
            task = Task(self._study, kind, len(names), best)
            self.round.joint_attempts[kind] += 1
            await self._checkpoint()
            report = await self._sessions.run(self.round, task, names)
            if report.status == pb.STATUS_OK:
                if kind == Kind.REWARDS:
                    await self._mediate(task, names, report)
                self._note_finished(pb.Reply(finished={kind: pb.Names(names=names)}))
                break
            # The last attempt is kept for the members that are sound.
            if patient and self.round.joint_attempts[kind] < MAX_ATTEMPTS - 1:
                return False
            members = self._without(members, dict.fromkeys(report.at_fault, report.status))
        return True

    @staticmethod
    def _without(members: list[pb.CandidateStatus], statuses: dict[str, pb.Status]) -> list[pb.CandidateStatus]:
        leaving = {name: status for name, status in statuses.items() if status != pb.STATUS_OK}
        for member in members:
            if member.name in leaving and member.status != pb.STATUS_OK:
                member.status = leaving[member.name]
        return [member for member in members if member.name not in leaving]

    async def _mediate(self, task: Task, names: list[str], report: Report) -> None:
        """Rewards are stored with the round's end before any is sent, so that none is ever drawn twice."""
        shares = [np.frombuffer(share, np.int64) for share in report.for_mediator]
        mediation = await asyncio.to_thread(mediate, task, shares)
        self.round.welfare.update(mediation.welfare)
        sites = [self._host, *((Role.CANDIDATE, name) for name in names)]
        for site, estimate in zip(sites, mediation.rewards, strict=True):
            self._letters.append((site, pb.Order(reward=pb.Reward(round=self.round.id, estimate=estimate))))

    def _final(self) -> pb.Round:
        final = pb.Round()
        final.CopyFrom(self.round)
        for candidate in final.candidates:
            candidate.status = candidate.status or pb.STATUS_UNAVAILABLE
        scored = any(candidate.status == pb.STATUS_OK for candidate in final.candidates)
        final.state = pb.STATE_CANCELLED if self._cancelled else pb.STATE_DONE if scored else pb.STATE_FAILED
        final.incomplete[:] = [kind for kind in self._kinds if kind != Kind.SCORE and kind not in self._finished]
        final.seconds = time.time() - final.started_at
        return final

    async def _conclude(self) -> None:
        update = pb.Order(update=self._final())
        update.update.ClearField("welfare")
        reply = await self._dispatch.ask(self._host, update, self.round.timeout_seconds)
        if reply.status != pb.STATUS_OK:
            self._letters.append((self._host, update))
        self._note_finished(reply)
        final = self._final()
        while True:
            try:
                await asyncio.to_thread(self._store.save, final, self._letters)
                break
            except StoreError as error:
                log.error("cannot save the round", cause=str(error))
                await asyncio.sleep(5)
        await asyncio.gather(*(self._dispatch.deliver(site) for site in dict(self._letters)))
        self.round = final
        self.ended.set()
        log.info("round ended", status=state_word(final.state), seconds=round(final.seconds, 4))
