"""Rounds under faults: `python benchmarks/soak.py [--kills N] [--others N] [--seed N]`, as root.

A coordinator, a host and three candidates each get a network namespace and a small disk of their own. Two analysts
start round after round: scores, scores with a best set, and rankings. Meanwhile one fault follows another. A killed
node is started again, as systemd would, and nothing else is done for it. The seed fixes the faults and their
timing, but not where in a round they land. It prints one JSON document, and exits 1 if that lists a violation.
"""

import argparse
import hashlib
import itertools
import json
import multiprocessing
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from nodes import Nodes
from operations.network import ISOLATED, Network, enter, run
from support import ROOT, make_rows, make_study

from candidate_node import audit
from shared.errors import MergeworthError
from shared.protocols.task import MAX_ATTEMPTS

CANDIDATES = {"north": make_rows(30, seed=1), "south": make_rows(90, seed=2), "west": make_rows(270, seed=3)}
NODES = ("hub", "host", *CANDIDATES)
STUDIES = {
    "scores": make_study(),
    "best set": make_study(disclosure={"best_up_to": 2}),
    "ranking": make_study(disclosure={"reveal": "ranking"}),
}
BUDGET = 1_000_000
TIMEOUT, PATIENCE, HANG, REJOIN = 4, 180, 300, 90
LONG = 60
"""Longer than keepalive takes to give a link up."""


def plant(folder):
    """Runs first in each node. It records each seed's hash, and whether a charge was on disk before a share left."""
    from structlog.contextvars import bind_contextvars, get_contextvars

    from candidate_node.site import CandidateSite
    from shared.mpc.dealing import SiteMaterial
    from shared.net.links import StreamLink

    enter(folder.name)
    appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    os.dup2(os.open(folder.with_suffix(".log"), appending), 2)  # off the disk that fills
    record = os.open(folder.with_name("record"), appending)
    expand, on_session, send = SiteMaterial.__init__, CandidateSite.on_session, StreamLink.send

    def expanding(self, seed, *rest):
        os.write(record, f"seed {hashlib.sha256(seed).hexdigest()}\n".encode())
        expand(self, seed, *rest)

    def joining(self, session):
        bind_contextvars(session=session.id)
        return on_session(self, session)

    def sending(self, message):
        if folder.name in CANDIDATES and not self.messages_sent:
            session = get_contextvars()["session"]
            with closing(sqlite3.connect(folder / "state.db")) as db:
                charged = db.execute("SELECT 1 FROM charges WHERE session = ?", [session]).fetchone()
            os.write(record, f"{'sent' if charged else 'uncharged'} {folder.name}/{session}\n".encode())
        return send(self, message)

    SiteMaterial.__init__, CandidateSite.on_session, StreamLink.send = expanding, joining, sending


class Machines(Nodes):
    def add(self, name, role, public=None, rows=None, **settings):
        (self.root / name).mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=48m", name, self.root / name)
        if settings.pop("listen", None):
            public = {"address": f"{name}.example.org:7440"}
        super().add(name, role, public, rows, **settings)


class Soak:
    def __init__(self, root, options):
        self.options, self.random = options, random.Random(options.seed)
        self.network, self.nodes = Network(NODES), Machines(root, CANDIDATES)
        self.patch = f"import soak; soak.plant(folder)\n{options.patch}"
        self.violations, self.counts, self.results = [], Counter(), {}
        self.longest_round = self.longest_rejoin = 0.0
        self.over = False
        self.scores = {name: self.nodes.expected(STUDIES["scores"], name) for name in CANDIDATES}

    def require(self, holds, kind, detail):
        if not holds:
            self.violations.append(f"{kind}: {detail}")

    def run(self):
        options, began = self.options, time.monotonic()
        for study in STUDIES.values():
            self.nodes.approve(study, rounds=BUDGET)
        others = self.partition, self.stall, self.fill_disk
        faults = [(self.kill, self.random.choice(NODES), 0.5) for _ in range(options.kills)]
        targets = itertools.cycle(self.random.sample(NODES, len(NODES)))
        faults += [(fault, next(targets), options.seconds) for fault in others for _ in range(options.others)]
        faults += [(self.partition, "hub", LONG), (self.stall, "host", LONG)] * options.long
        self.random.shuffle(faults)
        with self.nodes.start(patch=self.patch), ThreadPoolExecutor() as threads:
            analysts = [threads.submit(self.ask, number) for number in range(2)]
            try:
                for fault, name, seconds in faults:
                    time.sleep(self.random.uniform(0, options.seconds))
                    print(f"{time.strftime('%T')} {fault.__name__} {name}", file=sys.stderr)
                    with fault(name):
                        time.sleep(seconds if seconds == LONG else self.random.uniform(0, 2 * seconds))
                    self.counts[fault.__name__] += 1
                    if self.random.random() < 0.8:  # else the next fault strikes before the recovery
                        self.await_rejoining()
                self.await_rejoining()
            finally:
                self.over = True
            for analyst in analysts:
                analyst.result()
            self.check_results_last()
        whole = sum(len(result["candidates"]) == len(CANDIDATES) for result in self.results.values())
        self.require(2 * whole > len(self.results), "given up", "most rounds left a candidate out")
        self.check_record()
        figures = {"longest_round": self.longest_round, "longest_rejoin": self.longest_rejoin}
        figures["seconds"] = time.monotonic() - began
        return {**self.counts, **{key: round(s, 1) for key, s in figures.items()}, "violations": self.violations}

    @contextmanager
    def kill(self, name):
        self.nodes.stop(name)
        yield
        self.nodes.start(name, patch=self.patch, wait=False)

    @contextmanager
    def partition(self, name):
        """From everyone, or from the host alone."""
        half = name in CANDIDATES and self.random.random() < 0.5
        peers = self.network.addresses["host"] if half else "0.0.0.0/0"
        self.network.firewall(name, f"ip saddr {peers} drop", f"ip daddr {peers} drop")
        yield
        self.network.firewall(name)

    @contextmanager
    def stall(self, name):
        self.nodes.send_signal(name, signal.SIGSTOP)
        yield
        self.nodes.send_signal(name, signal.SIGCONT)

    @contextmanager
    def fill_disk(self, name):
        folder = self.nodes.root / name
        with closing(sqlite3.connect(folder / "state.db", timeout=20)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or SQLite would have its old journal's room to write in
        with suppress(OSError), (folder / "ballast").open("wb") as ballast:
            for _ in range(64):
                ballast.write(bytes(1 << 20))
        yield
        (folder / "ballast").unlink()

    def await_rejoining(self):
        began = time.monotonic()
        for name, process in self.nodes.processes.items():
            if not process.is_alive():
                self.require(False, "node ended by itself", f"{name}, with code {process.exitcode}")
                self.nodes.start(name, patch=self.patch, wait=False)
        with self.nodes.client() as client:
            joined = until(lambda: all(site["connected"] for site in client.sites()), REJOIN)
        self.require(joined, "no rejoining", time.strftime("%T"))
        self.longest_rejoin = max(self.longest_rejoin, time.monotonic() - began)

    def ask(self, analyst):
        kinds = itertools.islice(itertools.cycle(STUDIES), analyst, BUDGET // 100)
        with self.nodes.client() as client:
            for number, kind in enumerate(kinds):
                if self.over and number >= len(STUDIES):
                    return
                self.one_round(client, kind, f"{analyst}-{number}")

    def one_round(self, client, kind, request):
        options = {"best": 2 * (kind == "best set"), "patience": PATIENCE, "timeout": TIMEOUT, "request_id": request}
        began, round = time.monotonic(), until(lambda: client.start(STUDIES[kind], **options), HANG)
        if not (round and until(lambda: client.status(round).ended, HANG)):
            return self.require(False, "hang", f"request {request}, {round}")
        self.longest_round = max(self.longest_round, time.monotonic() - began)
        self.counts[f"rounds: {kind}"] += 1
        ended = until(lambda: client.status(round), HANG)
        status = ended.to_dict()
        result = until(lambda: (now := client.results(round).to_dict())["state"] == status["state"] and now, REJOIN)
        if not result:
            return self.require(False, "lost result", f"the host never showed the end of {round.id}")
        self.results[round.id] = result
        scored = {candidate["name"] for candidate in result["candidates"]}
        claimed = {candidate["name"] for candidate in status["candidates"] if candidate["status"] == "scored"}
        self.require(claimed <= scored, "lost result", f"{round.id} lacks {claimed - scored}")
        if scored != set(CANDIDATES) or "incomplete" in result:
            self.counts["rounds left partial at the limit of attempts"] += 1
            joint = [1 + count for count in ended._wire.joint_attempts.values()]  # the last is without those at fault
            attempts = [*joint, *(candidate.attempts for candidate in ended._wire.candidates)]
            self.require(max(attempts) >= MAX_ATTEMPTS, "given up", f"with attempts and patience left: {status}")
        return self.check_scores(kind, result)

    def check_scores(self, kind, result):
        study, candidates = STUDIES[kind], result["candidates"]
        order = sorted((c["name"] for c in candidates), key=lambda name: -self.scores[name]["eig_cate"])
        ranks = [(c["rank"], c["name"]) for c in candidates]
        self.require(ranks == list(enumerate(order, start=1)), "wrong score", result)
        pairs = [(c[o], self.scores[c["name"]][o]) for c in candidates for o in study.disclosure.outputs if o in c]
        if best := result.get("best_set"):
            values = {pair: self.value(pair) for pair in itertools.combinations(best["among"], 2)}
            self.require(tuple(best["members"]) == max(values, key=values.get), "wrong score", result)
            pairs.append((best["eig_cate"], max(values.values())))
        self.counts["scores compared"] += len(pairs)
        self.require(all(abs(a - b) <= study.disclosure.resolution for a, b in pairs), "wrong score", result)

    def value(self, names):
        """The plaintext gain from these candidates' rows together."""
        key = "+".join(names)
        if key not in self.scores:
            first, second = (self.nodes.data(name).read_text() for name in names)
            with tempfile.NamedTemporaryFile("w", suffix=".csv", dir=self.nodes.root) as pooled:
                print(first + second.partition("\n")[2], end="", file=pooled, flush=True)
                self.scores[key] = self.nodes.expected(STUDIES["scores"], Path(pooled.name).stem)
        return self.scores[key]["eig_cate"]

    def check_results_last(self):
        """What an analyst once read is still there, and the same."""
        with self.nodes.client() as client:
            for id, result in self.results.items():
                now = until(lambda id=id: client.status(id).ended and client.results(id).to_dict(), 5)
                self.require(now and now | {"seconds": 0} == result | {"seconds": 0}, "lost result", f"{id}: {now}")

    def check_record(self):
        record = Counter(tuple(line.split()) for line in (self.nodes.root / "record").read_text().splitlines())
        for (kind, what), times in record.items():
            self.require(times == 1, "reused mask", f"{kind} {what}")
            self.require(kind != "uncharged", "uncharged round", what)
        self.counts["seeds"] = sum(kind == "seed" for kind, _ in record)
        for name in CANDIDATES:
            steward = self.nodes.steward(name)
            audit.verify(steward.store)
            charges = {f"{name}/{row[0]}" for row in steward.store.query("SELECT session FROM charges")}
            sent = {what for kind, what in record if kind == "sent" and what.startswith(f"{name}/")}
            spent = sum(BUDGET - approval["rounds_left"] for approval in steward.consent.approved())
            self.require(sent <= charges and spent == len(charges), "uncharged round", f"the books of {name}")
            self.counts["charges"] += len(charges)
            tries = Counter((e["round"], e["kind"]) for e in audit.entries(steward.store) if e["event"] == "charged")
            self.require(max(tries.values(), default=0) <= MAX_ATTEMPTS + 1, "drained budget", tries.most_common(1))
        logs = [line for name in NODES for line in (self.nodes.root / f"{name}.log").read_text().splitlines()]
        broken = (line for line in logs if '"event": "session"' in line and '"status": "ok"' not in line)
        self.counts["sessions broken off"] = sum('"role": "coordinator"' in line for line in broken)
        self.counts["writes refused by a full disk"] = sum("disk is full" in line for line in logs)


def until(attempt, seconds):
    """Its first true answer, or None. A refusal or a missing link counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(MergeworthError):
            if answer := attempt():
                return answer
        time.sleep(0.1)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--others", type=int, default=10, help="how many partitions, stalls and full disks, of each")
    parser.add_argument(
        "--seconds", type=float, default=3, help="their mean length, and the longest calm between faults"
    )
    parser.add_argument("--long", type=int, default=1, help=f"how many partitions and stalls of {LONG} s, of each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=1800, help="seconds after which the run is stopped, and fails")
    parser.add_argument("--patch", default="", help="Python to run in each node, to show that a check can fail")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the nodes' logs")
    options = parser.parse_args()
    if os.getpid() != 1:
        limited = ["timeout", "--foreground", "--signal=KILL", str(options.limit), *ISOLATED]
        with tempfile.TemporaryDirectory() as scratch:
            threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
            paths = {"TMPDIR": scratch, "PYTHONPATH": f"{ROOT}/benchmarks:{ROOT}"}
            command = [*limited, sys.executable, *sys.argv]
            return subprocess.run(command, env=os.environ | threads | paths).returncode
    # A restarted node must not spend its time on this script's imports.
    multiprocessing.set_forkserver_preload(["soak", "coordinator.node", "host_node.node", "candidate_node.node"])
    root = options.keep.absolute() if options.keep else Path(tempfile.gettempdir(), "nodes")
    root.mkdir()
    report = Soak(root, options).run()
    print(json.dumps(report, indent=2))
    return bool(report["violations"])


if __name__ == "__main__":
    sys.exit(main())
