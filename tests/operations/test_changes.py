"""A federation over its life: new keys, sites that come and go, upgrades and stops."""

import shutil
import signal

import pytest
from nodes import Nodes, eventually
from support import make_rows, make_study
from typer.testing import CliRunner

from mergeworth.cli import app
from mergeworth.doctor import diagnose
from shared.errors import LinkError
from shared.net.federation import Federation

STUDY = make_study()


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, {"north": make_rows(30, seed=1), "south": make_rows(90, seed=2)}) as nodes:
        nodes.approve(STUDY)
        yield nodes


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def hand_out_a_new_file(nodes, *names):
    """Each of these members accepts it, and restarts its node."""
    folders, file = [nodes.root / name for name in names], nodes.root / "new.toml"
    command("federation", "build", *folders, "--out", file)
    for folder in folders:
        command("federation", "accept", file, "--fingerprint", Federation.load(file).fingerprint, "--config", folder)
        if folder.name in nodes.processes:
            assert nodes.stop(folder.name, signal.SIGTERM) == 0
            nodes.start(folder.name, wait=False)


def ranking(nodes):
    with nodes.client() as client:
        return [candidate.name for candidate in client.run(STUDY, patience=60).candidates]


def logged(nodes, name, event):
    return eventually(lambda: [line for line in nodes.log(name) if line["event"] == event])


def test_keys_are_replaced_with_no_new_key_elsewhere_and_no_loss_of_state(nodes):
    old_analyst = shutil.copytree(nodes.root / "ann", nodes.root / "old/ann")
    keys = {path.parent.name: path.read_bytes() for path in nodes.root.glob("*/key.pem")}
    for name in ("hub", "north", "ann"):
        command("init", nodes.root / name, "--renew")
    assert ranking(nodes.start()) == ["south", "north"]  # the old keys serve until the new file is accepted

    hand_out_a_new_file(nodes, *keys)
    nodes.await_connected()
    assert ranking(nodes) == ["south", "north"]
    assert {name for name in keys if nodes.member(name).key != keys[name]} == {"hub", "north", "ann"}
    assert nodes.steward("north").consent.approved()[0]["rounds_left"] == 98
    with nodes.client() as client:
        assert len(client.rounds()) == 2
    with nodes.client(old_analyst) as stale, pytest.raises(LinkError):
        stale.results()


def test_a_site_joins_and_another_is_locked_out(nodes):
    nodes.start()
    nodes.add("east", "candidate", rows=make_rows(200, seed=3))
    hand_out_a_new_file(nodes, "hub", "host", "ann", "north", "east")
    nodes.approve(STUDY, "east")
    nodes.start("east", wait=False)
    eventually(lambda: sum(line["event"] == "listening" for line in nodes.log("hub")) == 2)
    assert ranking(nodes) == ["east", "north"]
    links = [finding for finding in diagnose(nodes.root / "south", timeout=20) if finding.check.startswith("link")]
    assert ["refuses our certificate" in link.detail for link in links] == [True, True]


def test_a_site_of_another_protocol_is_told_so_and_so_is_the_coordinator(nodes):
    nodes.start("hub", "host", "north")
    newer = "import shared.net.attendance as a; a.VERSIONED = [(a.VERSIONED[0][0], '99')]"
    nodes.start("south", patch=newer, wait=False)
    assert "incompatible versions" in logged(nodes, "hub", "request refused")[0]["cause"]
    assert "speaks protocol 99" in logged(nodes, "south", "disconnected")[0]["cause"]
    with nodes.client() as client:
        assert client.run(STUDY).not_scored == {"south": "unavailable"}


def test_every_node_announces_a_certificate_near_its_end(nodes):
    command("init", nodes.root / "op", "--renew", "--days", 30)
    nodes.federate()
    nodes.start("hub", "north")
    for name in ("hub", "north"):
        assert [line["member"] for line in logged(nodes, name, "certificate expiring")] == ["operator 'op'"]


def test_a_second_copy_of_a_node_does_not_start(nodes):
    first = nodes.start("hub", "north").processes["north"]
    second = nodes.start("north", wait=False).processes["north"]
    nodes.processes["first"] = first
    second.join(20)
    assert second.exitcode and "already running" in (nodes.root / "north/log").read_text()
    assert first.is_alive() and len(logged(nodes, "hub", "site connected")) == 1


def test_nodes_stop_cleanly_in_a_session_and_the_round_goes_on_after(nodes):
    stuck = "import asyncio, coordinator.dealer; coordinator.dealer.deal = lambda *_: asyncio.sleep(100)"
    with nodes.start(patch=stuck).client() as client:
        round = client.start(STUDY, patience=100)
        eventually(lambda: nodes.steward("north").consent.approved()[0]["rounds_left"] < 100)
        for name, number in {"host": signal.SIGINT, "north": signal.SIGTERM, "hub": signal.SIGTERM}.items():
            assert nodes.stop(name, number) == 0
            assert nodes.log(name)[-1]["event"] == "stopped"
            assert (nodes.root / name / "state.db-wal").stat().st_size == 0
            assert not [line for line in nodes.log(name) if line["level"] == "error"]
        nodes.start("hub", "host", "north")
        assert client.wait(round).state == "done" and len(client.results(round).candidates) == 2


def test_init_tells_of_a_missing_table_and_renewal_ignores_no_option(tmp_path):
    def init(name, *options):
        return CliRunner().invoke(app, ["init", str(tmp_path / name), *options])

    assert "under [data]" in init("north", "--role", "candidate").stderr
    assert "nope.csv does not exist" in init("south", "--role", "candidate", "--data", "nope.csv").stderr
    card = (tmp_path / "south" / "card.toml").read_text()
    assert "changes only the key" in str(init("south", "--renew", "--data", "other.csv").exception)
    assert (tmp_path / "south" / "card.toml").read_text() == card
