"""Where a site's table is, and how its columns become the study's: the `[data]` table of a node's config."""

from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from shared.documents import Document, Section
from shared.study.columns import Bound, Level, Levels, Text, fold_level, fold_name


class Mapping(Section):
    """How the site keeps one of the study's columns."""

    name: Text | None = None
    recode: dict[Level, Level] = Field(default_factory=dict)
    missing_values: Levels = ()
    scale: Bound = 1.0
    offset: Bound = 0.0
    """The study's number is `scale * cell + offset`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.scale:
            raise ValueError("`scale` must not be zero.")
        codes = [fold_level(code) for code in (*self.recode, *self.missing_values)]
        if len(set(codes)) < len(codes):
            raise ValueError("a value is listed twice in `recode` and `missing_values`. Letter case does not count.")
        return self


class Source(Section):
    file: Path | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: Annotated[str, Field(pattern=r"^[\t !#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    catalog: Path | None = None
    """SAS keeps value labels in a file of their own."""
    url: str | None = Field(default=None, repr=False)
    query: str | None = Field(default=None, repr=False)
    columns: dict[Text, Mapping] = Field(default_factory=dict)
    """Keyed by the study's name for the column."""
    label: str | None = None
    """Stands for the path in messages."""

    @field_validator("separator", mode="before")
    @classmethod
    def _tab(cls, separator: object) -> object:
        return "\t" if separator in ("tab", r"\t") else separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("not an encoding. Usual ones are utf-8, cp1252 and utf-16.") from None
        return encoding

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self._has_one_table():
            raise ValueError("give either `file`, or `url` and `query`.")
        if len({fold_name(column) for column in self.columns}) < len(self.columns):
            raise ValueError("a column is mapped twice. Letter case does not count.")
        return self

    def _has_one_table(self) -> bool:
        return (self.file is None) != (self.url is None) and (self.url is None) == (self.query is None)

    def __str__(self) -> str:
        return self.label or str(self.file or "the SQL query")

    def mapping(self, column: str) -> Mapping:
        return next((entry for name, entry in self.columns.items() if fold_name(name) == fold_name(column)), Mapping())

    def relative_to(self, folder: Path) -> Self:
        paths = {"file": self.file, "catalog": self.catalog}
        return self.model_copy(update={key: folder / path.expanduser() for key, path in paths.items() if path})

    def stamp(self) -> Hashable | None:
        """Changes when the file does. A database gives no such sign, so its stamp is None."""
        if self.file is None:
            return None
        try:
            status = self.file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns


class SourceFile(Source, Document):
    """The same keys in a file of their own, which may leave the table to the command line."""

    def _has_one_table(self) -> bool:
        return super()._has_one_table() or (self.file, self.url, self.query) == (None, None, None)
