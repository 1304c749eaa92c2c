"""A SQL query, in a read-only transaction and through a cursor that stays on the server."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path

import numpy as np
import sqlalchemy
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from shared.data.arrays import from_texts
from shared.data.formats.base import Batch, Table, batch_rows
from shared.data.numerals import cell_text
from shared.errors import InputError

CONNECT_SECONDS = 10
STATEMENT_SECONDS = 1800

# A driver's message may quote the URL or a cell, so it only picks one of ours.
_CAUSES = {
    "password": "the database refused the user or the password. Check `url`",
    "pg_hba": "the database does not admit this user from this machine. Ask its administrator",
    "statement timeout": f"the query ran for longer than the limit of {STATEMENT_SECONDS // 60} minutes",
    "timeout": "the database did not answer in time. Check the address in `url`, and the firewall",
    "resolve": "the database's host name is not known. Check `url`",
    "refused": "nothing listens at the database's address. Check the port in `url`, and that the server runs",
    "read-only": "the query tries to write, and may only read",
    "readonly": "the query tries to write, and may only read",
    "does not exist": "the database or the user in `url` does not exist",
    "no such": "the query names a table or a column that does not exist",
}


class Sql(Table):
    def open(self, resources: ExitStack) -> None:
        assert self.source.query
        with self._explained():
            engine = self._engine()
            resources.callback(engine.dispose)
            connection = resources.enter_context(engine.connect())
            dialect = engine.dialect.name
            connection.exec_driver_sql("PRAGMA query_only = 1" if dialect == "sqlite" else "SET TRANSACTION READ ONLY")
            if dialect == "postgresql":
                connection.exec_driver_sql(f"SET statement_timeout = '{STATEMENT_SECONDS}s'")
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            self.result = resources.enter_context(streaming.exec_driver_sql(self.source.query))
            self.names = list(self.result.keys())

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        first = 1
        with self._explained():
            for rows in self.result.partitions(batch_rows(self.names) // 2 + 1):
                cells = [from_texts([_text(row[column]) for row in rows]) for column in columns]
                yield Batch(np.arange(first, first + len(rows)), cells)
                first += len(rows)

    def _engine(self) -> sqlalchemy.Engine:
        try:
            url = sqlalchemy.make_url(self.source.url or "")
            if url.drivername in ("postgres", "postgresql"):
                url = url.set(drivername="postgresql+psycopg")
            backend = url.get_backend_name()
            if backend in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query:
                url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
            if backend == "sqlite" and not Path(url.database or "").is_file():  # connecting would create it
                raise InputError(f"{self.source}: the SQLite file in `url` does not exist.")
            return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, hide_parameters=True)
        except ImportError as error:
            raise InputError(f"{self.source}: install {error.name!r}, the driver for this database.") from None
        except (ArgumentError, ValueError):
            raise InputError(f"{self.source}: `url` must look like postgresql://USER:PASSWORD@HOST/DATABASE.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, UnicodeError) as error:
            original = getattr(error, "orig", error)
            cause = f"the query failed with {type(original).__name__}. Run it in the database's client to see why"
            details = getattr(original, "diag", None)
            if details and details.statement_position:  # found in the query's text, before any row was read
                cause = f"the database refused the query: {details.message_primary!r}"
            elif not (details and (details.sqlstate or "").startswith(("22", "42"))):
                cause = next((ours for words, ours in _CAUSES.items() if words in str(original).lower()), cause)
            raise InputError(f"{self.source}: {cause}.") from None


def _text(cell: object) -> str:
    return cell_text(float(cell) if isinstance(cell, Decimal) and cell != cell.to_integral_value() else cell)


TABLE = Sql
