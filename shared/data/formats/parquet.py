"""Parquet, read through a small buffer, so that a large row group takes no more memory than a small one."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from shared.data.formats.base import Batch, Table, batch_rows
from shared.errors import InputError


class Parquet(Table):
    def open(self, resources: ExitStack) -> None:
        with self.unreadable("a Parquet file", pa.ArrowException, OSError, ValueError):
            file = resources.enter_context(pa.OSFile(str(self.source.file)))
            self.file = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)
            self.names = self.file.schema_arrow.names

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        names, first = [self.names[column] for column in columns], 1
        with self.unreadable("a Parquet file", pa.ArrowException, OSError):
            for batch in self.file.iter_batches(batch_rows(columns), columns=names, use_threads=False):
                yield Batch(np.arange(first, first + len(batch)), [self._plain(name, batch[name]) for name in names])
                first += len(batch)

    def _plain(self, name: str, cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_integer(cells.type) or cells.type in (pa.float32(), pa.float64(), pa.bool_()):
            return cells
        try:
            texts = cells.cast(pa.string())
        except pa.ArrowException:
            raise InputError(f"{self.source}: column {name!r} holds neither numbers nor text.") from None
        return texts.cast(pa.float64()) if pa.types.is_decimal(cells.type) else texts


TABLE = Parquet
