import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from nodes import Nodes
from operations.network import ISOLATED, needs_namespaces
from operations.proxy import tinyproxy
from operations.tools import needs
from support import MERGEWORTH, cli, make_rows, make_study, write_rows

from mergeworth import membership
from mergeworth.doctor import diagnose
from mergeworth.simulation.sandbox import free_addresses
from shared.config import Config
from shared.net.federation import Card, Federation
from shared.net.keys import make_key

HUB = "link to coordinator 'hub'"


@pytest.fixture
def copy(running, tmp_path):
    """A member's folder, with other settings, and with cards changed in its own federation file alone."""

    def make(name="op", cards=None, **settings):
        folder = shutil.copytree(running.root / name, tmp_path / name, ignore=shutil.ignore_patterns("state.db*"))
        (folder / "config.toml").write_text(
            Config.from_table(Config.load(folder).to_table() | settings, "test").to_toml()
        )
        members = {card.name: card.to_table() for card in Federation.load(folder / "federation.toml").members}
        for member, changes in (cards or {}).items():
            members[member] = members.get(member, {"name": member}) | changes
        federation = membership.build(Card.from_table(table, "test") for table in members.values())
        (folder / "federation.toml").write_text(federation.to_toml())
        return folder

    return make


def troubles(folder, study=None, timeout=20):
    return {finding.check: finding for finding in diagnose(folder, study, timeout) if finding.status != "ok"}


def assert_names(finding, cause, words, status="failed"):
    assert (finding.status, finding.cause) == (status, cause), finding
    assert words in f"{finding.detail} {finding.cure}"


def reported(run):
    return {check["check"]: check for check in json.loads(run.stdout)["checks"]}


def test_every_member_of_a_sound_federation_passes_and_no_node_is_disturbed(running):
    checks = {name: list(diagnose(running.root / name, timeout=20)) for name in ("hub", "host", "north", "ann", "op")}
    assert {finding.status for findings in checks.values() for finding in findings} == {"ok"}, checks
    assert [finding.check for finding in checks["north"]][-3:] == [HUB, "link to host 'host'", "data for 'test'"]
    assert "the node is running" in next(finding.detail for finding in checks["hub"] if finding.check == "port")
    events = [line["event"] for line in running.log("hub")]
    assert (events.count("site connected"), events.count("site disconnected")) == (2, 0)


def test_the_command_exits_zero_and_never_imports_torch(running):
    run = cli("doctor", "--config", running.root / "north", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.returncode == 0 and "50 rows are usable" in run.stdout
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "grpc" in imported and "torch" not in imported


@needs_namespaces
def test_an_unknown_name_and_a_silent_firewall(copy):
    folder = copy("ann", {"hub": {"address": "nowhere.invalid:7440"}, "host": {"address": "127.0.0.1:7441"}})
    drop = "table ip t { chain c { type filter hook input priority 0; tcp dport 7441 drop; }; }"
    inside = [*ISOLATED, "sh", "-c", f'ip link set lo up && nft "{drop}" && exec "$@"', "-"]
    command = [*inside, MERGEWORTH, "doctor", "--config", folder, "--timeout", "0.5", "--json"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=100)
    name, silent = reported(run)[HUB], reported(run)["link to host 'host'"]
    assert run.returncode == 1 and name["cause"] == "name lookup" and "nowhere.invalid" in name["detail"]
    assert silent["cause"] == "firewall" and "silent" in silent["detail"] and "7441" in silent["cure"]


def test_a_refused_connection_and_a_proxy_that_only_the_shell_names(copy, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    found = troubles(copy(cards={"hub": {"address": free_addresses(1)[0]}}))[HUB]
    assert_names(found, "firewall", "refused")
    assert "only the `proxy` in its config" in found.cure


def test_an_unreachable_proxy(copy):
    run = cli("doctor", "--config", copy(proxy=f"http://me:hunter2@{free_addresses(1)[0]}"))
    assert run.returncode == 1 and "the proxy is unreachable" in run.stdout
    assert "hunter2" not in run.stdout + run.stderr


@needs("tinyproxy")
@pytest.mark.parametrize(
    ("setting", "user", "words"),
    [
        ("BasicAuth me secret", "", "needs a password"),
        ("BasicAuth me secret", "me:hunter2@", "refuses the user name and password"),
        ("ConnectPort 443", "", "allow CONNECT to port"),
    ],
)
def test_a_proxy_that_refuses(copy, tmp_path, setting, user, words):
    with tinyproxy(tmp_path, setting) as address:
        found = troubles(copy(proxy=f"http://{user}{address}"))[HUB]
    assert_names(found, "proxy", words)
    assert "hunter2" not in repr(found)


@needs("tinyproxy")
def test_a_proxy_that_cannot_reach_the_node(copy, tmp_path):
    with tinyproxy(tmp_path) as address:
        folder = copy(cards={"hub": {"address": free_addresses(1)[0]}}, proxy=f"http://{address}")
        assert_names(troubles(folder)[HUB], "proxy", "cannot reach")


@needs("tinyproxy")
def test_a_working_proxy_carries_the_call_whatever_the_shell_says(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with tinyproxy(tmp_path, "BasicAuth me secret") as address:
        assert not troubles(copy(proxy=f"http://me:secret@{address}"))
    assert (tmp_path / "proxy.log").read_text().count("CONNECT 127.0.0.1") == 2  # the handshake, and gRPC


@needs_namespaces
@pytest.mark.parametrize("written", ["p#w/@d?", "p%23w%2F%40d%3F"])
def test_a_proxy_gets_a_password_with_any_marks_in_it(copy, written):
    script = """
import base64, socket, sys
from shared.config import Member
from shared.net.channels import dial_blocking
with socket.create_server(("127.0.0.1", 3128)) as proxy:
    proxy.settimeout(20)
    member = Member.load(sys.argv[1])
    channel = dial_blocking(member, member.federation.coordinator)
    call = channel.unary_unary("/any/Call").future(b"")
    print(base64.b64decode(proxy.accept()[0].recv(999).split(b"Basic ")[1].split()[0]).decode())
"""
    folder = copy(proxy=f"http://me:{written}@127.0.0.1:3128")
    command = [*ISOLATED, "sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, "-c", script, folder]
    assert subprocess.run(command, capture_output=True, text=True, timeout=100).stdout == "me:p#w/@d?\n"


def test_a_malformed_proxy_is_named_and_not_quoted(copy):
    folder = copy()
    with (folder / "config.toml").open("a") as config:
        config.write('proxy = "https://me:hunter2@127.0.0.1"\n')
    found = troubles(folder)["config"]
    assert "http://HOST:PORT" in found.detail and "hunter2" not in repr(found)


@needs("faketime")
@pytest.mark.parametrize(
    ("offset", "check", "words"),
    [("+2h", HUB, "120 minutes ahead"), ("-3d", "certificate of operator 'op'", "before this certificate was made")],
)
def test_a_wrong_clock(running, offset, check, words):
    command = ["faketime", "-m", "--exclude-monotonic", "-f", offset, MERGEWORTH, "doctor", "--json"]
    run = subprocess.run([*command, "--config", running.root / "op"], capture_output=True, text=True, timeout=100)
    assert run.returncode == 1 and reported(run)[check]["cause"] == "clock" and words in reported(run)[check]["detail"]


def test_their_certificate_is_not_the_pinned_one(copy):
    found = troubles(copy(cards={"hub": {"certificate": make_key(99)[1]}}))
    assert_names(found[HUB], "wrong certificate", "our federation file does not pin")


def test_our_certificate_is_unknown_to_them(copy):
    key, certificate = make_key(99)
    folder = copy(cards={"op": {"certificate": certificate}})
    assert_names(troubles(folder)["config"], "wrong certificate", "pins no card for the key")
    (folder / "key.pem").write_bytes(key)
    assert_names(troubles(folder)[HUB], "wrong certificate", "refuses our certificate")


@pytest.mark.parametrize(
    ("days", "cause", "status"), [(-0.5, "expired certificate", "failed"), (20, "expiring certificate", "warning")]
)
def test_a_certificate_past_or_near_its_end(copy, days, cause, status):
    (key, ours), (_, theirs) = make_key(days), make_key(days)
    folder = copy(cards={"op": {"certificate": ours}, "north": {"certificate": theirs}})
    (folder / "key.pem").write_bytes(key)
    found = troubles(folder)
    assert_names(found["certificate of operator 'op'"], cause, "init --renew", status)
    assert_names(found["certificate of candidate 'north'"], cause, "Its owner runs", "warning")


def test_a_federation_file_that_differs(copy, running):
    found = troubles(copy(cards={"late": {"role": "candidate", "certificate": make_key(99)[1]}}))
    assert_names(found[HUB], "federation differs", running.member("hub").federation.fingerprint)


def test_a_firewall_that_inspects_tls(copy, tmp_path):
    pem, now = make_key(9)[0], datetime.now(UTC)
    key, names = serialization.load_pem_private_key(pem, None), ("CN=Gateway\x1b[2J", "CN=mergeworth")
    issuer, subject = map(x509.Name.from_rfc4514_string, names)
    forged = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now, now + timedelta(1))
    (tmp_path / "pem").write_bytes(pem + forged.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    with context.wrap_socket(socket.create_server(("127.0.0.1", 0)), True) as server, ThreadPoolExecutor() as threads:
        server.settimeout(20)
        threads.submit(server.accept)
        found = troubles(copy(cards={"hub": {"address": f"127.0.0.1:{server.getsockname()[1]}"}}))[HUB]
    assert_names(found, "wrong certificate", "TLS inspection")
    assert "Gateway" in found.detail and found.detail.isprintable()


def test_wrong_roles(copy, running):
    found = troubles(copy(cards={"hub": {"address": running.member("host").card.address}}))
    assert_names(found[HUB], "wrong role", "host 'host' answers")
    assert_names(troubles(copy("north", role="host"))["config"], "wrong role", "knows this key as candidate 'north'")


def test_an_incompatible_version(tmp_path):
    with Nodes(tmp_path, {"north": make_rows(20)}) as nodes:
        nodes.start("hub", patch="import shared.net.server; shared.net.server.PROTOCOL = 99", wait=False)
        nodes.start("host")
        assert_names(troubles(tmp_path / "north")[HUB], "incompatible version", "protocol 99")


def test_ports_that_another_program_holds(copy):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = f"127.0.0.1:{other.getsockname()[1]}"
        found = troubles(copy("host", {"hub": {"address": taken}}, listen=taken, metrics=taken), timeout=0.3)
    assert_names(found["port"], "port in use", "change `listen`")
    assert_names(found["metrics"], "port in use", "change `metrics`")
    assert_names(found[HUB], "no handshake", "frozen")


def test_a_node_that_still_runs_with_the_old_federation_file(copy):
    found = troubles(copy("hub", {"late": {"role": "candidate", "certificate": make_key(99)[1]}}))
    assert_names(found["port"], "federation differs", "restarts the node")


def test_a_key_that_others_can_read(copy):
    folder = copy()
    (folder / "key.pem").chmod(0o644)
    assert_names(troubles(folder)["config"], "config", "chmod 600")


def test_the_data(copy, tmp_path):
    folder, study = copy("north", data={"file": tmp_path / "rows.csv"}), make_study()
    assert_names(troubles(folder)["data"], "data", "No such file")
    write_rows(tmp_path / "rows.csv", make_rows(5))
    assert not troubles(folder)
    assert_names(troubles(folder, study)["data for 'test'"], "too few rows", "5 rows", "warning")
    assert_names(troubles(folder, make_study(3))["data for 'test'"], "data", "column 'x2' is missing")
    write_rows(tmp_path / "rows.csv", make_rows(50))
    fine = make_study(disclosure={"resolution": 1e-7})
    assert_names(troubles(folder, fine)["data for 'test'"], "policy", "finest_resolution", "warning")
    assert not (folder / "state.db").exists()
