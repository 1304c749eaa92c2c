"""The link to a coordinator or a host: who answers, whether it knows us, and whether the two agree."""

import socket
import ssl
import tempfile
import time
from contextlib import suppress

import grpc
from cryptography import x509

from mergeworth.doctor.findings import Trouble, quoted
from mergeworth.doctor.route import connect
from shared.config import KEY, Member
from shared.net.channels import dial_blocking
from shared.net.federation import SITES, Card, Role
from shared.net.keys import TLS_NAME
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.v1 import mergeworth_pb2_grpc as rpc
from shared.net.wire import PROTOCOL

MAX_SKEW_SECONDS = 300
_SAME_FILE = "Compare fingerprints. Whoever has the older federation file accepts the newer, and restarts the node."


def peers_of(member: Member) -> list[Card]:
    """Everyone whom this member dials."""
    card, federation = member.card, member.federation
    hosts = [host for host in federation.of_role(Role.HOST) if card.role == Role.CANDIDATE or host.name == card.host]
    return hosts if card.role == Role.COORDINATOR else [federation.coordinator, *hosts]


def check_link(member: Member, peer: Card, timeout: float) -> str:
    shown, welcome = handshake(member, connect(str(peer.address), member.config.proxy, timeout))
    _require_pinned(member, peer, shown)
    if not welcome:
        detail = f"{peer} refuses our certificate: its federation file lacks our card, or its clock is days out."
        raise Trouble("wrong certificate", detail, _SAME_FILE)
    return check_hello(member, peer, timeout)


def handshake(member: Member, link: socket.socket) -> tuple[x509.Certificate | None, bool]:
    """The certificate that the other end shows, and whether it takes ours. gRPC would say only "Socket closed".

    Nothing is sent but the handshake, so the other end need not be trusted yet.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with tempfile.NamedTemporaryFile("w") as certificate:
        print(member.card.certificate, file=certificate, flush=True)
        context.load_cert_chain(certificate.name, member.config.path(KEY))
    shown, welcome = None, False
    with suppress(OSError, ValueError), link, context.wrap_socket(link, server_hostname=TLS_NAME) as tls:
        shown = x509.load_der_x509_certificate(tls.getpeercert(binary_form=True) or b"")
        # In TLS 1.3 the verdict on a client comes after the handshake: HTTP/2's first frame, or the end.
        welcome = shown.subject in (card.x509.subject for card in member.federation.members) and bool(tls.recv(1))
    return shown, welcome


def _require_pinned(member: Member, peer: Card, shown: x509.Certificate | None) -> None:
    if shown == peer.x509:
        return
    if shown is None:
        detail = f"{peer.address} takes the connection, but completes no TLS handshake."
        cure = (
            "Check that the node is not frozen, that no other service has its port, and that no firewall filters TLS."
        )
        raise Trouble("no handshake", detail, cure)
    if other := next((card for card in member.federation.members if card.x509 == shown), None):
        cure = "Correct the port forwarding, or the address on the card (`mergeworth init --renew --address`)."
        raise Trouble("wrong role", f"{other} answers at {peer.address}, where {peer} should.", cure)
    if _is_a_nodes(shown):
        detail = f"a node answers at {peer.address} with a certificate that our federation file does not pin."
        raise Trouble("wrong certificate", detail, _SAME_FILE)
    detail = f"{peer.address} shows a certificate issued by {quoted(shown.issuer.rfc4514_string())}, not a node's."
    raise Trouble("wrong certificate", detail, "Exempt this address from TLS inspection, or correct the address.")


def _is_a_nodes(certificate: x509.Certificate) -> bool:
    """An inspecting proxy copies the name, but signs as itself."""
    with suppress(x509.ExtensionNotFound, ValueError):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return x509.DNSName(TLS_NAME) in names and certificate.issuer == certificate.subject
    return False


def check_hello(member: Member, peer: Card, timeout: float) -> str:
    """Over the very channel that a node would use."""
    upgrade = "Install the same release at both ends."
    try:
        with dial_blocking(member, peer) as channel:
            greet = rpc.NodeStub(channel).Hello
            greet(pb.HelloRequest(), timeout=2 * timeout)  # the first call also pays for the handshake
            began = time.perf_counter()
            hello, seconds = greet(pb.HelloRequest(), timeout=timeout), time.perf_counter() - began
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            raise Trouble("incompatible version", f"{peer} does not know this release's calls.", upgrade) from None
        detail = f"{peer} shows the right certificate, but a call to it ends in {error.code().name}."
        raise Trouble("no answer", detail, "Mend any failed check above. If there is none, read its log.") from None
    if hello.protocol != PROTOCOL:
        detail = f"{peer} runs release {quoted(hello.version)}, with protocol {hello.protocol}. Ours is {PROTOCOL}."
        raise Trouble("incompatible version", detail, upgrade, "failed" if member.card.role in SITES else "warning")
    if hello.federation != member.federation.fingerprint:
        detail = f"{peer} runs with the file {quoted(hello.federation)}, and ours is {member.federation.fingerprint!r}."
        raise Trouble("federation differs", detail, _SAME_FILE)
    if abs(skew := time.time() - hello.time) > MAX_SKEW_SECONDS:
        detail = f"this machine's clock is {abs(skew) / 60:,.0f} minutes {'ahead of' if skew > 0 else 'behind'} {peer}."
        raise Trouble("clock", detail, "Turn on time synchronisation at both ends: `timedatectl set-ntp true`.")
    return f"{peer.address} answers in {1000 * seconds:.0f} ms, as release {quoted(hello.version)}."
