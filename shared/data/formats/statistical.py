"""Stata, SPSS and SAS files. Their own missing values (`.a`, declared codes) are missing here too."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from shared.data.arrays import from_numpy, from_texts
from shared.data.formats.base import Batch, Table, batch_rows
from shared.data.numerals import cell_text
from shared.errors import InputError
from shared.study.columns import fold_level

_READERS: dict[str, tuple[str, Any]] = {
    ".dta": ("a Stata file", pyreadstat.read_dta),
    ".sav": ("an SPSS file", pyreadstat.read_sav),
    ".zsav": ("an SPSS file", pyreadstat.read_sav),
    ".por": ("an SPSS portable file", pyreadstat.read_por),
    ".sas7bdat": ("a SAS file", pyreadstat.read_sas7bdat),
    ".xpt": ("a SAS transport file", pyreadstat.read_xport),
}
_ERRORS = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError


class Statistical(Table):
    def open(self, resources: ExitStack) -> None:
        _, self.meta = self._read(metadataonly=True)
        if self.source.file and self.source.file.suffix.lower() == ".xpt" and self.source.file.stat().st_size % 80:
            raise InputError(f"{self.source}: damaged or cut short. Export it again.")  # it states no count of rows
        self.names, sets = self.meta.column_names, self.meta.value_labels
        if self.source.catalog:
            try:
                sets = pyreadstat.read_sas7bcat(str(self.source.catalog), output_format="dict")[1].value_labels
            except _ERRORS:
                raise InputError(f"{self.source.catalog}: cannot be read as a SAS catalog.") from None
        for name, label_set in self.meta.variable_to_label.items():
            if labels := sets.get(label_set) or sets.get(label_set.rstrip("0123456789.")):  # SAS adds a width
                self.labels[name] = {fold_level(str(code)): label for code, label in labels.items()}

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        names, done = [self.names[column] for column in columns], 0
        size = 4 * batch_rows(columns)  # in some formats each call reads past all earlier rows again
        while names and done != self.meta.number_rows:
            cells, _ = self._read(usecols=names, row_offset=done, row_limit=size)
            count = len(cells[names[0]])
            yield Batch(np.arange(done + 1, done + count + 1), [self._array(name, cells.pop(name)) for name in names])
            done += count
            if count < size:
                return

    def _read(self, **options: Any) -> tuple[Any, Any]:
        assert self.source.file
        kind, read = _READERS[self.source.file.suffix.lower()]
        if self.source.encoding and read is not pyreadstat.read_por:
            options["encoding"] = self.source.encoding
        with self.unreadable(f"{kind} in its stated `encoding`", *_ERRORS):
            numeric_dates = bool(self.wanted.names)
            return read(
                str(self.source.file), output_format="dict", disable_datetime_conversion=numeric_dates, **options
            )

    def _array(self, name: str, cells: Sequence[Any]) -> pa.Array:
        kind = self.meta.readstat_variable_types[name]
        if kind == "string" or not isinstance(next((cell for cell in cells if cell is not None), 0), int | float):
            return from_texts([cell_text(cell) for cell in cells])
        return from_numpy(np.array(cells, np.float32 if kind == "float" else np.float64))


TABLE = Statistical
