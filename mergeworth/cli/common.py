"""What every command shares. Commands import their work inside their bodies, so that `--help` stays quick."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
ConfigFile = Annotated[Path, typer.Option("--config", envvar="MERGEWORTH_CONFIG", help="The config that `init` wrote.")]
Best = Annotated[int, typer.Option(metavar="K", min=0, help="Also find the K candidates that teach most together.")]
Costs = Annotated[
    list[str] | None,
    typer.Option("--cost", metavar="NAME=NUMBER", help="Rank by gain for cost. Repeat it. Costs stay on this machine."),
]


def console(stderr: bool = False) -> "Console":
    """Users' text stays text: nothing printed here is read as markup."""
    from rich.console import Console

    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 10_000  # a pipe gets whole lines
    return plain


def show(as_json: bool, document: Any, *for_people: Any) -> None:
    """Print a command's result: the JSON document, or else the texts and Rich tables."""
    if as_json:
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        for part in for_people:
            console().print(part, soft_wrap=isinstance(part, str))


@contextmanager
def progress(description: str) -> Iterator[Callable[..., None]]:
    """A bar on standard error, if that is a terminal. Call the result with the share done, and a new description."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(description, total=None)

        def update(done: float | None, description: str | None = None) -> None:
            bar.update(task, completed=done, total=None if done is None else 1, description=description)

        yield update


def example(*commands: str) -> str:
    """A command's epilog."""
    return "\b\nExample:\n" + "\n".join(f"  mergeworth {command}" for command in commands)


def parse_costs(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {name.strip(): float(cost) for name, cost in (pair.rsplit("=", 1) for pair in pairs or ())}
    except ValueError:
        raise typer.BadParameter("a cost is NAME=NUMBER, such as Riverside=40000.", param_hint="--cost") from None
