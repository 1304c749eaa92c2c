"""The candidate's process. It only dials out."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from candidate_node.site import CandidateSite
from candidate_node.steward import Steward
from shared import logs
from shared.config import Config, Member
from shared.logs import log
from shared.node import in_background

_LOOK_SECONDS = 0.25


async def serve(member: Member) -> None:
    steward = Steward(member)
    site = CandidateSite(member, steward)
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(site.attendance.run())
            group.create_task(_follow_steward(steward, site.attendance.nudge))
            group.create_task(_follow_data(steward, member.config))
    finally:
        await site.close()


async def _follow_steward(steward: Steward, nudge: Callable[[], None]) -> None:
    """SQLite's `data_version` changes when another process, which is the steward's command, has written."""
    seen = None
    while True:
        try:
            if seen != (seen := steward.store.query("PRAGMA data_version")[0][0]):
                nudge()
        except Exception as error:
            log.error("state unreadable", cause=logs.cause(error))
        await asyncio.sleep(2 * _LOOK_SECONDS)


async def _follow_data(steward: Steward, config: Config) -> None:
    """Refresh the summaries when the file has changed and come to rest, or when the query is due."""

    def stamp() -> object:
        return config.source.stamp() or (config.source.url and time.monotonic() // (60 * config.refresh_minutes))

    summarised: object = object()
    while True:
        before = stamp()
        await asyncio.sleep(_LOOK_SECONDS)
        if summarised != before == stamp():
            summarised = before
            await in_background(partial(_refresh, steward))


def _refresh(steward: Steward) -> None:
    for fingerprint in {row[0] for row in steward.store.query("SELECT fingerprint FROM approvals")}:
        try:
            study = steward.consent.study(fingerprint)
            if steward.summaries.is_stale(study):
                reader = steward.summaries.refresh(study)
                log.info("data read", study=study.name, rows_used=reader.rows_used, rows_dropped=reader.dropped)
        except Exception as error:  # going dark over one bad row would tell the host of that row
            log.error("data unusable", cause=logs.cause(error), effect="the frozen summary stays in use")
