"""Starts a federation of real nodes on loopback, and leaves no process or secret behind."""

import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from mergeworth import membership
from shared.config import FEDERATION
from shared.data.source import Source
from shared.errors import InputError, RoundError
from shared.net.federation import Card, Role
from shared.study import Study

Event = dict[str, Any]

_SILENCE_SECONDS = 3600


def free_addresses(count: int) -> list[str]:
    """A connection is left in TIME_WAIT on each, so that for a minute the system hands that port to nobody else."""
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        for server in servers:
            with socket.create_connection(server.getsockname()):
                server.accept()[0].close()
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


class Sandbox:
    """Entering starts the slow imports, so a caller should prepare its files inside."""

    def __init__(self, on_log: Callable[[Event], object] = lambda event: None, via: Callable[[str], str] = str) -> None:
        """`via` gives the address by which others reach a listening one, such as a relay's that adds delay."""
        self._via = via
        self._on_log, self._events = on_log, queue.SimpleQueue[Event | None]()
        self._starting = True
        self.configs: dict[tuple[Role, str], Path] = {}
        self.failures: dict[str, str] = {}
        """Why each candidate that is not running could not start."""

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="mergeworth-"))
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        # In a process group of its own, so that Ctrl-C reaches only this process, which then closes the pipe.
        self.launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", "mergeworth.simulation.launcher", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | one_thread,
            process_group=0,
        )
        threading.Thread(target=self._read_logs, daemon=True).start()
        return self

    def __exit__(self, *failure: object) -> None:
        assert self.launcher.stdin
        try:
            with suppress(BrokenPipeError):
                self.launcher.stdin.close()
            if not self._starting:
                self.launcher.wait(10)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.launcher.pid, signal.SIGKILL)
            self.launcher.wait()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _read_logs(self) -> None:
        assert self.launcher.stdout
        with self.launcher.stdout as lines:
            for line in lines:
                try:
                    event = dict(json.loads(line))
                except (ValueError, TypeError):
                    event = {"event": "output", "text": line.decode(errors="replace").rstrip()}
                self._on_log(event)
                if self._starting:
                    self._events.put(event)
        self._events.put(None)

    def start(self, study: Study, host: str, data: Source, candidates: Mapping[str, Source], rounds: int) -> None:
        """Returns once every site is connected or has failed. The candidates approve the study for `rounds`."""
        self._make_federation(study, host, data, candidates, rounds)
        nodes = [
            {"node": name, "role": role, "config": str(config)}
            for (role, name), config in self.configs.items()
            if role not in (Role.ANALYST, Role.OPERATOR)
        ]
        orders = {"study": study.to_toml(), "host": host, "rounds": rounds, "nodes": nodes}
        assert self.launcher.stdin
        with suppress(BrokenPipeError):  # its output then says why
            self.launcher.stdin.write(json.dumps(orders).encode() + b"\n")
            self.launcher.stdin.flush()
        self._await_sites({(Role.HOST, host), *((Role.CANDIDATE, name) for name in candidates)})
        self._starting = False

    def _make_federation(
        self, study: Study, host: str, data: Source, candidates: Mapping[str, Source], rounds: int
    ) -> None:
        cards: list[Card] = []

        def add(role: Role, name: str, public: dict[str, str], **settings: Any) -> None:
            folder = self.configs[role, name] = self.folder / f"{role}-{len(cards)}"
            cards.append(membership.init(folder, {"name": name, "role": role, **settings}, public))

        (self.folder / "study.toml").write_text(study.to_toml(), encoding="utf-8")
        at_coordinator, at_host = free_addresses(2)
        add(Role.COORDINATOR, "coordinator", {"address": self._via(at_coordinator)}, listen=at_coordinator)
        add(Role.HOST, host, {"address": self._via(at_host)}, listen=at_host, data=data, studies=["../study.toml"])
        add(Role.ANALYST, "analyst", {"host": host})
        add(Role.OPERATOR, "operator", {})
        epsilon = rounds * (study.disclosure.epsilon or 0)
        policy = {"finest_resolution": study.disclosure.resolution, "total_epsilon": epsilon}
        for name, source in candidates.items():
            add(Role.CANDIDATE, name, {}, data=source, policy=policy)
        federation = membership.build(cards).to_toml()
        for folder in self.configs.values():
            (folder / FEDERATION).write_text(federation, encoding="utf-8")

    def _await_sites(self, awaited: set[tuple[Role, str]]) -> None:
        output = "no output"
        while awaited:
            try:
                event = self._events.get(timeout=_SILENCE_SECONDS)
            except queue.Empty:
                event = None
            if event is None:
                raise RoundError(f"the nodes could not be started: {output}")
            output, site = event.get("text", output), (event.get("role", ""), event.get("node", ""))
            if event.get("event") == "connected":
                awaited.discard(site)
            elif event.get("event") in ("failed", "data unusable"):
                if site[0] != Role.CANDIDATE:
                    raise InputError(event["cause"]) if site[0] == Role.HOST else RoundError(event["cause"])
                self.failures.setdefault(site[1], event["cause"])
                awaited.discard(site)
