"""Waiting with a deadline."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def within(seconds: float, step: Awaitable[T]) -> T:
    """Raises TimeoutError. Python 3.11's `asyncio.wait_for` would lose a cancellation that comes as the step ends."""
    async with asyncio.timeout(seconds):
        return await step
