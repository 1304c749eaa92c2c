"""`check` and `study init`: the commands that read a site's table on its own machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mergeworth.cli.common import AsJson, StudyFile, example, progress, show, tell
from shared.errors import InputError

if TYPE_CHECKING:
    from shared.data.source import Source

Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The text's encoding, if not UTF-8: cp1252, utf-16.")
]
Separator = Annotated[str | None, typer.Option(metavar="MARK", help="What stands between cells, if that is in doubt.")]
DecimalMark = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, if that is in doubt.")]


def register(app: typer.Typer) -> None:
    app.command(epilog=example("check study.toml ours.csv --role host", "check study.toml --config node.toml"))(check)


def check(
    study_file: StudyFile,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The site's table.")] = None,
    role: Annotated[
        Literal["host", "candidate"] | None,
        typer.Option(help="A host also needs the outcome.  [default: the config's role, or candidate]"),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Read what this node's [data] table names.")] = None,
    mapping: Annotated[Path | None, typer.Option(help="A TOML file with the keys of a [data] table.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: DecimalMark = None,
    as_json: AsJson = False,
) -> None:
    """Read a site's table as its node would, with no network, and report every problem."""
    from shared.data.reader import Reader
    from shared.data.rows import MIN_ROWS
    from shared.data.source import SourceFile
    from shared.study import Study

    study, base = Study.load(study_file), None
    if config and mapping:
        raise InputError("give --config or --mapping, not both.")
    if config:
        from shared.config import Config

        node = Config.load(config)
        base, role = node.data, role or ("host" if node.role == "host" else "candidate")
    elif mapping:
        base = SourceFile.load(mapping).relative_to(mapping.parent)
    source = source_of(file, base, sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)

    reader, treated = Reader(study, source, outcome=role == "host", hints=True), 0
    with progress(f"Reading {source}") as update:
        for rows in reader:
            treated += int(rows.treated.sum())
            update(None, f"Reading {source}: {reader.rows_used:,} rows")

    used, notes = reader.rows_used, reader.notes
    if role != "host" and used < MIN_ROWS:
        notes.append(f"A candidate with fewer than {MIN_ROWS} usable rows declines.")
    document = {"rows_used": used, "rows_dropped": reader.rows_dropped, "dropped": reader.dropped}
    show(
        as_json,
        document | {"treated": treated, "control": used - treated, "notes": notes},
        f"{source} fits the study {study.name!r}, as a {role or 'candidate'}.",
        f"Rows used: {used:,} ({treated:,} treated, {used - treated:,} control)",
        f"Rows dropped: {reader.rows_dropped:,}",
        *(f"  {cause}: {count:,}" for cause, count in reader.dropped.items()),
        *notes,
    )


def study_init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table like the ones that the sites will use.")],
    out: Annotated[Path | None, typer.Option(metavar="STUDY", help="Write the draft here, not to the screen.")] = None,
    treatment: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that holds the arm.")] = None,
    treated: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A value that means treated. May be repeated.")
    ] = None,
    outcome: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that holds the outcome.")] = None,
    covariates: Annotated[str | None, typer.Option(metavar="A,B,C", help="Draft only these covariates.")] = None,
    name: Annotated[str | None, typer.Option(help="The study's name.  [default: the file's]")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: DecimalMark = None,
    as_json: AsJson = False,
) -> None:
    """Draft a study from a table, with rounded ranges."""
    from mergeworth.draft import PUBLIC, draft_study
    from shared.data.table import read_table

    if out and out.exists():
        raise InputError(f"{out}: already exists. Choose another name, or remove it first.")
    source = source_of(file, None, sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)
    with progress(f"Reading {source}"):
        chosen = None if covariates is None else [column for column in covariates.split(",") if column.strip()]
        draft = draft_study(read_table(source), str(source), name or file.stem, treatment, treated, outcome, chosen)
    if out:
        with out.open("x", encoding="utf-8") as written:
            written.write(draft.text)
    document = {"study": draft.text, "covariates": draft.covariates, "skipped": draft.skipped, "to_do": draft.to_do}
    summary = f"Wrote {out}, with {len(draft.covariates)} covariate{'s' * (len(draft.covariates) != 1)}."
    summary += " Its end lists the columns that were left out." * bool(draft.skipped)
    show(as_json, document, summary if out else draft.text.rstrip())
    for line in (PUBLIC, *draft.to_do):
        tell(line)


def source_of(file: Path | None, base: "Source | None", **options: str | None) -> "Source":
    """The command line's table: what it gives takes the place of what `base` says."""
    from shared.data.source import SourceFile

    table = base.model_dump(exclude_none=True) if base else {}
    if file:
        table = {key: value for key, value in table.items() if key not in ("url", "query", "label")} | {"file": file}
    if "file" not in table and "url" not in table:
        raise InputError("name the table: give FILE, or --config with a [data] table.")
    given = {key: value for key, value in options.items() if value is not None}
    return SourceFile.from_table(table | given, "the options")
