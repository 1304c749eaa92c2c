"""What an operator or an analyst does with a running federation. It blocks, so it works inside any event loop."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import grpc

from mergeworth.result import Result
from shared.config import Member
from shared.errors import InputError, LinkError, RoundError
from shared.net import channels
from shared.net.federation import Card, Role
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.v1 import mergeworth_pb2_grpc as rpc
from shared.net.wire import ENDED, state_word, status_word
from shared.study import Study

_CALL_SECONDS = 20
_WATCH_SECONDS = 60
"""A watch is renewed this often, and gives up when the coordinator has been unreachable for as long."""

_HOST_TROUBLE = {
    pb.STATUS_NOT_APPROVED: "has not agreed to the study. List it under `studies` in the host's config",
    pb.STATUS_TOO_FEW_ROWS: "has too few rows",
    pb.STATUS_TIMEOUT: "did not answer",
    pb.STATUS_UNAVAILABLE: "is offline, or cannot use its data. `mergeworth results` and its log say which",
}


@dataclass(frozen=True)
class Round:
    """A round as the coordinator knows it: who took part and how it went, but no score."""

    _wire: pb.Round

    @property
    def id(self) -> str:
        return self._wire.id

    @property
    def state(self) -> str:
        return state_word(self._wire.state)

    @property
    def ended(self) -> bool:
        return self._wire.state in ENDED

    @property
    def failure(self) -> str | None:
        """Why an ended round scored nobody."""
        if self.state == "cancelled":
            return "the round was cancelled."
        if self.state != "failed":
            return None
        if self._wire.host_status in _HOST_TROUBLE:
            return f"host {self._wire.host!r} {_HOST_TROUBLE[self._wire.host_status]}."
        if self._wire.incomplete and all(c.status == pb.STATUS_UNAVAILABLE for c in self._wire.candidates):
            return "the candidates were unavailable, or had no answer together. The coordinator's log says which."
        reasons = ", ".join(f"{c.name}: {status_word(c.status)}" for c in self._wire.candidates)
        return f"no candidate was scored ({reasons})."

    def to_dict(self) -> dict[str, Any]:
        round = self._wire
        statuses = [(c.name, "scored" if c.status == pb.STATUS_OK else status_word(c.status)) for c in round.candidates]
        optional = {"incomplete": list(round.incomplete), "welfare": dict(round.welfare), "failure": self.failure}
        return {
            "round": round.id,
            "state": self.state,
            "study": round.study_name,
            "fingerprint": round.fingerprint,
            "host": round.host,
            "host_status": status_word(round.host_status),
            "started_by": round.started_by,
            "started_at": datetime.fromtimestamp(round.started_at, UTC).isoformat(timespec="seconds"),
            "seconds": round.seconds if self.ended else None,
            "candidates": [{"name": name, "status": status} for name, status in statuses],
        } | {key: value for key, value in optional.items() if value}

    def __repr__(self) -> str:
        return f"Round({self.id!r}, {self.state})"


class Client:
    def __init__(self, config: str | Path) -> None:
        """`config` is an operator's or an analyst's, as `mergeworth init` wrote it."""
        self._member = Member.load(config, Role.OPERATOR, Role.ANALYST)
        self._coordinator = self._member.federation.coordinator
        self._channel = channels.dial_blocking(self._member, self._coordinator)
        self._rounds = rpc.RoundsStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._channel.close()

    def _call(self, method: Any, request: Any, peer: Card | None = None) -> Any:
        try:
            return method(request, timeout=_CALL_SECONDS)
        except grpc.RpcError as error:
            raise channels.explain(error, peer or self._coordinator) from None

    def start(
        self,
        study: Study | str | Path,
        *,
        host: str = "",
        candidates: Sequence[str] = (),
        best: int = 0,
        patience: float = 0,
        timeout: float = 0,
        request_id: str = "",
    ) -> Round:
        """By default, for the analyst's own host and with every candidate.

        For `patience` seconds the round keeps trying sites that are offline or have not approved. A site that is
        silent for `timeout` seconds (30 by default) is given up. Repeating a `request_id` gives the same round.
        """
        if not 0 <= best < 1000:
            raise InputError("the size of the best set must be a small positive number.")
        request = pb.StartRequest(
            study=(study if isinstance(study, Study) else Study.load(study)).to_toml(),
            host=host,
            candidates=candidates,
            best=best,
            patience_seconds=patience,
            timeout_seconds=timeout,
            request_id=request_id,
        )
        return Round(self._call(self._rounds.Start, request))

    def status(self, round: Round | str) -> Round:
        return Round(self._call(self._rounds.Get, _query(round)))

    def cancel(self, round: Round | str) -> Round:
        return Round(self._call(self._rounds.Cancel, _query(round)))

    def rounds(self, limit: int = 20) -> list[Round]:
        return [Round(round) for round in self._call(self._rounds.List, pb.ListRequest(limit=limit)).rounds]

    def sites(self) -> list[dict[str, Any]]:
        sites = self._call(self._rounds.Sites, pb.SitesRequest()).sites
        return [{"name": site.name, "role": site.role, "connected": site.connected} for site in sites]

    def watch(self, round: Round | str) -> Iterator[Round]:
        """The round after each change, until it ends. It outlasts a restart of the coordinator."""
        last, heard = None, time.monotonic()
        while last is None or last.state not in ENDED:
            try:
                for now in self._rounds.Watch(_query(round), timeout=_WATCH_SECONDS):
                    if now != last:
                        yield Round(now)
                    last, heard = now, time.monotonic()
            except grpc.RpcError as error:
                failure = channels.explain(error, self._coordinator)
                known = last is not None or isinstance(round, Round)
                if not (known and isinstance(failure, LinkError) and time.monotonic() - heard < _WATCH_SECONDS):
                    raise failure from None
                time.sleep(0.5)

    def wait(self, round: Round | str, on_change: Callable[[Round], object] = lambda round: None) -> Round:
        for now in self.watch(round):
            on_change(now)
        return now

    def results(self, round: Round | str | None = None) -> Result:
        """From the analyst's own host: that round's, or the latest."""
        self._member.config.require(Role.ANALYST)
        host = self._member.federation.member(Role.HOST, self._member.card.host or "")
        with channels.dial_blocking(self._member, host) as channel:
            reply = self._call(rpc.ResultsStub(channel).Get, _query(round or ""), host)
        return Result(Study.parse(reply.study, "the round's study"), json.loads(reply.json))

    def run(self, study: Study | str | Path, **options: Any) -> Result:
        """Start a round with the options of `start`, wait for it, and fetch its result."""
        round = self.wait(self.start(study, **options))
        if round.failure:
            raise RoundError(round.failure)
        return self.results(round)


def _query(round: Round | str) -> pb.RoundQuery:
    return pb.RoundQuery(id=round if isinstance(round, str) else round.id)
