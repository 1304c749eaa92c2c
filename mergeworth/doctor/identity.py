"""The config, the key and the certificates."""

from datetime import UTC, datetime
from pathlib import Path

from mergeworth.doctor.findings import Trouble
from shared.config import FEDERATION, KEY, NEXT_KEY, Config, Member
from shared.net.federation import Card, Federation
from shared.net.keys import belongs_to


def check_config(path: Path) -> str:
    config = Config.load(path)
    if config.path(FEDERATION).exists():
        key, cards = config.path(KEY).read_bytes(), Federation.load(config.path(FEDERATION)).members
        pinned = next((card for card in cards if belongs_to(key, card)), None)
        if pinned is None:
            detail = f"the federation file pins no card for the key in {config.path(KEY)}."
            cure = "Restore the key. If it is lost, run `mergeworth init --renew`, and accept a new federation file."
            raise Trouble("wrong certificate", detail, cure)
        if (pinned.role, pinned.name) != (config.role, config.name):
            detail = f"the config says {config.role} {config.name!r}, but the federation knows this key as {pinned}."
            raise Trouble("wrong role", detail, "Put `name` and `role` back as they are on the card.")
    member = Member.load(path)
    waiting = " A new key waits for a federation file with its card." if config.path(NEXT_KEY).exists() else ""
    return f"{member.card}, in the federation {member.federation.fingerprint}.{waiting}"


def check_certificate(member: Member, card: Card) -> str:
    now, ends = datetime.now(UTC), f"{card.expires:%Y-%m-%d}"
    renew = (
        f"{'Run' if card == member.card else 'Its owner runs'} `mergeworth init --renew`, for a new federation file."
    )
    if now < card.x509.not_valid_before_utc:
        detail = f"this machine's clock reads {now:%Y-%m-%d %H:%M} UTC, before this certificate was made."
        raise Trouble("clock", detail, "Set the clock. If it is right, the certificate's owner had a wrong one.")
    if now > card.expires:
        raise Trouble("expired certificate", f"it ended on {ends}, and this machine reads {now:%Y-%m-%d}.", renew)
    if card in member.federation.expiring():
        raise Trouble("expiring certificate", f"it ends on {ends}.", renew, "warning")
    return f"good until {ends}."
