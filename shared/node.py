"""The life of a node's process: logs, metrics, notice of expiring certificates, and a clean stop."""

import asyncio
import contextvars
import ctypes
import fcntl
import gc
import os
import platform
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar

import structlog
import uvloop

from shared import logs
from shared.config import STATE, Member
from shared.errors import InputError
from shared.logs import log
from shared.store import checkpoint

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

T = TypeVar("T")
Serve = Callable[[Member], Coroutine[Any, Any, None]]


def run_node(serve: Serve, member: Member) -> int:
    """Serve until SIGTERM or SIGINT. Returns the exit code."""
    os.umask(0o077)
    _be_the_only_one(member)
    observers = []
    if member.config.metrics:
        from shared.metrics import serve_metrics

        observers.append(serve_metrics(member.config.metrics, member.card))
    logs.configure(*observers)
    structlog.contextvars.bind_contextvars(node=member.card.name, role=member.card.role)
    _tune_memory()
    log.info("starting", version=version("mergeworth"))
    try:
        uvloop.run(_until_stopped(serve, member))
    except Exception as error:
        log.error("failed", cause=logs.cause(error))
        return 1
    checkpoint(member.config.path(STATE))
    log.info("stopped")
    return 0


def _tune_memory() -> None:
    gc.freeze()  # a full collection of torch's modules would take longer than a round
    if platform.libc_ver()[0] == "glibc":  # it would hand each step's arrays back to the kernel, and fault them in anew
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 16 << 20)


def _be_the_only_one(member: Member) -> None:
    """A candidate has no port to clash over, and two copies would take each other's link for ever."""
    lock = member.config.path("node.lock")
    try:
        fcntl.lockf(os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)  # until the exit
    except BlockingIOError:
        raise InputError(f"{lock.parent}: this node is already running. Stop it before you start it again.") from None


async def _until_stopped(serve: Serve, member: Member) -> None:
    serving, announcing = asyncio.create_task(serve(member)), asyncio.create_task(_announce_expiries(member))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    announcing.cancel()


async def _announce_expiries(member: Member) -> None:
    while True:
        for card in member.federation.expiring():
            cure = "its owner runs `mergeworth init --renew`, and everyone accepts a new federation file"
            log.warning("certificate expiring", member=str(card), expires=card.expires.isoformat(), cure=cure)
        await asyncio.sleep(24 * 3600)


def in_background(work: Callable[[], T]) -> asyncio.Future[T]:
    """For reading and fitting, which can take minutes. Unlike `asyncio.to_thread`, it does not delay a stop."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # Polars panics with a BaseException
            future.set_exception(error if isinstance(error, Exception) else RuntimeError())

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(future)
