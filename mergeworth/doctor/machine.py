"""What a node needs of its own machine: its ports and its disk."""

import errno
import http.client
import os
import shutil
import socket
from contextlib import closing, suppress
from dataclasses import replace

from mergeworth.doctor.findings import Trouble
from mergeworth.doctor.link import check_hello, handshake
from mergeworth.doctor.route import connect
from shared.config import STATE, Member
from shared.net.federation import split_address

LEAST_FREE_BYTES = 100 << 20
_EVERYWHERE = {"[::]": "127.0.0.1", "0.0.0.0": "127.0.0.1"}


def check_port(member: Member, timeout: float) -> str:
    address = member.listens_at
    if _is_free(address, "listen"):
        return f"{address} is free, and the node is not running."
    shown = None
    with suppress(Trouble):
        shown, _ = handshake(member, connect(_local(address), None, timeout))
    if shown != member.card.x509:
        detail = f"something holds {address}, and it does not show this node's certificate."
        cure = "Restart the node if its key was replaced. Else stop what `ss -ltnp` shows there, or change `listen`."
        raise Trouble("port in use", detail, cure)
    direct = replace(member, config=member.config.model_copy(update={"proxy": None}))
    check_hello(direct, member.card.model_copy(update={"address": _local(address)}), timeout)
    return f"the node is running, at {address}."


def check_metrics(address: str, timeout: float) -> str:
    if _is_free(address, "metrics"):
        return f"{address} is free."
    link = http.client.HTTPConnection(*split_address(_local(address)), timeout=timeout)
    with suppress(OSError, http.client.HTTPException), closing(link):
        link.request("GET", "/metrics")
        if b"mergeworth_events" in link.getresponse().read(1 << 20):
            return f"served at {address}."
    raise Trouble("port in use", f"something else holds {address}.", "Stop it, or change `metrics`.")


def _local(address: str) -> str:
    name, _, port = address.rpartition(":")
    return f"{_EVERYWHERE.get(name, name)}:{port}"


def _is_free(address: str, key: str) -> bool:
    """The socket never listens, so a node that starts at this moment can still bind."""
    name, port = split_address(address.replace("[::]", "0.0.0.0"))
    try:
        with socket.socket(socket.AF_INET6 if ":" in name else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((name, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return False
        cure = f"Set `{key}` to an address of this machine, with a port above 1023."
        raise Trouble("cannot listen", f"{address}: {error.strerror}.", cure) from None
    return True


def check_disk(member: Member) -> str:
    state = member.config.path(STATE)
    for path in (state.parent, state):
        if path.exists() and not os.access(path, os.W_OK):
            raise Trouble("disk", f"this user cannot write to {path}.", "Give it to the node's user, and run as that.")
    if (free := shutil.disk_usage(state.parent).free) < LEAST_FREE_BYTES:
        cure = "Make room. A node whose disk is full declines every round."
        raise Trouble("disk", f"{state.parent} has {free >> 20} MiB free.", cure, "warning" if free >> 20 else "failed")
    return f"{free / 2**30:,.1f} GiB free."
