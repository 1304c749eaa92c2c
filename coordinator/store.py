"""The coordinator's rounds, and the orders that a site has yet to receive."""

from collections.abc import Iterable

from shared.net.federation import Role
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import ENDED
from shared.store import Store

Site = tuple[Role, str]


class RoundStore(Store):
    APPLICATION_ID = 0x4D57_434F
    MIGRATIONS = (
        (
            """CREATE TABLE rounds (
                id TEXT PRIMARY KEY, host TEXT NOT NULL, ended INTEGER NOT NULL, round BLOB NOT NULL,
                request BLOB NOT NULL, request_key TEXT UNIQUE)""",
            "CREATE INDEX rounds_by_host ON rounds (host)",
            "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, role TEXT, site TEXT, message BLOB NOT NULL)",
        ),
    )

    def add(self, round: pb.Round, request: pb.StartRequest, key: str | None) -> None:
        row = round.id, round.host, round.SerializeToString(), request.SerializeToString(), key
        self.write("INSERT INTO rounds VALUES (?, ?, 0, ?, ?, ?)", *row)

    def save(self, round: pb.Round, undelivered: Iterable[tuple[Site, pb.Order]] = ()) -> None:
        letters = [(*site, order.SerializeToString()) for site, order in undelivered]
        # If a power cut undoes a round's good end, the round resumes, finds its work done, and ends again.
        with self.transaction(durable=bool(letters) or round.state != pb.STATE_DONE) as db:
            row = round.state in ENDED, round.SerializeToString(), round.id
            db.execute("UPDATE rounds SET ended = ?, round = ? WHERE id = ? AND NOT ended", row)
            db.executemany("INSERT INTO outbox (role, site, message) VALUES (?, ?, ?)", letters)

    def get(self, id: str) -> pb.Round | None:
        rows = self.query("SELECT round FROM rounds WHERE id = ?", id)
        return pb.Round.FromString(rows[0][0]) if rows else None

    def requested(self, key: str | None) -> tuple[str, pb.StartRequest] | None:
        rows = self.query("SELECT id, request FROM rounds WHERE request_key = ?", key)
        return (rows[0][0], pb.StartRequest.FromString(rows[0][1])) if rows else None

    def latest_ids(self, host: str | None, limit: int) -> list[str]:
        rows = self.query("SELECT id FROM rounds WHERE host = ifnull(?, host) ORDER BY rowid DESC LIMIT ?", host, limit)
        return [row[0] for row in rows]

    def unfinished(self) -> list[tuple[pb.Round, pb.StartRequest]]:
        rows = self.query("SELECT round, request FROM rounds WHERE NOT ended")
        return [(pb.Round.FromString(round), pb.StartRequest.FromString(request)) for round, request in rows]

    def undelivered(self, site: Site) -> list[tuple[int, pb.Order]]:
        rows = self.query("SELECT id, message FROM outbox WHERE role = ? AND site = ? ORDER BY id", *site)
        return [(id, pb.Order.FromString(message)) for id, message in rows]

    def delivered(self, id: int) -> None:
        self.write("DELETE FROM outbox WHERE id = ?", id)
