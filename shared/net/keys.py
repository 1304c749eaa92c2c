"""A member's own key, and the self-signed certificate that goes on its card. Nobody is an authority."""

import secrets
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from shared.net.federation import Card

TLS_NAME = "mergeworth"
"""Every certificate bears this name. A client trusts one certificate only, so a node's address can change freely."""

_CLOCK_SLACK = timedelta(days=1)


def make_key(days: int) -> tuple[bytes, str]:
    """A private key and its certificate, both in PEM."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    # TLS finds a pinned certificate by its subject, so no two may share one.
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(12))])
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), now - _CLOCK_SLACK, now + timedelta(days)
        )
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(TLS_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, certificate.public_bytes(pem).decode()


def belongs_to(key: bytes, card: Card) -> bool:
    try:
        return serialization.load_pem_private_key(key, None).public_key() == card.x509.public_key()
    except (ValueError, TypeError):
        return False
