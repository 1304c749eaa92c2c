"""The host's answers to the coordinator's orders."""

import asyncio
from functools import lru_cache

from host_node.exchange import Exchange
from host_node.fits import Fits
from host_node.ranking import finding_of
from host_node.store import Finding, Record, ResultStore
from shared import logs
from shared.config import Member
from shared.mpc.dealing import SiteMaterial
from shared.mpc.party import HOST, Party
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import Declined, offered_study, task_of
from shared.protocols.session import take_part
from shared.protocols.task import Kind
from shared.study import Study


@lru_cache(16)
def _stored_study(text: str) -> Study:
    return Study.parse(text, "a stored study")


class HostSite:
    def __init__(self, member: Member, store: ResultStore, exchange: Exchange) -> None:
        self._store, self._exchange, self._fits = store, exchange, Fits(member.config.source, store)
        self._listed = {study.fingerprint: study for study in map(Study.load, member.config.studies)}

    async def prepare(self) -> None:
        """Fit the listed studies before any round, so that no round's timing tells of the host's rows."""
        for study in self._listed.values():
            self._fits.load(await self._fits.current(study), study)

    async def on_offer(self, offer: pb.Offer) -> pb.Reply:
        record = self._store.record(offer.round.id)
        if not (record and record.fit):
            study = self._listed.get(offer.round.fingerprint) or offered_study(offer)
            try:
                self._require_consent(offer.round, study)
                record = Record(offer.round, offer.study, await self._fits.current(study), None)
            except Exception as error:  # its own analysts may read why, though nobody else may
                self._store.begin(Record(offer.round, offer.study, None, logs.cause(error)))
                raise
            self._store.begin(record)
        return self._finished(offer.round.id)

    def _require_consent(self, round: pb.Round, study: Study) -> None:
        """Whether its rows fit a study's ranges is itself a fact about them, and rewards disclose far more."""
        if round.fingerprint not in self._listed and (study.rewards or not round.started_by_analyst):
            who = "A rewards study" if study.rewards else "A study that an operator starts"
            raise Declined(pb.STATUS_NOT_APPROVED, f"{who} must be listed under `studies` in the host's config.")

    async def on_session(self, session: pb.Session) -> pb.Reply:
        record = self._store.record(session.round)
        if not (record and record.fit and record.round.fingerprint == session.fingerprint):
            raise Declined(pb.STATUS_UNAVAILABLE, "this round was never accepted here")
        task = task_of(session, self._listed.get(session.fingerprint) or _stored_study(record.study))
        prepared, names = self._fits.load(record.fit, task.study), list(session.candidates)
        async with self._exchange.links(session) as links:
            party = Party(HOST, 1 + len(names), SiteMaterial(session.seed, None), links)
            outcome = await take_part(party, task, prepared.holding)
        if outcome.for_mediator is not None:
            return pb.Reply(status=pb.STATUS_OK, for_mediator=outcome.for_mediator.tobytes())
        await asyncio.to_thread(self._store.add, session.round, finding_of(task, names, outcome, prepared.own))
        return pb.Reply(status=pb.STATUS_OK)

    async def on_update(self, round: pb.Round) -> pb.Reply:
        await asyncio.to_thread(self._store.update, round)
        return self._finished(round.id)

    async def on_reward(self, reward: pb.Reward) -> pb.Reply:
        finding = Finding(Kind.REWARDS, [], {"reward": dict(sorted(reward.estimate.items()))})
        await asyncio.to_thread(self._store.add, reward.round, finding)
        return pb.Reply(status=pb.STATUS_OK)

    def _finished(self, round: str) -> pb.Reply:
        reply = pb.Reply(status=pb.STATUS_OK)
        for finding in self._store.findings(round):
            reply.finished[finding.kind].names.extend(finding.candidates)
        return reply
