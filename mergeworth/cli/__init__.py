"""The `mergeworth` command. Each module here adds its commands in `register`."""

import io
import sys
from importlib import import_module

import typer

from mergeworth.cli.common import example, tell
from shared.errors import InputError, LinkError, MergeworthError

EXIT_CODES = {InputError: 2, LinkError: 3, MergeworthError: 1}

_EPILOG = f"""{example("demo --report demo.html", "simulate --help")}

\b
Exit codes:
  0    It worked. For a round: at least one candidate was scored.
  1    It ran, and the round or the check failed.
  2    An argument, a file or a setting cannot be used.
  3    A node could not be reached, or refused.
  130  Stopped by Ctrl-C."""

app = typer.Typer(
    help="Find out which hospital is worth merging data with, without anybody showing their data.",
    epilog=_EPILOG,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which may hold patients' values
)


def _finish_help(group: typer.Typer) -> None:
    """A list of commands gives whole first sentences, and a group borrows its first command's example."""
    for command in group.registered_commands:
        command.short_help = (command.help or command.callback.__doc__ or "").split("\n\n")[0]
    for inner in group.registered_groups:
        assert inner.typer_instance
        inner.short_help = inner.typer_instance.info.help
        inner.epilog = inner.typer_instance.registered_commands[0].epilog
        _finish_help(inner.typer_instance)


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
    import_module(f"{__name__}.{_module}").register(app)
_finish_help(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the locale cannot spell
    try:
        app(prog_name="mergeworth")
    except MergeworthError as error:
        tell(f"error: {error}")
        sys.exit(next(code for kind, code in EXIT_CODES.items() if isinstance(error, kind)))
    except OSError as error:
        tell(f"error: {error.filename or 'the system refused'}: {error.strerror or error}.")
        sys.exit(2)
