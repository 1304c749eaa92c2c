"""The listening side of a coordinator or a host, with health, reflection and `Hello` for every member."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from shared.config import Member
from shared.errors import InputError
from shared.logs import log
from shared.net.channels import BOTH_ENDS
from shared.net.guard import Guard, Rule
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.v1 import mergeworth_pb2_grpc as rpc
from shared.net.wire import PROTOCOL

MAX_CONCURRENT_RPCS = 4000

_OPTIONS = BOTH_ENDS | {
    "grpc.so_reuseport": 0,  # or a second node would share the port in silence
    "grpc.http2.min_ping_interval_without_data_ms": 10_000,
    "grpc.max_concurrent_streams": 256,
}


class _Node:
    def __init__(self, member: Member) -> None:
        self._member = member

    async def Hello(self, request: pb.HelloRequest, context: Any) -> pb.HelloReply:
        fingerprint = self._member.federation.fingerprint
        return pb.HelloReply(version=version("mergeworth"), protocol=PROTOCOL, time=time.time(), federation=fingerprint)


@asynccontextmanager
async def listening(member: Member, services: Mapping[str, tuple[Any, Rule]]) -> AsyncIterator[None]:
    """`services` gives, for each service of the contract, its servicer and who may call it."""
    services = {"Node": (_Node(member), _any_member), **services}
    rules = {f"{pb.DESCRIPTOR.package}.{name}": rule for name, (_, rule) in services.items()}
    rules |= dict.fromkeys((health.SERVICE_NAME, reflection.SERVICE_NAME), _any_member)
    server = grpc.aio.server(
        interceptors=[Guard(member.federation, rules)],
        options=list(_OPTIONS.items()),
        maximum_concurrent_rpcs=MAX_CONCURRENT_RPCS,
    )
    for name, (servicer, _) in services.items():
        getattr(rpc, f"add_{name}Servicer_to_server")(servicer, server)
    healthy = health.aio.HealthServicer()
    for name in rules:
        await healthy.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(healthy, server)
    reflection.enable_server_reflection(list(rules), server)

    pinned = "".join(card.certificate for card in member.federation.members).encode()
    own = [(member.key, member.card.certificate.encode())]
    address = member.listens_at
    try:
        server.add_secure_port(address, grpc.ssl_server_credentials(own, pinned, require_client_auth=True))
    except RuntimeError:
        raise InputError(f"cannot listen at {address}. Stop whatever uses that port, or change `listen`.") from None
    await server.start()
    log.info("listening", address=address)
    try:
        yield
    finally:
        await healthy.enter_graceful_shutdown()
        await server.stop(grace=0.2)


def _any_member(card: object) -> bool:
    return True
