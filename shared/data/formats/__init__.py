"""One file for each format. Each library is imported only when its format is read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from shared.data.formats.base import Table, Wanted
from shared.data.source import Source
from shared.errors import InputError

PART_SUFFIX = ".site"
_BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), "statistical"),
    PART_SUFFIX: "part",
}


@contextmanager
def open_table(source: Source, wanted: Wanted) -> Iterator[Table]:
    """A file's ending names its format, and any other file is delimited text."""
    kind = _BY_SUFFIX.get(source.file.suffix.lower(), "text") if source.file else "sql"
    with ExitStack() as resources:
        if source.file:
            try:
                source.file.open("rb").close()
            except OSError as error:
                raise InputError(f"{source}: {error.strerror}.") from None
            if source.file.is_file() and not source.file.stat().st_size:
                raise InputError(f"{source}: the file is empty. It needs a header and a row for each patient.")
        yield import_module(f"{__name__}.{kind}").TABLE(source, wanted, resources)
