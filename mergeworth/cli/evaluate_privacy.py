"""`mergeworth evaluate privacy`."""

from typing import Annotated

import typer

from mergeworth.cli.common import AsJson, show
from mergeworth.cli.evaluate import Data, Plot, Seed, _run, _table, _with_error
from shared.errors import InputError

EPSILONS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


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
        _table(header, lines),
        f"\nThe plaintext scores have variance {result['score_variance']:.3g}: the error of guessing their mean.\n",
        _table(["ε", "MSE of private scores over: the best noised statistics'", "the noised table's"], ratios),
    )
