"""Who asked what, and what was sent. Each entry's hash covers the one before, so none can change unseen."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from candidate_node.store import CandidateStore
from shared.errors import MergeworthError

_GENESIS = "0" * 64


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _link(previous: str, entry: str) -> str:
    return hashlib.sha256((previous + entry).encode()).hexdigest()


def append(db: sqlite3.Connection, event: str, **details: Any) -> None:
    """In the caller's transaction, so that nothing happens without its entry."""
    last = db.execute("SELECT number, hash FROM audit ORDER BY number DESC LIMIT 1").fetchone()
    number, previous = last or (0, _GENESIS)
    entry = json.dumps({"number": number + 1, "time": now(), "event": event, **details})
    db.execute("INSERT INTO audit VALUES (?, ?, ?)", [number + 1, entry, _link(previous, entry)])


def entries(store: CandidateStore) -> Iterator[dict[str, Any]]:
    return (json.loads(row[0]) for row in store.query("SELECT entry FROM audit ORDER BY number"))


def verify(store: CandidateStore, earlier_head: str | None = None) -> tuple[int, str]:
    """The number of entries, and the last hash. Only a head noted elsewhere exposes a chain rewritten whole."""
    head, count, found, charged = _GENESIS, 0, earlier_head in (None, _GENESIS), set()
    with store.snapshot() as db:
        for count, (number, entry, hash) in enumerate(db.execute("SELECT * FROM audit ORDER BY number"), start=1):
            head = _link(head, str(entry))
            if (number, hash) != (count, head):
                raise MergeworthError(f"the audit trail is broken at entry {count}: it was changed or removed.")
            found |= head == earlier_head
            details = json.loads(entry)
            charged |= {details["session"]} if details["event"] == "charged" else set()
        if charged != {row[0] for row in db.execute("SELECT session FROM charges")}:
            raise MergeworthError("the audit trail and the budgets disagree: entries or charges were removed.")
    if not found:
        raise MergeworthError("the audit trail no longer holds that head: it was cut short or rewritten.")
    return count, head
