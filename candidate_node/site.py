"""A candidate's answers to the coordinator's orders. Masked shares go to the host, and fixed codes go back."""

import asyncio
import json
from collections import deque
from typing import Any

import grpc

from candidate_node import audit
from candidate_node.steward import Steward
from shared.config import Member
from shared.mpc.dealing import SiteMaterial
from shared.mpc.party import Party
from shared.net.attendance import Attendance
from shared.net.channels import dial
from shared.net.deadlines import within
from shared.net.federation import Role
from shared.net.links import StreamLink
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.v1 import mergeworth_pb2_grpc as rpc
from shared.net.wire import SESSION_KEY, VERSIONED, Declined, offered_study, session_digest, status_word, task_of
from shared.protocols.session import take_part
from shared.protocols.task import Holding
from shared.study.columns import printable

_DIAL_SECONDS = 10


class CandidateSite:
    def __init__(self, member: Member, steward: Steward) -> None:
        self._member, self._steward = member, steward
        self._hosts: dict[str, grpc.aio.Channel] = {}
        self._answered: deque[tuple[str, int]] = deque(maxlen=256)
        self.attendance = Attendance(member, self)

    async def close(self) -> None:
        await asyncio.gather(*(channel.close() for channel in self._hosts.values()))

    async def on_offer(self, offer: pb.Offer) -> pb.Reply:
        round, consent, status = offer.round, self._steward.consent, pb.STATUS_UNAVAILABLE
        self._member.federation.member(Role.HOST, round.host)
        printable(round.id + round.started_by + round.fingerprint)
        try:
            if not consent.is_approved(round.fingerprint, round.host):
                await asyncio.to_thread(lambda: consent.note_request(offered_study(offer), round))
            self._steward.summaries.frozen(consent.require(round.fingerprint, round.host))
            await self._reach(round.host)
            status = pb.STATUS_OK
        except Declined as refusal:
            status = refusal.status
            raise
        finally:
            if (round.id, status) not in self._answered:  # a waiting round asks many times
                asked = {"fingerprint": round.fingerprint, "host": round.host, "by": round.started_by}
                durable = status != pb.STATUS_OK  # or else the charge takes it to the disk
                await self._audit("asked", durable, round=round.id, **asked, answer=status_word(status))
                self._answered.append((round.id, status))
        return pb.Reply(status=status)

    async def _reach(self, host: str) -> grpc.aio.Channel:
        """A host that cannot be reached must cost no budget."""
        card = self._member.federation.member(Role.HOST, host)
        if host not in self._hosts:
            self._hosts[host] = dial(self._member, card)
        try:
            await within(_DIAL_SECONDS, self._hosts[host].channel_ready())
        except TimeoutError:
            why = f"no link to {card} at {card.address}. `mergeworth doctor` finds the cause."
            raise Declined(pb.STATUS_UNAVAILABLE, why) from None
        return self._hosts[host]

    async def on_session(self, session: pb.Session) -> pb.Reply:
        task = task_of(session, self._steward.consent.require(session.fingerprint, session.host))
        rank, timeout = 1 + list(session.candidates).index(self._member.card.name), session.timeout_seconds
        holding, channel = Holding(summary=self._steward.summaries.frozen(task.study)), await self._reach(session.host)
        # Before the link opens: if it broke over a refusal, the host would report that in place of the reason.
        await asyncio.to_thread(self._steward.consent.charge, session)

        calls: list[Any] = [
            rpc.ExchangeStub(channel).Join(metadata=(*VERSIONED, (SESSION_KEY, session_digest(session))))
        ]
        link, corrections = StreamLink(calls[0], session.host, timeout), None
        if rank == task.candidates:
            calls.append(self.attendance.dispatch.Deal(pb.DealRequest(session=session.id), metadata=VERSIONED))
            corrections = StreamLink(calls[1], "the dealer", timeout).next_chunk
        reply = pb.Reply(status=pb.STATUS_OK)
        try:
            party = Party(rank, 1 + task.candidates, SiteMaterial(session.seed, corrections), [link])
            outcome = await take_part(party, task, holding)
            await link.in_time(calls[0].code())  # the host ends the call once it has the last share
            if outcome.for_mediator is not None:
                reply.for_mediator = outcome.for_mediator.tobytes()
            return reply
        finally:
            for call in calls:
                call.cancel()
            if link.messages_sent:
                sent = {
                    "messages": link.messages_sent,
                    "bytes": link.bytes_sent,
                    "to_mediator": len(reply.for_mediator),
                }
                await self._audit("sent", True, round=session.round, session=session.id, host=session.host, **sent)

    async def on_reward(self, reward: pb.Reward) -> pb.Reply:
        row = reward.round, json.dumps(dict(reward.estimate), sort_keys=True)
        await asyncio.to_thread(self._steward.store.write, "INSERT OR IGNORE INTO rewards VALUES (?, ?)", *row)
        return pb.Reply(status=pb.STATUS_OK)

    async def _audit(self, event: str, durable: bool, **details: Any) -> None:
        def write() -> None:
            with self._steward.store.transaction(durable) as db:
                audit.append(db, event, **details)

        await asyncio.shield(asyncio.to_thread(write))
