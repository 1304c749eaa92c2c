"""Who may call what: every RPC of the contract, with every kind of certificate."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import grpc
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from nodes import Nodes
from support import make_rows, make_study

from mergeworth.simulation.sandbox import free_addresses
from shared.errors import InputError, LinkError
from shared.net.channels import dial_blocking
from shared.net.keys import make_key
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import VERSIONED

EVERYONE = {"hub", "host", "north", "op", "ann", "rival", "bob"}
COMMON = dict.fromkeys(
    ["mergeworth.v1.Node", "grpc.health.v1.Health", "grpc.reflection.v1alpha.ServerReflection"], EVERYONE
)
ALLOWED = {
    "hub": COMMON
    | {"mergeworth.v1.Rounds": {"op", "ann", "bob"}, "mergeworth.v1.Dispatch": {"host", "rival", "north"}},
    "host": COMMON | {"mergeworth.v1.Exchange": {"north"}, "mergeworth.v1.Results": {"ann"}},
}
METHODS = [
    *((service.full_name, m.name) for service in pb.DESCRIPTOR.services_by_name.values() for m in service.methods),
    ("grpc.health.v1.Health", "Check"),
    ("grpc.health.v1.Health", "Watch"),
    ("grpc.reflection.v1alpha.ServerReflection", "ServerReflectionInfo"),
]
# Past the guard, a handler answers at once, so that the outcome shows only whether the caller got that far.
PROBE = """
import grpc, shared.net.guard as guard

def then_stop(admit):
    def _admit(self, method, context):
        admit(self, method, context)
        raise guard.Refusal(grpc.StatusCode.ABORTED, "admitted")
    return _admit

guard.Guard._admit = then_stop({admit})
"""


def federation(root):
    extra = [("rival", "host", {"address": free_addresses(1)[0]}, make_rows(20)), ("bob", "analyst", {"host": "rival"})]
    return Nodes(root, {"north": make_rows(30)}, extra=extra)


def outsiders(nodes):
    """A stranger, and a key that a real member has signed for."""
    member, (key, certificate) = nodes.member("op"), make_key(1)
    own, now = x509.load_pem_x509_certificate(certificate.encode()), datetime.now(UTC)
    builder = x509.CertificateBuilder(
        member.card.x509.subject, member.card.x509.subject, own.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    signed = builder.sign(serialization.load_pem_private_key(member.key, None), hashes.SHA256())
    pems = {"stranger": certificate, "vouched for": signed.public_bytes(serialization.Encoding.PEM).decode()}
    cards = {name: member.card.model_copy(update={"certificate": pem}) for name, pem in pems.items()}
    return {name: replace(member, key=key, card=card) for name, card in cards.items()}


def admitted(nodes):
    found, callers = {}, {name: nodes.member(name) for name in EVERYONE} | outsiders(nodes)
    for server in ALLOWED:
        for name, member in callers.items():
            with dial_blocking(member, nodes.member(server).card) as channel:
                for service, method in METHODS:
                    call = channel.stream_stream(f"/{service}/{method}")
                    with pytest.raises(grpc.RpcError) as refusal:
                        next(call(iter([b""]), timeout=30, metadata=VERSIONED, wait_for_ready=name in EVERYONE))
                    if refusal.value.code() == grpc.StatusCode.ABORTED:
                        found.setdefault((server, service, method), set()).add(name)
    return found


EXPECTED = {
    (at, service, m): ALLOWED[at][service] for at in ALLOWED for service, m in METHODS if service in ALLOWED[at]
}


def test_an_unknown_certificate_or_a_wrong_role_is_refused_on_every_rpc(tmp_path):
    assert {key[1:] for key in EXPECTED} == set(METHODS)
    with federation(tmp_path) as nodes:
        nodes.start("hub", "host", patch=PROBE.format(admit="guard.Guard._admit"), wait=False)
        assert admitted(nodes) == EXPECTED


def test_a_guard_that_admits_anyone_fails_that_check(tmp_path):
    with federation(tmp_path) as nodes:
        nodes.start("hub", "host", patch=PROBE.format(admit="lambda *arguments: None"), wait=False)
        assert admitted(nodes)["host", "mergeworth.v1.Results", "Get"] >= EVERYONE


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with federation(tmp_path_factory.mktemp("access")) as nodes:
        nodes.approve(make_study())
        yield nodes.start()


def test_an_analyst_neither_starts_nor_sees_another_hosts_rounds(running):
    round = running.client("ann").run(make_study()).round
    with running.client("bob") as bob:
        assert bob.rounds() == []
        with pytest.raises(LinkError, match="for host 'rival' only"):
            bob.start(make_study(), host="host")
        for act in (bob.status, bob.cancel, bob.wait):
            with pytest.raises(InputError, match="no round"):
                act(round)


def test_an_operator_reads_no_results_and_cannot_probe_the_host_with_studies(running):
    with running.client("op") as operator:
        with pytest.raises(InputError, match="needs analyst"):
            operator.results()
        with pytest.raises(InputError, match="must name the host"):
            operator.start(make_study())
        round = operator.wait(operator.start(make_study(), host="host"))
    assert "has not agreed" in round.failure


def test_a_server_with_another_members_certificate_is_not_believed(running):
    posing = running.member("host").card.model_copy(update={"address": running.member("hub").card.address})
    with dial_blocking(running.member("north"), posing) as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/mergeworth.v1.Node/Hello")(b"", timeout=30)
    assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_there_is_no_plaintext_mode(running):
    channel = grpc.insecure_channel(running.member("hub").card.address, [("grpc.enable_http_proxy", 0)])
    with channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/mergeworth.v1.Node/Hello")(b"", timeout=30)
    assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_a_candidate_opens_no_port_and_secrets_are_private(running):
    def listening(name):
        return [c for c in psutil.Process(running.processes[name].pid).net_connections() if c.status == "LISTEN"]

    assert (len(listening("north")), len(listening("host"))) == (0, 1)
    secrets = [*running.root.glob("*/key.pem"), *running.root.glob("*/state.db*"), *running.root.glob("*/config.toml")]
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
