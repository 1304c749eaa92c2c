"""Runs straight-line protocol code, CrypTen's included, against asynchronous links.

A protocol runs in a greenlet, and `wait` hands each send and receive to the event loop. A small step takes
less time than waking another thread does, so light protocols step on the loop and heavy ones on a thread.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")


def wait(awaitable: Awaitable[T]) -> T:
    parent = getcurrent().parent
    assert parent is not None, "only a protocol under `run` can wait"
    try:
        return parent.switch(awaitable)
    finally:
        if asyncio.iscoroutine(awaitable):
            awaitable.close()  # a cancelled protocol may never have had it awaited


async def run(protocol: Callable[[], T], *, heavy: bool) -> T:
    context = contextvars.copy_context()
    thread = ThreadPoolExecutor(1, "protocol") if heavy else None

    async def step(function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(thread.submit(function, *arguments)) if thread else function(*arguments)

    child = await step(greenlet, protocol)  # a greenlet belongs to the thread that made it
    child.gr_context = context
    try:
        request = await step(child.switch)
        while child:
            request = await step(child.switch, await request)
        return request
    finally:  # after a failure or a cancellation, unwind the protocol, which frees its shares
        if thread:
            thread.submit(child.throw)
            thread.shutdown(wait=False)
        else:
            child.throw()
