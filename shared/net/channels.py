"""Dialling another node, over mutual TLS that trusts that node's certificate alone. There is no plaintext mode."""

import base64
import os
from typing import Any
from urllib.parse import unquote_to_bytes

import grpc

from shared.config import Member
from shared.errors import InputError, LinkError, MergeworthError
from shared.net.federation import Card
from shared.net.keys import TLS_NAME
from shared.net.wire import MAX_MESSAGE_BYTES

BOTH_ENDS: dict[str, int | str] = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    # Firewalls drop idle streams, and a peer that vanishes must be noticed.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    # A window that starts wide spares a new link the round trips of growing it.
    "grpc.http2.lookahead_bytes": 4 << 20,
    "grpc.http2.bdp_probe": 0,
    "grpc.enable_channelz": 0,
}


def proxy_parts(proxy: str) -> tuple[str, str | None]:
    """Its address, and the header that holds its password. A URL parser would stop at a password's `#` or `/`."""
    user, _, address = proxy.removeprefix("http://").rpartition("@")
    header = f"Proxy-Authorization:Basic {base64.b64encode(unquote_to_bytes(user)).decode()}" if user else None
    return address.rstrip("/"), header


def _proxy_options(proxy: str | None) -> dict[str, int | str]:
    """The config alone decides. gRPC would obey `http_proxy`, even for loopback, and `no_proxy` over the config."""
    if not proxy:
        return {"grpc.enable_http_proxy": 0}
    os.environ.setdefault("no_grpc_proxy", "")  # it is read in place of `no_proxy`
    address, header = proxy_parts(proxy)
    return {"grpc.http_proxy": f"http://{address}", **({"grpc.http_connect_headers": header} if header else {})}


def _arguments(member: Member, peer: Card) -> tuple[str, grpc.ChannelCredentials, list[tuple[str, Any]]]:
    options = BOTH_ENDS | {
        "grpc.ssl_target_name_override": TLS_NAME,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 3000,
        "grpc.dns_min_time_between_resolutions_ms": 3000,
        "grpc.use_local_subchannel_pool": 1,
        "grpc.service_config_disable_resolution": 1,
        "grpc.enable_retries": 0,
    }
    options |= _proxy_options(member.config.proxy)
    credentials = grpc.ssl_channel_credentials(peer.certificate.encode(), member.key, member.card.certificate.encode())
    return f"dns:///{peer.address}", credentials, list(options.items())


def dial(member: Member, peer: Card) -> grpc.aio.Channel:
    return grpc.aio.secure_channel(*_arguments(member, peer))


def dial_blocking(member: Member, peer: Card) -> grpc.Channel:
    target, credentials, options = _arguments(member, peer)
    # Otherwise a stream has a thread of its own, which Ctrl-C at the wrong moment crashes or deadlocks.
    return grpc.secure_channel(target, credentials, [*options, ("SingleThreadedUnaryStream", 1)])


def explain(error: grpc.RpcError, peer: Card) -> MergeworthError:
    code, details = error.code(), "".join(filter(str.isprintable, error.details() or ""))[:2000]
    if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND):
        return InputError(details)
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED):
        return LinkError(f"no link to {peer} at {peer.address}. `mergeworth doctor` finds the cause.")
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return LinkError(f"{peer} runs an incompatible version of Mergeworth, or another role answers at its address.")
    return LinkError(f"{peer} refused: {details}")
