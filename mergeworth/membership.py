"""Joining a federation: a key and a card, the file that is built from the cards, and its acceptance."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shared.config import CARD, CONFIG, FEDERATION, KEY, NEXT_KEY, Config
from shared.errors import InputError
from shared.files import write_atomically
from shared.net.federation import Card, Federation
from shared.net.keys import belongs_to, make_key

DEFAULT_DAYS = 730
PUBLIC = 0o644


def init(folder: Path, settings: dict[str, Any], public: dict[str, Any], days: int = DEFAULT_DAYS) -> Card:
    """`settings` are the config's keys, and `public` the card's further ones."""
    config = Config.from_table(settings, "init")
    key, certificate = make_key(days)
    card = Card.from_table({"name": config.name, "role": config.role, "certificate": certificate, **public}, "init")
    if taken := [name for name in (KEY, CONFIG, CARD) if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists. Choose another folder, or replace the key with --renew.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / KEY, key)
    write_atomically(folder / CARD, card.to_toml().encode(), PUBLIC)
    write_atomically(folder / CONFIG, config.to_toml().encode())
    return card


def renew(folder: Path, public: dict[str, Any], days: int = DEFAULT_DAYS) -> Card:
    """The old key stays in use until a federation file with the new card is accepted."""
    if (folder / NEXT_KEY).exists():
        raise InputError(f"{folder / NEXT_KEY} is a new key that is not in use yet. Send its card, or delete it.")
    key, certificate = make_key(days)
    card = Card.from_table(Card.load(folder / CARD).to_table() | {"certificate": certificate, **public}, "init")
    write_atomically(folder / NEXT_KEY, key)
    write_atomically(folder / CARD, card.to_toml().encode(), PUBLIC)
    return card


def build(cards: Iterable[Card]) -> Federation:
    members = sorted(cards, key=lambda card: (card.role, card.name))
    return Federation.from_table({"members": [card.to_table() for card in members]}, "the cards")


def accept(config: Config, path: Path, fingerprint: str) -> Federation:
    """If every member finds its own key in a file of the same fingerprint, nobody's card has been swapped."""
    federation = Federation.load(path)
    heard = re.sub(r"[\s-]", "", fingerprint).upper().translate(str.maketrans("018", "OIB"))
    if heard != federation.fingerprint.replace("-", ""):
        raise InputError(f"{path}: its fingerprint is not {fingerprint}. Do not use it: ask for the file again.")
    card = federation.member(config.role, config.name)
    keys = [path for path in map(config.path, (KEY, NEXT_KEY)) if path.exists() and belongs_to(path.read_bytes(), card)]
    if not keys:
        raise InputError(f"{path}: the card of {card} is not yours. Send {config.path(CARD)} again.")
    if card != (own := Card.load(config.path(CARD))) and card.certificate == own.certificate:
        raise InputError(f"{path}: the card of {card} differs from {config.path(CARD)}. Send that file again.")
    write_atomically(config.path(FEDERATION), federation.to_toml().encode(), PUBLIC)
    keys[0].replace(config.path(KEY))
    return federation
