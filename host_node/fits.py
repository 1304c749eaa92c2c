"""The host's own rows, fitted once, and kept while the data and the study stay the same."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

from host_node.equivalence import OwnPatients
from host_node.store import ResultStore
from shared.data.reader import Reader
from shared.data.sketch import Sketch
from shared.data.source import Source
from shared.documents import digest
from shared.logs import log
from shared.models import model_of
from shared.models.base import Fit
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import PROTOCOL, Declined
from shared.node import in_background
from shared.protocols.regression import Regression
from shared.protocols.task import Holding
from shared.store import pack_arrays, unpack_arrays
from shared.study import Study

_KEPT_IN_MEMORY = 4


@dataclass(frozen=True, repr=False)
class Prepared:
    holding: Holding
    own: OwnPatients | None


def _view(study: Study) -> str:
    """A fit depends on all that a candidate's summary does, and on the outcome and the prior."""
    return digest({"rows": study.view, "outcome": study.outcome.model_dump(), "model": study.model.model_dump()})


class Fits:
    def __init__(self, source: Source, store: ResultStore) -> None:
        self._source, self._store = source, store
        self._fitting: dict[str, asyncio.Future[None]] = {}
        self.load = lru_cache(_KEPT_IN_MEMORY)(self._load)

    async def current(self, study: Study) -> str:
        """The key of a stored fit of the data as it is now."""
        stamp = self._source.stamp()
        if stamp is None:
            stamp = await in_background(lambda: self._content(study))
        key = digest({"view": _view(study), "source": self._source.model_dump_json(), "data": stamp, "by": PROTOCOL})
        if key in self._fitting or not self._store.query("SELECT 1 FROM fits WHERE key = ?", key):
            if key not in self._fitting:
                self._fitting[key] = in_background(lambda: self._fit(study, key))
                self._fitting[key].add_done_callback(lambda _: self._fitting.pop(key))
            await asyncio.shield(self._fitting[key])  # a cancelled round leaves the fit for the next
        return key

    def _content(self, study: Study) -> str:
        """A database has no time stamp, so its rows must be read to see whether they changed."""
        sketch = Sketch()
        deque(sketch.watch(Reader(study, self._source, outcome=True)), maxlen=0)
        return digest({"counts": sketch.counts.tolist()})

    def _fit(self, study: Study, key: str) -> None:
        reader, reported = Reader(study, self._source, outcome=True), 0.0

        def progress(done: float) -> None:
            nonlocal reported
            if time.monotonic() - reported > 0.5:
                reported = time.monotonic()
                log.info("fitting", study=study.name, done=round(done, 2))

        progress(0)
        if study.rewards:
            regression = Regression(study)
            arrays = {"summary": regression.gram(reader)}
            if reader.rows_used < regression.min_rows:
                raise Declined(pb.STATUS_TOO_FEW_ROWS, f"{self._source}: rewards need {regression.min_rows} rows.")
        else:
            arrays = vars(model_of(study).fit(reader, progress))
        self._store.save_fit(key, _view(study), pack_arrays(arrays))
        log.info("fitted", study=study.name, rows_used=reader.rows_used, rows_dropped=reader.dropped)

    def _load(self, key: str, study: Study) -> Prepared:
        if (blob := self._store.fit(key)) is None:
            raise Declined(pb.STATUS_UNAVAILABLE, "the data changed as the round began. Start it again.")
        arrays = unpack_arrays(blob)
        if study.rewards:
            return Prepared(Holding(summary=arrays["summary"]), None)
        fit = Fit(**arrays)
        return Prepared(Holding(fit=fit), OwnPatients(model_of(study).shape, fit))
