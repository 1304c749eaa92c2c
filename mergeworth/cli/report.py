"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from mergeworth.cli.common import AnyRound, AsJson, ConfigFile, Costs, example, parse_costs, progress, show
from mergeworth.report.destination import require_destination


def register(app: typer.Typer) -> None:
    examples = example(
        "report --config analyst --out board.html", "report --config analyst --cost north=40000 --cost south=25000"
    )
    app.command(epilog=examples)(report)


def report(
    config: ConfigFile,
    round: AnyRound = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    cost: Costs = None,
    as_json: AsJson = False,
) -> None:
    """Write a round's result as one HTML page, for a board."""
    require_destination(out)
    costs = parse_costs(cost)
    with progress("Writing the report"):
        from mergeworth.client import Client

        with Client(config) as client:
            result = client.results(round)
        result = result.with_costs(costs) if costs else result
        result.report(out)
    document = {"report": str(out), "round": result.round, "state": result.state, "answer": result.answer}
    show(as_json, document, result.answer, f"Wrote {out}.")
