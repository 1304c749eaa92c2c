"""The tables of a simulation, from files, data frames or one pooled table, as a source for each site."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

from shared.data.source import Source
from shared.documents import suggest
from shared.errors import InputError
from shared.study import Study
from shared.study.columns import fold_level

if TYPE_CHECKING:
    import pandas
    import polars

Table: TypeAlias = Union[str, os.PathLike[str], Source, "pandas.DataFrame", "polars.DataFrame"]

MAX_CANDIDATES = 200


class Sites(NamedTuple):
    host: str
    data: Source
    candidates: dict[str, Source]


def _source(table: Table, label: str, path: Path) -> Source:
    """A node reads files, so a frame is written to one, in the simulation's private folder."""
    if isinstance(table, str | os.PathLike):
        return Source(file=Path(table).absolute(), label=os.fspath(table))
    if isinstance(table, Source):
        return table.relative_to(Path.cwd())
    if hasattr(table, "write_parquet"):
        table.write_parquet(path)
    elif hasattr(table, "to_parquet"):
        _write_pandas(table, label, path)
    else:
        raise InputError(f"{label}: give a path, or a pandas or Polars frame, and not a {type(table).__name__}.")
    return Source(file=path, label=label)


def _write_pandas(frame: "pandas.DataFrame", label: str, path: Path) -> None:
    if not frame.columns.is_unique:
        raise InputError(f"{label}: two columns have the same name.")
    mixed = frame.select_dtypes(["object", "category"], exclude="str").columns  # Parquet has one type a column
    frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str).to_parquet(path)


def _stem(table: Table) -> str | None:
    path = table.file if isinstance(table, Source) else table
    return Path(path).stem.strip() if isinstance(path, str | os.PathLike) else None


def separate(host: Table, candidates: Mapping[str, Table] | Iterable[Table], folder: Path) -> Sites:
    """A site is named by its key, or else by its file's stem."""
    if isinstance(candidates, Mapping):
        named = [(str(name).strip(), table) for name, table in candidates.items()]
    elif isinstance(candidates, str | os.PathLike) or hasattr(candidates, "columns"):
        raise InputError("`candidates` is a list of tables, or a dictionary of them by name.")
    else:
        named = [(_stem(table) or f"candidate {k}", table) for k, table in enumerate(candidates, start=1)]
    if len(named) > MAX_CANDIDATES:
        raise InputError(f"a simulation takes at most {MAX_CANDIDATES} candidates.")
    sources: dict[str, Source] = {}
    for k, (name, table) in enumerate(named):
        if name.casefold() in map(str.casefold, sources):
            raise InputError(f"two candidates are both named {name!r}. A site is named by its file, so rename one.")
        sources[name] = _source(table, f"the frame of {name!r}", folder / f"{k}.parquet")
    return Sites(_stem(host) or "host", _source(host, "the host's frame", folder / "host.parquet"), sources)


def pooled(study: Study, table: Table, column: str, host: str, chosen: Sequence[str] | None, folder: Path) -> Sites:
    from shared.data.pooled import split_pooled

    source = _source(table, "the pooled frame", folder / "pooled.parquet")
    files = split_pooled(study, source, column, folder / "sites")
    names = {fold_level(name): name for name in files}

    def find(name: str) -> str:
        if fold_level(name) not in names:
            raise InputError(f"{source}: column {column!r} has no site {name!r}.{suggest(name, files)}")
        return names[fold_level(name)]

    host = find(str(host))
    candidates = [find(str(name)) for name in chosen] if chosen else sorted(files)
    return Sites(
        host, Source(file=files[host]), {name: Source(file=files[name]) for name in candidates if name != host}
    )
