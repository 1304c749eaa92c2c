"""What the steward has approved, for whom, and how much of each budget is left. By default: nothing."""

import sqlite3
from functools import lru_cache
from typing import Any

from candidate_node import audit
from candidate_node.store import CandidateStore
from shared.config import Policy
from shared.errors import InputError
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import Declined
from shared.study import Study

MAX_PENDING = 200
SHORT_FINGERPRINT = 16
_SHORTEST_PREFIX = 8


class Consent:
    def __init__(self, store: CandidateStore, policy: Policy) -> None:
        self._store, self._policy = store, policy
        self.study = lru_cache(64)(self._study)

    def _study(self, fingerprint: str) -> Study:
        """A study that this site was offered or has approved, by its fingerprint or the start of it."""
        prefix = fingerprint.lower() if len(fingerprint) >= _SHORTEST_PREFIX else "-"
        rows = self._store.query("SELECT study FROM studies WHERE substr(fingerprint, 1, ?) = ?", len(prefix), prefix)
        if len(rows) != 1:
            found = "several studies have" if rows else "no file, and no study known here, has"
            raise InputError(f"{fingerprint[:200]}: {found} that name or fingerprint. See `mergeworth study pending`.")
        return Study.parse(rows[0][0], "a stored study")

    def approve(self, study: Study, host: str, rounds: int) -> None:
        """Approving again sets what is left of the budget anew."""
        with self._store.transaction() as db:
            self._remember(db, study)
            db.execute("INSERT OR REPLACE INTO approvals VALUES (?, ?, ?)", [study.fingerprint, host, rounds])
            db.execute("DELETE FROM requests WHERE fingerprint = ? AND host = ?", [study.fingerprint, host])
            audit.append(db, "approved", study=study.name, fingerprint=study.fingerprint, host=host, rounds=rounds)

    def revoke(self, study: Study, host: str) -> None:
        """Withdraws an approval, or turns down a request."""
        with self._store.transaction() as db:
            where, key = "WHERE fingerprint = ? AND host = ?", [study.fingerprint, host]
            if not sum(db.execute(f"DELETE FROM {table} {where}", key).rowcount for table in ("approvals", "requests")):
                raise InputError(f"study {study.name!r} is neither approved nor waiting for host {host!r}.")
            audit.append(db, "revoked", study=study.name, fingerprint=study.fingerprint, host=host)

    def pending(self) -> list[dict[str, Any]]:
        return self._listed("requests")

    def approved(self) -> list[dict[str, Any]]:
        return self._listed("approvals")

    def _listed(self, table: str) -> list[dict[str, Any]]:
        rows = self._store.query(f"SELECT * FROM {table} ORDER BY rowid")
        return [{"study": self.study(row["fingerprint"]).name, **row} for row in rows]

    def epsilon_spent(self) -> float:
        return float(self._store.query("SELECT total(epsilon) FROM charges")[0][0])

    def is_approved(self, fingerprint: str, host: str) -> bool:
        return self._rounds_left(fingerprint, host) is not None

    def _rounds_left(self, fingerprint: str, host: str) -> int | None:
        rows = self._store.query("SELECT rounds_left FROM approvals WHERE fingerprint=? AND host=?", fingerprint, host)
        return rows[0][0] if rows else None

    def require(self, fingerprint: str, host: str) -> Study:
        """The study, if one more session of it may run for that host."""
        if (left := self._rounds_left(fingerprint, host)) is None:
            raise Declined(pb.STATUS_NOT_APPROVED, "the study is not approved for this host")
        study = self.study(fingerprint)
        if objection := self._policy.objection(study):
            raise Declined(pb.STATUS_NOT_APPROVED, objection)
        if not left:
            raise Declined(pb.STATUS_BUDGET_SPENT, "the approved rounds are spent")
        if (epsilon := study.disclosure.epsilon) and self.epsilon_spent() + epsilon > self._policy.total_epsilon + 1e-9:
            raise Declined(pb.STATUS_BUDGET_SPENT, "one more round would exceed [policy] total_epsilon")
        return study

    def note_request(self, study: Study, round: pb.Round) -> None:
        with self._store.transaction() as db:
            if db.execute("SELECT count(*) FROM requests").fetchone()[0] < MAX_PENDING:
                self._remember(db, study)
                row = study.fingerprint, round.host, round.started_by, audit.now()
                db.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?)", row)

    def charge(self, session: pb.Session) -> None:
        """Durable before any share leaves. The check and the charge are one transaction, so rounds cannot race."""
        with self._store.transaction() as db:
            epsilon = self.require(session.fingerprint, session.host).disclosure.epsilon or 0
            row = session.id, session.round, epsilon
            if not db.execute("INSERT OR IGNORE INTO charges VALUES (?, ?, ?)", row).rowcount:
                raise Declined(pb.STATUS_UNAVAILABLE, "this session has run before, so its masks are spent")
            spend = "UPDATE approvals SET rounds_left = rounds_left - 1 WHERE fingerprint = ? AND host = ?"
            db.execute(spend, [session.fingerprint, session.host])
            what = {"fingerprint": session.fingerprint, "host": session.host, "kind": session.kind, "epsilon": epsilon}
            audit.append(db, "charged", round=session.round, session=session.id, **what)

    @staticmethod
    def _remember(db: sqlite3.Connection, study: Study) -> None:
        db.execute("INSERT OR IGNORE INTO studies VALUES (?, ?)", [study.fingerprint, study.to_toml()])
