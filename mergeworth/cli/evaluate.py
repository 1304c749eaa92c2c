"""`mergeworth evaluate`: the experiments."""

from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from mergeworth.cli.common import AsJson, example, progress, show
from shared.errors import InputError

Data = Annotated[
    str, typer.Option(help="linear, nonlinear, or a file or folder in the layout of the semi-synthetic IHDP benchmark.")
]
Kind = Annotated[str, typer.Option("--model", help="polynomial, gp or forest.")]
Repeats = Annotated[int, typer.Option(min=2, max=100_000, help="How many times to draw the sites.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the made-up sites and their outcomes.")]
Plot = Annotated[Path | None, typer.Option(help="Also draw the result, to a .png, .svg or .pdf file.")]

EPSILONS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


def ranking(
    data: Data = "linear",
    kind: Kind = "polynomial",
    repeats: Repeats = 100,
    seed: Seed = 0,
    ceiling_draws: Annotated[
        int, typer.Option(min=1, max=1000, help="The ceiling ranks by the mean error over this many other draws.")
    ] = 1,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Rank ten candidates by each score and by rules of thumb, against the true error after each merge."""
    from mergeworth.evaluation import ranking
    from mergeworth.tables import grid

    result = _run(ranking, "Refitting on each merge", plot, data, kind, repeats, seed, ceiling_draws)
    rows = ([method, *map(_with_error, found.values())] for method, found in result["methods"].items())
    notes = [f"In ρ, eig_cate leads the best baseline, {result['best_baseline']}, by {_with_error(result['lead'])}."]
    if "error" in result:
        notes.append("The error was expected to be {expected:.3g}, and was {realised:.3g}.".format(**result["error"]))
    show(as_json, result, grid(["Method", "Spearman's ρ", "Precision at 1", "at 3", "at 5"], rows), *notes)


def illustrative(
    data: Data = "linear",
    kind: Kind = "polynomial",
    repeats: Repeats = 100,
    seed: Seed = 0,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Choose between the rest of the host's trial and a growing sample with the host's own bias."""
    from mergeworth.evaluation import illustrative
    from mergeworth.tables import grid

    result = _run(illustrative, "Refitting on each merge", plot, data, kind, repeats, seed)
    header = ["Size ratio", *result["ratios"][0]["picks_complement"], "PEHE: complement", "like-biased"]
    rows = (
        [
            f"{entry['ratio']:g}",
            *(f"{share['mean']:.0%}" for share in entry["picks_complement"].values()),
            *(f"{pehe['mean']:.3g}" for pehe in entry["pehe"].values()),
        ]
        for entry in result["ratios"]
    )
    show(as_json, result, grid(header, rows), "A percentage is the share of repeats that favour the complement.")


def secure(
    data: Data = "linear",
    kind: Kind = "polynomial",
    resolution: Annotated[float, typer.Option(help="The grid to which scores are rounded, in nats.")] = 0.001,
    seed: Seed = 0,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Score twenty candidates through real nodes, and compare with the same scores in the clear."""
    from mergeworth.evaluation import secure
    from mergeworth.tables import grid

    result = _run(secure, "Running the nodes", plot, data, kind, resolution, seed)
    rows = (
        [output, f"{found['mse']:.2g}", f"{found['largest_error']:.2g}", f"{found['spearman']:.4f}"]
        for output, found in result["outputs"].items()
    )
    table = grid(["Output", "Mean squared error", "Largest error", "Spearman's ρ"], rows)
    show(as_json, result, table, f"The round took {result['seconds']:.1f} s.")


def privacy(
    data: Data = "linear",
    epsilon: Annotated[list[float] | None, typer.Option(help="Repeatable. By default from 0.3 to 100.")] = None,
    rows: Annotated[int, typer.Option(min=50, max=100_000, help="A candidate's typical number of patients.")] = 200,
    repeats: Annotated[int, typer.Option(min=2, max=100, help="How many times to draw each method's noise.")] = 10,
    seed: Seed = 0,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Rank twenty candidates by secure computation, private scores, noised statistics and synthetic copies."""
    from mergeworth.evaluation import privacy
    from mergeworth.tables import grid

    epsilons = sorted(set(epsilon or EPSILONS))
    if not all(1e-3 <= value <= 1000 for value in epsilons):
        raise InputError("--epsilon must lie between 0.001 and 1000.")
    result = _run(privacy, "Scoring by each method", plot, data, epsilons, rows, repeats, seed)
    header = ["Method", "ε", "MSE", "Spearman's ρ", "Error of G", "pMSE ratio", "Uniques copied", "Values shared"]
    lines = []
    for entry in result["methods"]:
        copy = (entry["utility"] or {}) | (entry["risk"] or {})
        keys = "gram_error", "pmse_ratio", "uniques_reproduced", "shared_with_nearest"
        figures = entry["epsilon"], entry["mse"]["mean"], *map(copy.get, keys)
        cells = ["-" if figure is None else f"{figure:.3g}" for figure in figures]
        lines.append([entry["method"], *cells[:2], _with_error(entry["spearman"]), *cells[2:]])
    ratios = ([f"{figure:.3g}" for figure in entry.values()] for entry in result["private_error_over"])
    show(
        as_json,
        result,
        grid(header, lines),
        f"The plaintext scores have variance {result['score_variance']:.3g}: the error of guessing their mean.",
        grid(["ε", "MSE of private scores over: the best noised statistics'", "the noised table's"], ratios),
    )


def _run(experiment: ModuleType, description: str, plot: Path | None, *settings: Any) -> dict[str, Any]:
    from threadpoolctl import threadpool_limits

    from mergeworth.evaluation.plot import FORMATS
    from shared.files import require_writable

    if plot:
        require_writable(plot, FORMATS)
    with progress(description) as update, threadpool_limits(1):  # matrices this small are slower on several threads
        result = experiment.run(*settings, update)
    if plot:
        experiment.plot(result, plot)
    return result


def _with_error(estimate: dict[str, float]) -> str:
    return "{mean:.2f} ± {se:.2f}".format(**estimate)


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Measure the method on data whose true effects are known.", no_args_is_help=True)
    group.command(epilog=example("evaluate ranking --model gp --data nonlinear --repeats 10"))(ranking)
    group.command(epilog=example("evaluate illustrative --plot choice.png"))(illustrative)
    group.command(epilog=example("evaluate secure --resolution 1e-6"))(secure)
    group.command(epilog=example("evaluate privacy --epsilon 1 --epsilon 10"))(privacy)
    app.add_typer(group, name="evaluate")
