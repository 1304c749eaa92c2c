import json
import subprocess
import sys

from operations.network import needs_namespaces
from support import ROOT

pytestmark = needs_namespaces

SABOTAGE = """
import coordinator.dealer, candidate_node.consent, host_node.store
coordinator.dealer.fresh_seed = lambda: bytes(32)
candidate_node.consent.Consent.charge = lambda *_: None
add = host_node.store.ResultStore.add
def add_badly(store, round, finding):
    if finding.kind == "score":
        finding.found["candidates"][0]["eig"] += 0.002
    if finding.kind != "ranking":
        add(store, round, finding)
host_node.store.ResultStore.add = add_badly
"""


def soak(*arguments):
    command = [sys.executable, ROOT / "benchmarks/soak.py", "--long=0", "--limit=230", *arguments]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return run.returncode, json.loads(run.stdout)


def test_a_short_soak():
    code, report = soak("--kills=6", "--others=1", "--seconds=0.6", "--seed=1")
    assert (code, report["violations"]) == (0, [])
    assert report["kill"] == 6 and report["scores compared"] and report["seeds"] and report["charges"]


def test_the_soak_catches_broken_nodes():
    code, report = soak("--kills=0", "--others=0", "--patch", SABOTAGE)
    kinds = {violation.partition(":")[0] for violation in report["violations"]}
    assert code == 1 and kinds >= {"wrong score", "lost result", "reused mask", "uncharged round"}
