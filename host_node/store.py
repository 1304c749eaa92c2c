"""The host's fits, and what each round found."""

import json
from typing import Any, NamedTuple

from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import ENDED
from shared.store import Store


class Finding(NamedTuple):
    """The outcome of one session, with its candidates by name."""

    kind: str
    candidates: list[str]
    found: dict[str, Any]


class Record(NamedTuple):
    round: pb.Round
    study: str
    fit: str | None
    """A round keeps the fit that it began with, so that a candidate scored days later is ranked fairly."""
    trouble: str | None


class ResultStore(Store):
    APPLICATION_ID = 0x4D57_484F
    MIGRATIONS = (
        (
            "CREATE TABLE fits (key TEXT PRIMARY KEY, view TEXT NOT NULL, arrays BLOB NOT NULL)",
            """CREATE TABLE rounds (
                id TEXT PRIMARY KEY, round BLOB NOT NULL, ended INTEGER NOT NULL, study TEXT NOT NULL,
                fit TEXT, trouble TEXT)""",
            """CREATE TABLE findings (
                round TEXT, kind TEXT, candidates TEXT, found TEXT NOT NULL, PRIMARY KEY (round, kind, candidates))""",
        ),
    )

    def fit(self, key: str) -> bytes | None:
        rows = self.query("SELECT arrays FROM fits WHERE key = ?", key)
        return rows[0][0] if rows else None

    def save_fit(self, key: str, view: str, arrays: bytes) -> None:
        with self.transaction() as db:
            in_use = "SELECT fit FROM rounds WHERE NOT ended AND fit NOT NULL"
            db.execute(f"DELETE FROM fits WHERE view = ? AND key NOT IN ({in_use})", [view])
            db.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", [key, view, arrays])

    def record(self, id: str | None) -> Record | None:
        """That round, or the latest."""
        which = "WHERE id = ?" if id else "WHERE ? IS NULL ORDER BY rowid DESC LIMIT 1"
        rows = self.query(f"SELECT round, study, fit, trouble FROM rounds {which}", id or None)
        return Record(pb.Round.FromString(rows[0][0]), *rows[0][1:]) if rows else None

    def begin(self, record: Record) -> None:
        """The round's first finding takes this to the disk."""
        statement = """INSERT INTO rounds VALUES (?, ?, 0, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET fit = excluded.fit, trouble = excluded.trouble"""
        self.write(statement, record.round.id, record.round.SerializeToString(), *record[1:], durable=False)

    def update(self, round: pb.Round) -> None:
        row = round.SerializeToString(), round.state in ENDED, round.id
        self.write("UPDATE rounds SET round = ?, ended = ? WHERE id = ?", *row)

    def add(self, round: str, finding: Finding) -> None:
        row = round, finding.kind, json.dumps(finding.candidates), json.dumps(finding.found)
        self.write("INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?)", *row)

    def findings(self, round: str) -> list[Finding]:
        rows = self.query("SELECT kind, candidates, found FROM findings WHERE round = ? ORDER BY rowid", round)
        return [Finding(kind, json.loads(candidates), json.loads(found)) for kind, candidates, found in rows]
