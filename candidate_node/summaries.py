"""The frozen summaries from which a candidate answers. A round never reads the data, so its timing shows nothing.

Two rounds that are one patient apart would tell the host about that patient. So a summary is replaced only by
one that differs in at least ten rows, from it and from each recent one: a table that comes back to nearly an
earlier state, as after a half-written export, gets that state's summary again.
"""

from functools import lru_cache

from candidate_node import audit
from candidate_node.store import CandidateStore
from shared.data.reader import Reader
from shared.data.rows import MIN_ROWS, Floats
from shared.data.sketch import Sketch
from shared.data.source import Source
from shared.documents import digest
from shared.errors import InputError
from shared.models import model_of
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import Declined
from shared.protocols.admission import rows_needed
from shared.protocols.regression import Regression
from shared.store import pack_arrays, unpack_arrays
from shared.study import Study

_REMEMBERED = 16


class Summaries:
    def __init__(self, store: CandidateStore, source: Source) -> None:
        self._store, self._source = store, source
        self._load = lru_cache(8)(self._unpack)

    def _stamp(self) -> str | None:
        stamp = self._source.stamp()
        return None if stamp is None else digest({"source": self._source.model_dump_json(), "file": stamp})

    def is_stale(self, study: Study) -> bool:
        """Whether the data may have changed since it was last read. A database always may."""
        return not self._store.query("SELECT 1 FROM readings WHERE view = ? AND source = ?", study.view, self._stamp())

    def refresh(self, study: Study) -> Reader:
        """Read the data, and freeze its summary if the rule allows. Returns the reader, for its counts."""
        reader, sketch = Reader(study, self._source, outcome=bool(study.rewards)), Sketch()
        private = bool(study.disclosure.epsilon)  # then every change counts: see shared.protocols.noise
        stamp, batches = self._stamp(), sketch.watch(reader, None if private else study)
        summary = Regression(study).gram(batches) if study.rewards else model_of(study).summarise(batches)
        if stamp != self._stamp():
            raise InputError(f"{self._source}: it changed while it was being read.")
        new = reader.rows_used, pack_arrays({"summary": summary}), pack_arrays({"counts": sketch.counts}, small=True)

        with self._store.transaction() as db:
            db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", [study.view, stamp])
            earlier = db.execute("SELECT id, rows, sketch FROM summaries WHERE view = ? ORDER BY id DESC", [study.view])
            ids, near = [], None
            for id, rows, blob in earlier:
                ids.append(id)
                never_served = rows < rows_needed(study) <= reader.rows_used
                alike = sketch.rows_differing(Sketch(**unpack_arrays(blob))) < (1 if private else MIN_ROWS)
                near = near or (id if alike and not never_served else None)
            if near and near == ids[0]:
                return reader
            if near:
                new = tuple(db.execute("SELECT rows, summary, sketch FROM summaries WHERE id = ?", [near]).fetchone())
            stale = [near] if near else ids[_REMEMBERED - 1 :]
            db.executemany("DELETE FROM summaries WHERE id = ?", [[id] for id in stale])
            db.execute("INSERT INTO summaries VALUES (NULL, ?, ?, ?, ?)", [study.view, *new])
            audit.append(db, "summary frozen", study=study.name, fingerprint=study.fingerprint, rows=new[0])
        return reader

    def frozen(self, study: Study) -> Floats:
        rows = self._store.query("SELECT id, rows FROM summaries WHERE view = ? ORDER BY id DESC LIMIT 1", study.view)
        if not rows:
            raise Declined(pb.STATUS_UNAVAILABLE, "the data has not been summarised for this study")
        if rows[0]["rows"] < rows_needed(study):
            raise Declined(pb.STATUS_TOO_FEW_ROWS, f"there are fewer than {rows_needed(study)} usable rows")
        return self._load(rows[0]["id"])

    def _unpack(self, id: int) -> Floats:
        return unpack_arrays(self._store.query("SELECT summary FROM summaries WHERE id = ?", id)[0][0])["summary"]
