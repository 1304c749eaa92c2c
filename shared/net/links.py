"""A session's link over a gRPC stream. Every wait has a deadline, and every message the size that the study fixes."""

from collections.abc import Awaitable
from typing import Any

import grpc

from shared.net.deadlines import within
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import CHUNK_BYTES, Declined


class LinkLost(Declined):
    def __init__(self, peer: str, what: str, status: pb.Status = pb.STATUS_UNAVAILABLE) -> None:
        super().__init__(status, f"the link to {peer!r} {what}")
        self.peer = peer


class StreamLink:
    def __init__(self, stream: Any, peer: str, timeout: float) -> None:
        """`stream` is either end of an RPC that streams chunks."""
        self._stream, self._peer, self._timeout = stream, peer, timeout
        self.messages_sent = self.bytes_sent = 0

    async def send(self, message: bytes) -> None:
        self.messages_sent += 1
        self.bytes_sent += len(message)
        for start in range(0, len(message), CHUNK_BYTES):
            await self.in_time(self._stream.write(pb.Chunk(data=message[start : start + CHUNK_BYTES])))

    async def receive(self, size: int) -> bytes:
        chunks = []
        for start in range(0, size, CHUNK_BYTES):
            chunks.append(await self.next_chunk())
            if len(chunks[-1]) != min(CHUNK_BYTES, size - start):
                raise LinkLost(self._peer, "carried a message of the wrong size")
        return b"".join(chunks)

    async def next_chunk(self) -> bytes:
        chunk = await self.in_time(self._stream.read())
        if not isinstance(chunk, pb.Chunk) or not (data := chunk.data):
            raise LinkLost(self._peer, "ended early")
        return data

    async def in_time(self, step: Awaitable[Any]) -> Any:
        try:
            return await within(self._timeout, step)
        except TimeoutError:
            raise LinkLost(self._peer, f"was silent for {self._timeout:g} s", pb.STATUS_TIMEOUT) from None
        except Exception as error:  # gRPC raises several unrelated types, some of them private
            details = f": {error.details()}" if isinstance(error, grpc.aio.AioRpcError) else ""
            raise LinkLost(self._peer, f"broke{details}") from None
