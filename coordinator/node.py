"""The coordinator's process."""

import asyncio

from coordinator.dispatch import Dispatch
from coordinator.rounds import Rounds
from coordinator.store import RoundStore
from shared.config import STATE, Member
from shared.net.federation import SITES, Role
from shared.net.server import listening


async def serve(member: Member) -> None:
    store = RoundStore(member.config.path(STATE))
    dispatch = Dispatch(store)
    rounds = Rounds(member.federation, store, dispatch)
    services = {
        "Rounds": (rounds, lambda card: card.role in (Role.OPERATOR, Role.ANALYST)),
        "Dispatch": (dispatch, lambda card: card.role in SITES),
    }
    async with listening(member, services):
        rounds.resume()
        try:
            await asyncio.Future()
        finally:
            await rounds.stop()
