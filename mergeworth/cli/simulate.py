"""`demo` and `simulate`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mergeworth.cli.common import AsJson, Best, Costs, StudyFile, example, parse_costs, progress, show, tell
from mergeworth.report.destination import require_destination
from shared.errors import InputError, RoundError

if TYPE_CHECKING:
    from mergeworth.result import Result

ReportFile = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Also write the HTML report.")]
Logs = Annotated[bool, typer.Option("--logs", help="Print every node's log on standard error.")]


def register(app: typer.Typer) -> None:
    app.command(epilog=example("demo --report demo.html"))(demo)
    examples = example(
        "simulate study.toml --host ours.csv --candidate north.csv --candidate south.csv",
        "simulate study.toml --pooled trial.csv --site-column site --host-site 1 --json",
    )
    app.command(epilog=examples)(simulate)


def demo(
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep the study and the data there.")] = None,
    report: ReportFile = None,
    logs: Logs = False,
    as_json: AsJson = False,
) -> None:
    """Run a whole federation of made-up hospitals."""
    if save:
        save.mkdir(parents=True, exist_ok=True)
        if any(save.iterdir()):
            raise InputError(f"{save}: this folder is not empty. Name a new one, so that nothing is overwritten.")
    if report:
        require_destination(report)
    with tempfile.TemporaryDirectory(prefix="mergeworth-") as scratch, progress("Starting") as update:
        from mergeworth.simulation import demo as story
        from mergeworth.simulation.simulate import simulate
        from mergeworth.tables import result_lines

        study, host, candidates = story.write_hospitals(save or Path(scratch))
        result = simulate(study, host=host, candidates=candidates, progress=update, logs=logs)
    moral = [] if result.not_scored else story.moral(result).split("\n")
    lines = [*story.opening().split("\n"), *result_lines(result), *moral]
    _finish(result, report, as_json, lines, "The hospitals and their patients are made up.")


def simulate(
    study: StudyFile,
    host: Annotated[Path | None, typer.Option(metavar="FILE", help="The host's table.")] = None,
    candidate: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A candidate's table. Repeat it.")
    ] = None,
    pooled: Annotated[Path | None, typer.Option(metavar="FILE", help="Or one table with every site's rows.")] = None,
    site_column: Annotated[str | None, typer.Option(metavar="COL", help="Its column that names the site.")] = None,
    host_site: Annotated[str | None, typer.Option(metavar="NAME", help="The site that is the host.")] = None,
    sites: Annotated[str | None, typer.Option(metavar="A,B,C", help="Only these candidates.")] = None,
    best: Best = 0,
    cost: Costs = None,
    repeat: Annotated[int, typer.Option(metavar="N", min=1, help="Run N fresh rounds, and time their median.")] = 1,
    report: ReportFile = None,
    logs: Logs = False,
    as_json: AsJson = False,
) -> None:
    """Run a secure round on your own files, with real nodes."""
    if report:
        require_destination(report)
    with progress("Starting") as update:
        from mergeworth.simulation.simulate import simulate
        from mergeworth.tables import result_lines

        result = simulate(
            study,
            host=host,
            candidates=candidate or None,
            pooled=pooled,
            site_column=site_column,
            host_site=host_site,
            sites=sites.split(",") if sites else None,
            best=best,
            costs=parse_costs(cost),
            repeat=repeat,
            progress=update,
            logs=logs,
        )
    _finish(result, report, as_json, result_lines(result))


def _finish(result: "Result", report: Path | None, as_json: bool, lines: Sequence[object], note: str = "") -> None:
    show(as_json, result.to_dict(), *lines)
    if report:
        with progress("Writing the report"):
            result.report(report, note=note)
        tell(f"Wrote {report}.")
    if result.state != "done":
        raise RoundError("no candidate was scored. Add --logs to see each node's log.")
