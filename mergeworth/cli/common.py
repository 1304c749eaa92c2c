"""What every command shares. Commands import their work inside their bodies, so that `--help` stays quick."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from rich.console import Console

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
ConfigFile = Annotated[Path, typer.Option("--config", envvar="MERGEWORTH_CONFIG", help="The config that `init` wrote.")]
AnyRound = Annotated[str | None, typer.Argument(metavar="ROUND", help="The round's id. By default, the latest.")]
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
        return _write(sys.stdout, json.dumps(document, indent=2, allow_nan=False))
    screen = console()
    with screen.capture() as captured:
        for part in for_people:
            # A line is wrapped between words. A text of several lines is laid out already, and may be a file's.
            text = isinstance(part, str)
            screen.print(_harmless(part) if text else part, soft_wrap=text and "\n" in part)
    return _write(sys.stdout, "\n".join(line.rstrip(" ") for line in captured.get().removesuffix("\n").split("\n")))


def tell(message: str) -> None:
    """A line on standard error."""
    _write(sys.stderr, _harmless(message))


def _harmless(text: str) -> str:
    """A file's name or a column's must not be able to redraw the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda control: ascii(control[0])[1:-1], text)


def _write(stream: TextIO, text: str) -> None:
    """A reader that has seen enough, as `head` has, is no failure: the command finishes its work in silence."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress(description: str) -> Iterator[Callable[..., None]]:
    """A bar on standard error, if that is a terminal. Call the result with the share done, and a new description."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal
    ) as bar:
        task = bar.add_task(description, total=None)

        def update(done: float | None, description: str | None = None) -> None:
            bar.update(task, completed=done, total=None if done is None else 1, description=description)

        yield update


def example(*commands: str) -> str:
    """A command's epilog. A long command is continued before an option, as a shell would take it."""
    lines = []
    for command in commands:
        first, *options = re.split(r" (?=--)", command)
        lines.append(f"  mergeworth {first}")
        for option in options:
            if len(lines[-1]) + len(option) < 75:
                lines[-1] += f" {option}"
            else:
                lines[-1:] = f"{lines[-1]} \\", f"      {option}"
    return "\b\nExample:\n" + "\n".join(lines)


def parse_costs(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {name.strip(): float(cost) for name, cost in (pair.rsplit("=", 1) for pair in pairs or ())}
    except ValueError:
        raise typer.BadParameter("a cost is NAME=NUMBER, such as Riverside=40000.", param_hint="--cost") from None
