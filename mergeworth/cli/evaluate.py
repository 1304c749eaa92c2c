"""`mergeworth evaluate`: the experiments."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mergeworth.cli.common import AsJson, example, progress, show

if TYPE_CHECKING:
    from rich.table import Table

Data = Annotated[
    str, typer.Option(help="linear, nonlinear, or a file or folder in the layout of the semi-synthetic IHDP benchmark.")
]
Kind = Annotated[str, typer.Option("--model", help="polynomial, gp or forest.")]
Repeats = Annotated[int, typer.Option(min=2, max=100_000, help="How many times to draw the sites.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the made-up sites and their outcomes.")]
Plot = Annotated[Path | None, typer.Option(help="Also draw the result, to a .png, .svg or .pdf file.")]


def ranking(
    data: Data = "linear",
    kind: Kind = "polynomial",
    repeats: Repeats = 100,
    seed: Seed = 0,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Rank ten candidates by each score and by rules of thumb, against the true error after each merge."""
    from mergeworth.evaluation import ranking

    result = _run(ranking, "Refitting on each merge", plot, data, kind, repeats, seed)
    rows = ([method, *map(_with_error, found.values())] for method, found in result["methods"].items())
    notes = [f"In ρ, eig_cate leads the best baseline, {result['best_baseline']}, by {_with_error(result['lead'])}."]
    if "error" in result:
        notes.append("The error was expected to be {expected:.3g}, and was {realised:.3g}.".format(**result["error"]))
    show(as_json, result, _table(["Method", "Spearman's ρ", "Precision at 1", "at 3", "at 5"], rows), *notes)


def _run(experiment: ModuleType, description: str, plot: Path | None, *settings: Any) -> dict[str, Any]:
    from threadpoolctl import threadpool_limits

    from mergeworth.evaluation.plot import require_writable

    require_writable(plot)
    with progress(description) as update, threadpool_limits(1):  # matrices this small are slower on several threads
        result = experiment.run(*settings, update)
    if plot:
        experiment.plot(result, plot)
    return result


def _with_error(estimate: dict[str, float]) -> str:
    return "{mean:.2f} ± {se:.2f}".format(**estimate)


def _table(header: list[str], rows: Iterable[list[str]]) -> "Table":
    from rich.table import Column, Table

    table = Table(header[0], *(Column(title, justify="right") for title in header[1:]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Measure the method on data whose true effects are known.", no_args_is_help=True)
    group.command(epilog=example("evaluate ranking --model gp --data nonlinear --repeats 10"))(ranking)
    app.add_typer(group, name="evaluate")
