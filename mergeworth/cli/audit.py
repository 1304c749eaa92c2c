"""`audit`: a candidate's record of who asked what, and what was sent."""

from typing import Annotated

import typer

from mergeworth.cli.common import AsJson, ConfigFile, example, show
from mergeworth.cli.study import steward_of


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Read and check a candidate's audit trail.", no_args_is_help=True)
    group.command(epilog=example("audit verify --config north"))(verify)
    group.command("show", epilog=example("audit show --config north --json"))(show_entries)
    app.add_typer(group, name="audit")


def verify(
    config: ConfigFile,
    head: Annotated[str | None, typer.Option(metavar="HASH", help="A head noted earlier, which must be there.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no entry was changed or removed."""
    from candidate_node import audit

    count, last = audit.verify(steward_of(config).store, head)
    show(as_json, {"intact": True, "entries": count, "head": last}, f"All {count} entries are intact. Head: {last}")


def show_entries(config: ConfigFile, as_json: AsJson = False) -> None:
    """Print every entry."""
    from candidate_node import audit

    entries = list(audit.entries(steward_of(config).store))
    lines = (" ".join(f"{key}={value!r}" for key, value in entry.items()) for entry in entries)
    show(as_json, {"entries": entries}, "\n".join(lines) or "The trail is empty.")
