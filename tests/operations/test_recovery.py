"""Faults at chosen moments, each of which the soak meets only by chance."""

import pytest
from nodes import Nodes, eventually
from support import make_rows, make_study

CANDIDATES = {"north": make_rows(30, seed=1), "south": make_rows(90, seed=2)}
DIES_IN_A_JOINT_SESSION = """
import os
from shared.protocols.session import PROTOCOLS
for kind in ("ranking", "best_set"):
    PROTOCOLS[kind] = lambda *_: os._exit(9)
"""


def start_with_a_fault(nodes, victim):
    nodes.start(victim, patch=DIES_IN_A_JOINT_SESSION, wait=False)
    nodes.start(*{"hub", "host", *CANDIDATES} - {victim})


@pytest.mark.parametrize("victim", ["host", "south"])
def test_a_patient_ranking_waits_for_a_site_that_dies_in_it(tmp_path, victim):
    study = make_study(disclosure={"reveal": "ranking"})
    with Nodes(tmp_path, CANDIDATES) as nodes, nodes.client() as client:
        nodes.approve(study)
        start_with_a_fault(nodes, victim)
        round = client.start(study, patience=100)
        eventually(lambda: client.status(round).state != "running")
        assert nodes.stop(victim) == 9
        nodes.start(victim)
        assert client.wait(round).state == "done"
        assert [candidate.name for candidate in client.results(round).candidates] == ["south", "north"]


def test_no_best_pair_is_sought_among_one_candidate(tmp_path):
    study = make_study(disclosure={"best_up_to": 2})
    with Nodes(tmp_path, CANDIDATES) as nodes, nodes.client() as client:
        nodes.approve(study)
        start_with_a_fault(nodes, "south")
        result = client.run(study, best=2).to_dict()
        assert (len(result["candidates"]), result.get("best_set"), result["incomplete"]) == (2, None, ["best_set"])


@pytest.mark.parametrize("reveal", ["scores", "ranking"])
def test_a_coordinator_that_crashes_over_a_round_does_not_drain_a_budget(tmp_path, reveal):
    crashes_once_charged = """
import os, sqlite3, time
import coordinator.dealer
db = sqlite3.connect(folder.parent / "north/state.db")
charges = lambda: db.execute("SELECT count(*) FROM charges").fetchone()
before = charges()
async def deal(*_):
    for _ in range(3000):
        time.sleep(0.01) if charges() == before else os._exit(9)
coordinator.dealer.deal = deal
"""
    study = make_study(disclosure={"reveal": reveal})
    with Nodes(tmp_path, {"north": CANDIDATES["north"]}) as nodes, nodes.client() as client:
        nodes.approve(study)
        eager = "import shared.net.attendance as a, coordinator.conductor as c; a._LONGEST_PAUSE = c._FIRST_PAUSE = 0.1"
        patch = f"{eager}; c.MAX_ATTEMPTS = 2"
        nodes.start("host", "north", patch=patch, wait=False).start("hub", patch=patch + crashes_once_charged)
        round = client.start(study)

        def ended():
            return "round ended" in (line["event"] for line in nodes.log("hub"))

        for _ in range(5):
            eventually(lambda: ended() or not nodes.processes["hub"].is_alive())
            if not ended():
                nodes.start("hub", patch=patch + crashes_once_charged, wait=False)
        assert ended(), round
        assert nodes.steward("north").consent.approved()[0]["rounds_left"] >= 100 - 3
