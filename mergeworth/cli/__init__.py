"""The `mergeworth` command. Each module here adds its commands in `register`."""

import sys
from importlib import import_module

import typer

from shared.errors import InputError, LinkError, MergeworthError

EXIT_CODES = {InputError: 2, LinkError: 3}

app = typer.Typer(
    help="Find out which hospital is worth merging data with, without anybody showing their data.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which may hold patients' values
)


@app.callback()
def _root() -> None:
    pass


for _module in (
    "simulate",
    "check",
    "study",
    "setup",
    "doctor",
    "nodes",
    "rounds",
    "audit",
    "report",
    "evaluate",
    "release",
):
    try:
        import_module(f"{__name__}.{_module}").register(app)
    except ModuleNotFoundError:
        continue


def main() -> None:
    try:
        app(prog_name="mergeworth")
    except MergeworthError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(EXIT_CODES.get(type(error), 1))
    except OSError as error:
        print(f"error: {error.filename or 'the system refused'}: {error.strerror or error}.", file=sys.stderr)
        sys.exit(2)
