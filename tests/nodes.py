"""A federation of real node processes on loopback, for tests that stop, start and reconfigure them."""

import json
import multiprocessing
import os
import signal
import time

from support import make_rows, write_rows

from candidate_node.steward import Steward
from mergeworth import membership
from mergeworth.client import Client
from mergeworth.roles import PACKAGES, run_role
from mergeworth.simulation.sandbox import free_addresses
from shared.config import Config, Member
from shared.data.reader import Reader
from shared.data.source import Source
from shared.errors import LinkError
from shared.models import model_of
from shared.net.federation import Card
from shared.protocols import plaintext

# Importing torch takes longer than most tests, so one clean process does it and forks every node.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([f"{package}.node" for package in PACKAGES.values()])


def _node(folder, patch):
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    exec(patch, {"folder": folder})
    os._exit(run_role(Member.load(folder)))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Nodes:
    """`hub` coordinates, `host` has the analyst `ann`, `op` operates, and each candidate's rows are given by name."""

    def __init__(self, root, candidates, host_rows=None, policy=None, extra=()):
        self.root, self.candidates, self.processes = root, list(candidates), {}
        hub, host = free_addresses(2)
        self.add("hub", "coordinator", {"address": hub}, listen=hub)
        self.add("host", "host", {"address": host}, make_rows(60) if host_rows is None else host_rows, listen=host)
        self.add("ann", "analyst", {"host": "host"})
        self.add("op", "operator")
        for name, rows in candidates.items():
            self.add(name, "candidate", rows=rows, policy=policy or {"finest_resolution": 1e-6})
        for arguments in extra:
            self.add(*arguments)
        self.federate()

    def add(self, name, role, public=None, rows=None, **settings):
        if rows is not None:
            settings["data"] = {"file": write_rows(self.data(name), rows)}
        membership.init(self.root / name, {"name": name, "role": role, **settings}, public or {})

    def federate(self):
        cards = sorted(self.root.glob("*/card.toml"))
        text = membership.build(map(Card.load, cards)).to_toml()
        for card in cards:
            card.with_name("federation.toml").write_text(text)

    def configure(self, name, **settings):
        path = self.root / name / "config.toml"
        path.write_text(Config.from_table(Config.load(path).to_table() | settings, "test").to_toml())

    def data(self, name):
        return self.root / f"{name}.csv"

    def member(self, name):
        return Member.load(self.root / name)

    def steward(self, name):
        return Steward(self.member(name))

    def client(self, name="ann"):
        return Client(self.root / name)

    def approve(self, study, *names, rounds=100):
        for name in names or self.candidates:
            self.steward(name).approve(study, "host", rounds)

    def start(self, *names, patch="", wait=True):
        """`patch` is Python that runs first in each of these nodes: a recorder, a fault or a deliberate break."""
        names = names or ("hub", "host", *self.candidates)
        for name in names:
            self.processes[name] = _FORKS.Process(target=_node, args=(self.root / name, patch), daemon=True)
            self.processes[name].start()
        if wait:
            self.await_connected()
        return self

    def await_connected(self):
        running = {name for name, process in self.processes.items() if process.is_alive()} - {"hub"}

        def connected():
            with self.client() as client:
                try:
                    return running == {site["name"] for site in client.sites() if site["connected"]}
                except LinkError:
                    return False

        eventually(connected)

    def send_signal(self, name, number):
        os.kill(self.processes[name].pid, number)

    def stop(self, name, number=signal.SIGKILL):
        process = self.processes.pop(name)
        if process.is_alive():
            os.kill(process.pid, number)
        process.join(30)
        return process.exitcode

    def log(self, name):
        return [json.loads(line) for line in (self.root / name / "log").read_text().split("\n")[:-1]]

    def expected(self, study, name):
        model = model_of(study)
        fit = model.fit(Reader(study, Source(file=self.data("host")), outcome=True))
        summary = model.summarise(Reader(study, Source(file=self.data(name)), outcome=False))
        return plaintext.scores(model.shape, fit, model.gram(fit, summary))

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for name in list(self.processes):
            self.stop(name)
