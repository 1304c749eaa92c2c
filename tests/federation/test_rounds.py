"""Rounds among real nodes, when all goes well and when it does not."""

import asyncio
import json
import signal

import pytest
from nodes import Nodes, eventually
from support import cli, make_rows, make_study, write_rows

from coordinator.rounds import MAX_OPEN_ROUNDS
from shared.errors import InputError, LinkError, RoundError
from shared.net.deadlines import within

STUDY = make_study(disclosure={"resolution": 1e-6, "best_up_to": 2})
ROWS = {name: make_rows(count, seed=count) for name, count in {"a": 300, "b": 100, "c": 30}.items()}


def send_fault(body):
    """A candidate whose tenth message of a session goes wrong."""
    return f"""
import asyncio, os, shared.net.links as links
from shared.net.v1 import mergeworth_pb2 as pb

def faulty(send):
    async def wrapped(self, message):
        if self.messages_sent == 10:
            {body}
        await send(self, message)
    return wrapped

links.StreamLink.send = faulty(links.StreamLink.send)
"""


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("steady"), ROWS) as nodes:
        nodes.approve(STUDY, rounds=1000)
        yield nodes.start()


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, ROWS) as nodes:
        yield nodes


def assert_right(nodes, result, names):
    assert [candidate.name for candidate in result.candidates] == list(names)
    for candidate in result.candidates:
        assert candidate.eig_cate == pytest.approx(nodes.expected(STUDY, candidate.name)["eig_cate"], abs=1e-4)


def test_ten_rounds_at_once_are_all_right(steady):
    with steady.client() as client:
        for round in [client.start(STUDY) for _ in range(10)]:
            assert_right(steady, client.results(client.wait(round)), "abc")


def test_the_commands_start_follow_list_and_read_a_round(steady, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.to_toml())

    def run(*arguments):
        return json.loads(cli(*arguments, "--config", steady.root / "ann", "--json", check=True).stdout)

    started = run("round", "start", tmp_path / "study.toml", "--host", "host", "--best", 2, "--wait")
    assert [candidate["status"] for candidate in started["candidates"]] == ["scored"] * 3
    assert run("round", "status", started["round"], "--watch") == run("round", "list")["rounds"][0] == started
    result = run("results", "--cost", "a=1000", "--cost", "b=10", "--cost", "c=10")
    assert (result["round"], result["best_set"]["members"]) == (started["round"], ["a", "b"])
    assert [candidate["name"] for candidate in result["candidates"]] == ["b", "c", "a"]


def test_the_start_request_is_idempotent(steady):
    with steady.client() as client:
        first = client.wait(client.start(STUDY, request_id="once"))
        assert client.start(STUDY, request_id="once").id == first.id
        with pytest.raises(InputError, match="already used"):
            client.start(STUDY, candidates=["a"], request_id="once")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"candidates": ["A"]}, "no candidate named 'A'. Did you mean 'a'"),
        ({"best": 3}, "best_up_to"),
        ({"patience": 1e9}, "30 days"),
        ({"timeout": float("nan")}, "timeout"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(steady, options, cause):
    with steady.client() as client, pytest.raises(InputError, match=cause):
        client.start(STUDY, **options)


def test_past_the_limit_of_open_rounds_comes_a_refusal_and_cancelling_frees_a_place(steady):
    unapproved = make_study(name="unapproved")
    with steady.client() as client:
        rounds = [client.start(unapproved, candidates=["a"], patience=600) for _ in range(MAX_OPEN_ROUNDS)]
        with pytest.raises(LinkError, match="limit"):
            client.start(STUDY)
        assert {client.cancel(round).state for round in rounds} == {"cancelled"}
        assert_right(steady, client.run(STUDY), "abc")


def test_a_cancellation_that_comes_just_as_an_answer_does_is_not_lost():
    async def scenario():
        answer = asyncio.Future()
        waiting = asyncio.create_task(within(60, answer))
        await asyncio.sleep(0)
        answer.set_result("yes")
        waiting.cancel()
        await asyncio.wait([waiting])
        return waiting.cancelled()

    assert asyncio.run(scenario())


def test_each_reason_is_listed_and_the_others_are_still_ranked(tmp_path):
    names = ["fine", "down", "slow", "refuses", "spent"]
    with Nodes(tmp_path, dict.fromkeys(names, ROWS["a"]) | {"few": make_rows(9)}) as nodes:
        nodes.approve(STUDY, "fine", "down", "slow", "few")
        nodes.approve(STUDY, "spent", rounds=0)
        nodes.start("hub", "host", "fine", "refuses", "spent", "few", wait=False)
        nodes.start("slow", patch=send_fault("await asyncio.Future()"))
        result = nodes.client().run(STUDY, timeout=4)
    assert_right(nodes, result, ["fine"])
    reasons = {"down": "unavailable", "slow": "timeout", "refuses": "not_approved", "spent": "budget_spent"}
    assert result.not_scored == reasons | {"few": "too_few_rows"}


@pytest.mark.parametrize(
    "fault",
    ["message = message[:-8]", "await self._stream.write(pb.Chunk(data=bytes(5 << 20)))", "os._exit(1)"],
    ids=["malformed", "oversized", "dies"],
)
def test_a_bad_message_ends_that_session_and_not_the_node(nodes, fault):
    nodes.approve(STUDY)
    nodes.start("hub", "host", "a", "c", wait=False).start("b", patch=send_fault(fault))
    for _ in range(2):
        result = nodes.client().run(STUDY)
        assert_right(nodes, result, "ac")
        assert result.not_scored == {"b": "unavailable"}


@pytest.mark.parametrize("fault", ["os._exit(1)", "await asyncio.Future()"], ids=["dies", "stalls"])
@pytest.mark.parametrize("leaver", ["a", "c"])
def test_a_joint_computation_goes_on_without_a_candidate_that_drops_out(nodes, fault, leaver):
    study, rest = make_study(disclosure={"reveal": "ranking"}), [name for name in "abc" if name != leaver]
    nodes.approve(study)
    nodes.start("hub", "host", *rest, wait=False).start(leaver, patch=send_fault(fault))
    result = nodes.client().run(study, timeout=3)
    assert result.to_dict()["candidates"] == [{"name": rest[0], "rank": 1}, {"name": rest[1], "rank": 2}]
    assert list(result.not_scored) == [leaver]


def test_a_round_waits_through_restarts_for_a_late_site_and_a_late_approval(nodes):
    nodes.approve(STUDY, "a", "b")
    client = nodes.start("hub", "host", "a", "c").client()
    round = client.start(STUDY, patience=600)
    eventually(lambda: client.status(round).state == "waiting")
    assert eventually(lambda: client.results(round).to_dict()["state"] == "waiting")
    assert client.results(round).not_scored == {"b": "unavailable", "c": "not_approved"}

    expected = {name: nodes.expected(STUDY, name)["eig_cate"] for name in "abc"}
    write_rows(nodes.data("host"), make_rows(500, seed=5))  # the round must keep the fit that it began with
    assert (nodes.stop("hub"), nodes.stop("host", signal.SIGTERM)) == (-signal.SIGKILL, 0)
    nodes.start("hub", "host", "b")
    assert [request["study"] for request in nodes.steward("c").consent.pending()] == ["test"]
    nodes.approve(STUDY, "c")

    result = client.results(client.wait(round))
    assert {c.name: c.eig_cate for c in result.candidates} == pytest.approx(expected, abs=1e-4)
    assert [nodes.steward(name).consent.approved()[0]["rounds_left"] for name in "abc"] == [99, 99, 99]


def test_the_hosts_trouble_reaches_its_own_analyst_and_costs_no_budget(nodes):
    nodes.approve(STUDY)
    nodes.data("host").write_text("x0,t,y\n0,1,2\n")
    client = nodes.start("hub", "host", "a").client()
    with pytest.raises(RoundError, match="cannot use its data"):
        client.run(STUDY)
    assert "'x1'" in client.results().to_dict()["trouble"]
    assert "x1" not in json.dumps(nodes.log("hub"))
    assert nodes.steward("a").consent.approved()[0]["rounds_left"] == 100


def test_the_host_fits_once_for_the_same_data_and_again_for_new(nodes):
    nodes.approve(STUDY)
    client = nodes.start("hub", "host", "a").client()
    client.run(STUDY)
    nodes.stop("host")
    nodes.start("host").client().run(STUDY)
    write_rows(nodes.data("host"), make_rows(70, seed=5))
    assert_right(nodes, client.run(STUDY), "a")
    assert [line["rows_used"] for line in nodes.log("host") if line["event"] == "fitted"] == [60, 70]
