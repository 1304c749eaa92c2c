"""The parent of a simulation's nodes. It imports torch once and forks each node, before gRPC has started.

It reads one line of JSON on standard input, and then waits for that pipe to close, which it does however its
owner ends. Then it kills the nodes, and removes their folder with its keys and data.
"""

import json
import os
import shutil
import signal
import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from candidate_node.steward import Steward
from mergeworth.roles import PACKAGES, run_role
from shared import logs
from shared.config import Member
from shared.logs import log
from shared.net.federation import Role
from shared.study import Study


def _wait_for_owner() -> None:
    while os.read(0, 1):
        pass


def _die_with_owner() -> None:
    _wait_for_owner()
    os._exit(0)


def _be_node(config: str, study: Study, host: str, rounds: int) -> NoReturn:
    try:
        threading.Thread(target=_die_with_owner, daemon=True).start()
        member = Member.load(config)
        try:
            if member.card.role == Role.CANDIDATE:
                Steward(member).approve(study, host, rounds)
            run_role(member)
        except Exception as error:
            log.error("failed", node=member.card.name, role=member.card.role, cause=logs.cause(error))
    finally:
        os._exit(1)


def main(folder: Path) -> None:
    nodes: dict[int, dict[str, str]] = {}
    logs.configure()

    def report_exits(*signalled: object) -> None:
        for pid in list(nodes):
            if os.waitpid(pid, os.WNOHANG)[0]:
                log.error("failed", **nodes.pop(pid), cause="its process ended")

    try:
        for package in PACKAGES.values():
            import_module(f"{package}.node")
        if line := sys.stdin.readline():
            orders = json.loads(line)
            study = Study.parse(orders["study"], "the study")
            for node in orders["nodes"]:
                config = node.pop("config")
                nodes[os.fork() or _be_node(config, study, orders["host"], orders["rounds"])] = node
            signal.signal(signal.SIGCHLD, report_exits)
            report_exits()
            _wait_for_owner()
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for pid in nodes:
            os.kill(pid, signal.SIGKILL)
        for pid in nodes:
            os.waitpid(pid, 0)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # tearing torch down takes half a second
