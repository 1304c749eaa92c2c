"""Where a candidate's stream meets the host's side of the same session. Either may arrive first."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc

from shared.net.deadlines import within
from shared.net.guard import Refusal, caller
from shared.net.links import LinkLost, StreamLink
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import SESSION_KEY, session_digest

_EARLY_SECONDS = 30


@dataclass
class _Meeting:
    stream: Any = None
    expected: asyncio.Event = field(default_factory=asyncio.Event)
    joined: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Exchange:
    def __init__(self) -> None:
        self._meetings: dict[tuple[str, str], _Meeting] = {}

    async def Join(self, chunks: Any, context: Any) -> None:
        await context.send_initial_metadata(())  # or a cancelled first write would keep gRPC from ending the call
        key = dict(context.invocation_metadata()).get(SESSION_KEY, ""), caller.get().name
        meeting = self._meetings.setdefault(key, _Meeting())
        if meeting.joined.is_set():
            raise Refusal(grpc.StatusCode.PERMISSION_DENIED, "this candidate has already joined that session.")
        meeting.stream = context
        meeting.joined.set()
        try:
            await within(_EARLY_SECONDS, meeting.expected.wait())
            await meeting.over.wait()
        except TimeoutError:
            raise Refusal(grpc.StatusCode.NOT_FOUND, "the host knows no such session with this candidate.") from None
        finally:
            if not meeting.expected.is_set():
                del self._meetings[key]

    @asynccontextmanager
    async def links(self, session: pb.Session) -> AsyncIterator[list[StreamLink]]:
        """A link to each of the session's candidates, in rank order."""
        digest, timeout = session_digest(session), session.timeout_seconds
        meetings = {name: self._meetings.setdefault((digest, name), _Meeting()) for name in session.candidates}
        try:
            for meeting in meetings.values():
                meeting.expected.set()
            for name, meeting in meetings.items():
                try:
                    await within(timeout, meeting.joined.wait())
                except TimeoutError:
                    raise LinkLost(name, "never opened", pb.STATUS_TIMEOUT) from None
            yield [StreamLink(meeting.stream, name, timeout) for name, meeting in meetings.items()]
        finally:
            for name, meeting in meetings.items():
                meeting.over.set()
                self._meetings.pop((digest, name), None)
