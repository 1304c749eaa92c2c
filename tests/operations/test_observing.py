"""Reflection, health and metrics."""

import http.client
import json
import subprocess
from contextlib import closing

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from nodes import eventually
from operations.tools import ENVIRONMENT, needs
from prometheus_client.parser import text_string_to_metric_families
from support import make_study

from mergeworth import membership
from shared.net.channels import dial_blocking


def grpcurl(running, folder, *arguments, request=""):
    identity = "-cert", folder / "card.toml", "-key", folder / "key.pem"
    trust = "-cacert", running.root / "hub/card.toml", "-authority", "mergeworth"
    command = ["grpcurl", *identity, *trust, "-d", "@", running.member("hub").card.address, *arguments]
    return subprocess.run(command, input=request, capture_output=True, text=True, env=ENVIRONMENT, timeout=60)


@needs("grpcurl")
def test_grpcurl_starts_a_round_for_an_operator_and_nobody_else(running, tmp_path):
    start, request = "mergeworth.v1.Rounds/Start", json.dumps({"study": make_study().to_toml(), "host": "host"})
    assert "mergeworth.v1.Rounds" in grpcurl(running, running.root / "op", "list").stdout.split()
    round = json.loads(grpcurl(running, running.root / "op", start, request=request).stdout)["id"]
    with running.client() as client:
        assert client.wait(round).state == "done"
        expected = running.expected(make_study(), "north")["eig"]
        assert client.results(round).candidates[0].eig == pytest.approx(expected, abs=1e-3)
    assert "wrong role" in grpcurl(running, running.root / "north", start, request=request).stderr
    membership.init(tmp_path, {"name": "op", "role": "operator"}, {})
    stranger = grpcurl(running, tmp_path, "list")
    assert stranger.returncode and not stranger.stdout


@pytest.mark.parametrize(("node", "service"), [("hub", ""), ("hub", "mergeworth.v1.Rounds"), ("host", "")])
def test_health(running, node, service):
    with dial_blocking(running.member("op"), running.member(node).card) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=30)
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_metrics_count_rounds_and_are_off_unless_configured(running):
    def sample(name, **labels):
        with closing(http.client.HTTPConnection(running.member("hub").config.metrics, timeout=30)) as link:
            link.request("GET", "/metrics")
            families = text_string_to_metric_families(link.getresponse().read().decode())
        return sum(s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))

    def ended():
        return sample("mergeworth_events_total", event="round ended", status="done")

    before = ended()
    with running.client() as client:
        client.run(make_study())
    assert eventually(lambda: ended() - before) == 1
    assert sample("mergeworth_seconds_sum", event="round ended") > 0
    assert sample("mergeworth_certificate_expiry_seconds") == running.member("hub").card.expires.timestamp()

    ports = {
        name: sum(link.status == psutil.CONN_LISTEN for link in psutil.Process(process.pid).net_connections())
        for name, process in running.processes.items()
    }
    assert ports == {"hub": 2, "host": 1, "north": 0}
