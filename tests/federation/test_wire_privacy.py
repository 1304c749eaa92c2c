"""What real nodes receive and log. Each check also runs on a deliberately broken build, where it must fail."""

import json
import re

import numpy as np
import pytest
from nodes import Nodes, eventually
from support import make_rows, make_study, write_rows

from shared.data.rows import Rows
from shared.net.v1 import mergeworth_pb2 as pb

STUDY = make_study(disclosure={"resolution": 1e-6})
MARK = "0.7315926"

RECORD = """
from shared.net.v1 import mergeworth_pb2 as pb

def record(kind, parse, wire):
    def recording(data):
        print(kind.__name__, data.hex(), file=wire, flush=True)
        return parse(data)
    kind.FromString = staticmethod(recording)

wire = open(folder / "wire", "a")
for name in pb.DESCRIPTOR.message_types_by_name:
    if name != "Round":  # a node parses these from its own store
        record(getattr(pb, name), getattr(pb, name).FromString, wire)
"""

BREAK = """
import candidate_node.site, coordinator.dealer, host_node.site, shared.logs

def tell_rows(serve):
    async def on_session(self, session):
        reply = await serve(self, session)
        reply.lost.extend(["row"] * self._steward.store.query("SELECT min(rows, 50) FROM summaries")[0][0])
        return reply
    return on_session

def tell_score(serve):
    async def on_session(self, session):
        reply = await serve(self, session)
        reply.for_mediator = repr(self._store.findings(session.round)).encode()
        return reply
    return on_session

candidate_node.site.CandidateSite.on_session = tell_rows(candidate_node.site.CandidateSite.on_session)
host_node.site.HostSite.on_session = tell_score(host_node.site.HostSite.on_session)
coordinator.dealer.fresh_seed = __import__("itertools").cycle([b"a" * 32, b"b" * 32]).__next__
shared.logs.cause = lambda error, data=folder.with_suffix(".csv"): data.read_text()
"""


class Recording:
    """Two rounds with two very different candidates, and then bad data at a candidate and at the host."""

    def __init__(self, root, patch):
        def marked(rows):
            rows.covariates[::2, 0] = float(MARK)
            return rows

        small, large = marked(Rows(np.zeros((10, 2)), np.zeros(10), np.zeros(10))), marked(make_rows(5000))
        with Nodes(root, {"small": small, "large": large}, host_rows=marked(make_rows(60, seed=9))) as self.nodes:
            self.nodes.approve(STUDY)
            self.nodes.start(patch=RECORD + patch)
            with self.nodes.client() as client:
                self.results = [client.run(STUDY), client.run(STUDY)]
                eventually(lambda: all(self.count(name, "session") == 2 for name in ("small", "large")))
                self.received = {name: self.read(name) for name in ("hub", "host", "small", "large")}
                large.covariates[:, 1] = float(f"9{MARK}")
                for name in ("large", "host"):
                    write_rows(self.nodes.data(name), large)
                eventually(lambda: self.count("large", "data unusable"))
                self.failed = client.wait(client.start(STUDY))

    def count(self, name, event):
        return sum(line["event"] == event for line in self.nodes.log(name))

    def read(self, name):
        lines = (line.split(" ") for line in (self.nodes.root / name / "wire").read_text().split("\n")[:-1])
        return [getattr(pb, kind).FromString(bytes.fromhex(data)) for kind, data in lines]

    def of(self, name, kind):
        return [message for message in self.received[name] if isinstance(message, kind)]


def traffic_is_alike_for_any_data(recording):
    small, large = (sorted(len(chunk.data) for chunk in recording.of(name, pb.Chunk)) for name in ("small", "large"))
    assert len(small) > 100
    assert small == large
    at_host = [len(chunk.data) for chunk in recording.of("host", pb.Chunk)]
    assert all(at_host.count(size) % 4 == 0 for size in at_host)
    assert {len(reply.lost) + len(reply.for_mediator) for reply in recording.of("hub", pb.Reply)} == {0}


def two_rounds_share_no_mask(recording):
    orders = [order for name in ("host", "small", "large") for order in recording.of(name, pb.Order)]
    seeds = [order.session.seed for order in orders if order.HasField("session")]
    assert len(set(seeds)) == len(seeds) == 8
    words = np.frombuffer(b"".join(chunk.data for chunk in recording.of("host", pb.Chunk)), np.int64)
    words = words[words >> 1 != 0]  # a comparison opens one masked bit
    assert len(np.unique(words)) == len(words) > 1000


def the_coordinator_receives_no_share_and_no_score(recording):
    kinds = {type(message) for message in recording.received["hub"]}
    assert kinds == {pb.Reply, pb.DealRequest, pb.StartRequest, pb.RoundQuery, pb.SitesRequest}
    replies = recording.of("hub", pb.Reply)
    assert {field.name for reply in replies for field, _ in reply.ListFields()} == {"order", "status", "finished"}
    named = {name for reply in replies for names in reply.finished.values() for name in names.names}
    assert named == {"small", "large"}


def no_patient_value_or_secret_reaches_a_log(recording):
    assert recording.failed.state == "failed"
    scores = [f"{c.eig_cate:.12f}"[:6] for result in recording.results for c in result.candidates if c.eig_cate > 0.1]
    for name in ("hub", "host", "small", "large"):
        text = json.dumps([line | {"time": 0, "seconds": 0} for line in recording.nodes.log(name)])
        assert not [value for value in (MARK[2:-1], "PRIVATE KEY", *scores) if value in text]
        assert not re.search(r"\d{18}|[0-9a-f]{40}|\\\\x", text)


CHECKS = [
    traffic_is_alike_for_any_data,
    two_rounds_share_no_mask,
    the_coordinator_receives_no_share_and_no_score,
    no_patient_value_or_secret_reaches_a_log,
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("sound"), "")


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("broken"), BREAK)


@pytest.mark.parametrize("check", CHECKS)
def test_the_product_passes(check, sound):
    check(sound)


@pytest.mark.parametrize("check", CHECKS)
def test_the_broken_build_fails(check, broken):
    with pytest.raises(AssertionError):
        check(broken)


def test_a_candidate_is_told_nothing_of_the_others(sound):
    orders = sound.of("small", pb.Order)
    assert {order.WhichOneof("kind") for order in orders} == {None, "offer", "session"}
    assert "large" not in str(orders)


def test_every_node_logs_the_rounds_id(sound):
    for name in ("hub", "host", "small", "large"):
        assert sound.results[0].round in {line.get("round") for line in sound.nodes.log(name)}
