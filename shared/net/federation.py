"""Cards, and the federation file that is assembled from them: who may speak to whom, pinned by certificate."""

import base64
import hashlib
from collections import Counter
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Self

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import AfterValidator, Field, field_validator, model_validator

from shared.documents import Document, digest, suggest
from shared.errors import InputError
from shared.study.columns import Text

MAX_MEMBERS = 500
RENEW_WITHIN = timedelta(days=60)


class Role(StrEnum):
    COORDINATOR = "coordinator"
    HOST = "host"
    CANDIDATE = "candidate"
    OPERATOR = "operator"
    ANALYST = "analyst"


SERVERS = (Role.COORDINATOR, Role.HOST)
SITES = (Role.HOST, Role.CANDIDATE)


def _host_and_port(address: str) -> str:
    name, _, port = address.rpartition(":")
    plain = name.isascii() and name.strip("[]").translate(dict.fromkeys(map(ord, ".-_:"))).isalnum()
    if not (plain and port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError("an address is HOST:PORT, such as mergeworth.example.org:7440.")
    return address


Address = Annotated[str, Field(max_length=300), AfterValidator(_host_and_port)]


def split_address(address: str) -> tuple[str, int]:
    """As a socket takes it: an IPv6 address loses its brackets."""
    name, _, port = address.rpartition(":")
    return name.strip("[]"), int(port)


class Card(Document):
    """A member's public half."""

    name: Text
    role: Role
    address: Address | None = None
    """Where others dial a coordinator or a host."""
    host: Text | None = None
    """Whose results an analyst may read."""
    certificate: Annotated[str, Field(max_length=4000)]

    @field_validator("certificate")
    @classmethod
    def _canonical(cls, pem: str) -> str:
        try:
            certificate = x509.load_pem_x509_certificate(pem.encode())
            certificate.verify_directly_issued_by(certificate)
        except Exception as error:
            raise ValueError("not an intact, self-signed certificate. Ask for the card again.") from error
        return certificate.public_bytes(Encoding.PEM).decode()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.address is None) == (self.role in SERVERS):
            raise ValueError("a coordinator or a host needs an `address`, and no other role has one.")
        if (self.host is None) == (self.role == Role.ANALYST):
            raise ValueError("an analyst needs a `host`, and no other role has one.")
        return self

    def __str__(self) -> str:
        return f"{self.role} {self.name!r}"

    @cached_property
    def x509(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.certificate.encode())

    @property
    def expires(self) -> datetime:
        return self.x509.not_valid_after_utc


class Federation(Document):
    members: Annotated[tuple[Card, ...], Field(max_length=MAX_MEMBERS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.of_role(Role.COORDINATOR)) != 1:
            raise ValueError("a federation has exactly one coordinator.")
        names = Counter((card.role, card.name.casefold()) for card in self.members)
        subjects = Counter(card.x509.subject for card in self.members)
        for card in self.members:
            if names[card.role, card.name.casefold()] > 1:
                raise ValueError(f"there are two cards for {card}. Keep the newer one.")
            if subjects[card.x509.subject] > 1:
                raise ValueError(f"{card} shares its certificate with another member.")
            if card.host and card.host not in (host.name for host in self.of_role(Role.HOST)):
                raise ValueError(f"{card} belongs to host {card.host!r}, which has no card here.")
        return self

    def of_role(self, role: Role) -> list[Card]:
        return [card for card in self.members if card.role == role]

    def member(self, role: Role, name: str) -> Card:
        cards = {card.name: card for card in self.of_role(role)}
        if name not in cards:
            raise InputError(f"the federation has no {role} named {name[:200]!r}.{suggest(name, cards)}")
        return cards[name]

    @property
    def coordinator(self) -> Card:
        return self.of_role(Role.COORDINATOR)[0]

    def expiring(self) -> list[Card]:
        return [card for card in self.members if card.expires < datetime.now(UTC) + RENEW_WITHIN]

    @cached_property
    def fingerprint(self) -> str:
        """100 bits, short enough to read aloud. Whoever assembles the file could search for two that agree, in
        2⁵⁰ tries, so each try is made to cost a run of scrypt."""
        cards = sorted(digest(card.to_table()) for card in self.members)
        hashed = hashlib.scrypt("".join(cards).encode(), salt=b"mergeworth federation", n=2**14, r=8, p=1)
        letters = base64.b32encode(hashed).decode()
        return "-".join(letters[start : start + 4] for start in range(0, 20, 4))
