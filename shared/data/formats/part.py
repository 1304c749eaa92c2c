"""One site's part of a pooled table: an Arrow stream of the raw cells, after a column of their rows' numbers.

It carries all that is needed to read those cells as the pooled table's own would be read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa

from shared.data.arrays import from_numpy, to_numpy
from shared.data.formats.base import Batch, Table
from shared.data.source import Source


class Part(Table):
    def open(self, resources: ExitStack) -> None:
        with self.unreadable("a site's part of a pooled file", pa.ArrowException, OSError, TypeError, KeyError):
            self.stream = pa.ipc.open_stream(resources.enter_context(pa.OSFile(str(self.source.file))))
            about = json.loads(self.stream.schema.metadata[b"about"])
        self.source = Source(**about["source"] | self.source.model_dump(include={"file", "label"}, exclude_none=True))
        self.problems.origin = self.notes.origin = self.source
        self.names, self.labels, self.decimal = self.stream.schema.names[1:], about["labels"], about["decimal"]

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        with self.unreadable("a site's part of a pooled file", pa.ArrowException, OSError):
            for batch in self.stream:
                yield Batch(to_numpy(batch[0], np.int64, 0), [batch[column + 1] for column in columns])


class PartWriter:
    def __init__(self, path: Path, table: Table, names: list[str], site: str, resources: ExitStack) -> None:
        source = table.source.model_dump(include={"columns", "decimal"}) | {"label": f"{table.source}, site {site!r}"}
        labels = {name: table.labels[name] for name in names if name in table.labels}
        self.about = json.dumps({"source": source, "labels": labels, "decimal": table.decimal})
        self.names, self.resources = ["row", *names], resources
        self.stream: pa.RecordBatchStreamWriter | None = None
        path.touch(mode=0o600, exist_ok=False)
        self.file = resources.enter_context(path.open("wb"))

    def write(self, batch: Batch) -> None:
        cells = pa.RecordBatch.from_arrays([from_numpy(batch.rows), *batch.columns], self.names)
        if self.stream is None:
            schema = cells.schema.with_metadata({"about": self.about})
            self.stream = self.resources.enter_context(pa.ipc.new_stream(self.file, schema))
        self.stream.write_batch(cells)


TABLE = Part
