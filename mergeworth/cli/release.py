"""`mergeworth release`: make noised and synthetic copies of a table, and assess them."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from mergeworth.cli.common import AsJson, StudyFile, example, progress, show

release = typer.Typer(help="Make noised or synthetic copies of a table, and assess them.", no_args_is_help=True)


def _a_number(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):  # NaN passes every test of a range
        raise typer.BadParameter("must be a finite number.")
    return value


File = Annotated[Path, typer.Argument(metavar="FILE", help="The site's table.")]
Original = Annotated[Path, typer.Argument(metavar="ORIGINAL", help="The real table.")]
Complexity = Annotated[
    float, typer.Option(min=0, max=1, callback=_a_number, help="The share of impurity that a split must remove.")
]
MinLeaf = Annotated[int, typer.Option(min=1, max=10**9, help="The fewest rows in a leaf.")]
ZerosFile = Annotated[Path | None, typer.Option("--zeros", help="A TOML file of combinations that cannot occur.")]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Use a column that looks like an identifier, or mixes types."),
]


@release.command(epilog=example("release noise study.toml site.csv --out noised.csv --epsilon 2"))
def noise(
    study: StudyFile,
    file: File,
    out: Annotated[Path, typer.Option(help="A .csv, .tsv or .parquet gets a table; a .json, sufficient statistics.")],
    epsilon: Annotated[
        float | None, typer.Option(min=1e-3, max=1000, callback=_a_number, help="By default the study's, or else 1.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a differentially private copy of a site's table or statistics."""
    from mergeworth.release import commands, display

    with progress("Adding noise"):
        found = commands.noise(study, file, out, epsilon)
    show(as_json, found, *display.noise(found))


@release.command(epilog=example("release synthesize site.csv --out copy.csv"))
def synthesize(
    file: File,
    out: Annotated[Path, typer.Option(help="A .csv, .tsv or .parquet file. Several copies get -1, -2, ... added.")],
    method: Annotated[
        Literal["sequential", "conditional"], typer.Option(help="Draw a variable given those before it, or all others.")
    ] = "sequential",
    copies: Annotated[int, typer.Option(min=1, max=100, help="How many copies to write.")] = 1,
    complexity: Complexity = 1e-4,
    min_leaf: MinLeaf = 5,
    zeros: ZerosFile = None,
    keep: Keep = None,
    allow_unique: Annotated[
        bool, typer.Option("--allow-unique", help="Unsafe: write records that reproduce a unique patient.")
    ] = False,
    keep_order: Annotated[
        bool, typer.Option("--keep-order", help="Unsafe: leave each record on the row of the patient it began as.")
    ] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeat a run. Keep the seed as secret as the table.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write synthetic copies by CART, and audit them. CART gives no formal guarantee of privacy."""
    from mergeworth.release import commands, display
    from mergeworth.release.cart import Growth

    growth = Growth(complexity, min_leaf)
    with progress("Synthesizing") as update:
        found = commands.synthesize(
            file, out, copies, method, growth, zeros, keep or (), not allow_unique, keep_order, seed, update
        )
    show(as_json, found, *display.synthesis(found))


@release.command(epilog=example("release utility site.csv copy.csv --study study.toml"))
def utility(
    original: Original,
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="A noised or synthetic copy of it.")],
    study: Annotated[Path | None, typer.Option(help="Estimate this study's effect, adjusted for covariates.")] = None,
    treatment: Annotated[str | None, typer.Option(help="Without a study: the column of the two arms.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Without a study: the column of the outcome.")] = None,
    threshold: Annotated[float, typer.Option(min=0, callback=_a_number, help="Count errors past this percent.")] = 5.0,
    keep: Keep = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well a copy stands in for its original."""
    from mergeworth.release import commands, display

    with progress("Comparing") as update:
        found = commands.assess_utility(original, copy, study, treatment, outcome, threshold, keep or (), update)
    show(as_json, found, *display.utility(found))


@release.command(epilog=example("release risk site.csv copy-1.csv copy-2.csv --record 17"))
def risk(
    original: Original,
    copies: Annotated[list[Path], typer.Argument(metavar="COPY...", help="Copies of it.")],
    record: Annotated[int | None, typer.Option(min=1, help="Show what pins this row in place. The first is 1.")] = None,
    complexity: Complexity = 1e-4,
    min_leaf: MinLeaf = 5,
    zeros: ZerosFile = None,
    keep: Keep = None,
    as_json: AsJson = False,
) -> None:
    """Measure how much of the original's patients copies give away."""
    from mergeworth.release import commands, display
    from mergeworth.release.cart import Growth

    with progress("Auditing"):
        found = commands.assess_risk(original, copies, record, Growth(complexity, min_leaf), zeros, keep or ())
    show(as_json, found, *display.risk(found))


def register(app: typer.Typer) -> None:
    app.add_typer(release, name="release")
