"""A member's config file, and the files that lie beside it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr

from shared.data.source import Source
from shared.documents import Document, Section
from shared.errors import InputError
from shared.net.federation import SITES, Address, Card, Federation, Role, split_address
from shared.net.keys import belongs_to
from shared.study import Study
from shared.study.columns import Text

CONFIG, CARD, KEY, NEXT_KEY, FEDERATION, STATE = (
    "config.toml",
    "card.toml",
    "key.pem",
    "key.next.pem",
    "federation.toml",
    "state.db",
)


def _proxy_url(url: str) -> str:
    match = re.fullmatch(r"http://(.+@)?[\w.:\[\]-]+:(\d{1,5})/?", url, re.ASCII)
    if not (match and 0 < int(match[2]) < 65536):
        raise ValueError("a proxy is http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT.")
    return url


class Policy(Section):
    """What a candidate refuses, whatever has been approved."""

    finest_resolution: Annotated[float, Field(gt=0)] = 1e-3
    require_epsilon: bool = False
    total_epsilon: Annotated[float, Field(ge=0)] = 10.0

    def objection(self, study: Study) -> str | None:
        if study.disclosure.resolution < self.finest_resolution:
            return (
                f"the study's resolution, {study.disclosure.resolution:g}, is finer than this site's "
                f"[policy] finest_resolution of {self.finest_resolution:g}."
            )
        if self.require_epsilon and not study.disclosure.epsilon:
            return "this site's [policy] has require_epsilon, and the study sets no [disclosure] epsilon."
        return None


class Config(Document):
    name: Text
    role: Role
    listen: Address | None = None
    """Where a coordinator or a host binds. By default, every interface, at the port on its card."""
    proxy: Annotated[str, AfterValidator(_proxy_url)] | None = Field(default=None, repr=False)
    metrics: Address | None = None
    studies: tuple[Path, ...] = ()
    """A host fits these when it starts, and lets operators start them."""
    refresh_minutes: Annotated[float, Field(gt=0)] = 60
    """How often a candidate reruns its SQL query. A file is read again when it changes."""
    data: Source | None = None
    policy: Policy = Policy()
    _folder: Path = PrivateAttr(default=Path())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From the file, or the folder that holds it. Paths in it are relative to that folder."""
        path = Path(path) / CONFIG if Path(path).is_dir() else Path(path)
        written, folder = super().load(path), path.absolute().parent
        data = written.data.relative_to(folder) if written.data else None
        config = written.model_copy(update={"data": data, "studies": tuple(folder / s for s in written.studies)})
        config._folder = folder
        return config

    def path(self, name: str) -> Path:
        return self._folder / name

    def require(self, *roles: Role) -> Self:
        if self.role not in roles:
            raise InputError(f"{self.path(CONFIG)}: the role here is {self.role}, and this needs {' or '.join(roles)}.")
        return self

    @property
    def source(self) -> Source:
        self.require(*SITES)
        if self.data is None:
            raise InputError(f'{self.path(CONFIG)}: no data. Add a [data] table, with file = "..." or a SQL query.')
        return self.data


@dataclass(frozen=True)
class Member:
    """A config whose key is the one that its federation file pins."""

    config: Config
    federation: Federation
    card: Card
    key: bytes = field(repr=False)

    @property
    def listens_at(self) -> str:
        return self.config.listen or f"[::]:{split_address(str(self.card.address))[1]}"

    @staticmethod
    def load(path: str | Path, *roles: Role) -> "Member":
        config = Config.load(path).require(*roles or Role)
        if not config.path(FEDERATION).exists():
            raise InputError(f"{config.path(FEDERATION)} is missing. Take it with `mergeworth federation accept`.")
        federation, key = Federation.load(config.path(FEDERATION)), config.path(KEY).read_bytes()
        if config.path(KEY).stat().st_mode & 0o077:
            raise InputError(f"{config.path(KEY)}: other users can read this key. Run `chmod 600` on it.")
        card = federation.member(config.role, config.name)
        if not belongs_to(key, card):
            raise InputError(
                f"{config.path(KEY)}: wrong certificate: the federation file pins another key for {card}. "
                f"Send {config.path(CARD)} to whoever builds that file, and accept the new one."
            )
        return Member(config, federation, card, key)
