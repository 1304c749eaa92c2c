"""`coordinator`, `host` and `candidate`."""

import os
from collections.abc import Callable

import typer

from mergeworth.cli.common import ConfigFile, example

_HELP = {
    "coordinator": "Run the coordinator, which schedules rounds and deals masks.",
    "host": "Run a host's node, which learns the scores and keeps the results.",
    "candidate": "Run a candidate's node, which only dials out.",
}


def register(app: typer.Typer) -> None:
    for role, help in _HELP.items():
        app.command(role, help=help, epilog=example(f"{role} --config {role}/config.toml"))(_command(role))


def _command(role: str) -> Callable[..., None]:
    def run(config: ConfigFile) -> None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle workers spin, and sessions need the cores
        from mergeworth.roles import run_role
        from shared.config import Member
        from shared.net.federation import Role

        os._exit(run_role(Member.load(config, Role(role))))  # a fit that is under way must not hold up the stop

    return run
