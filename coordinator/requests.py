"""Turns a start request into a round, or refuses it at once with the cause."""

import secrets
import time

import grpc

from shared.errors import InputError
from shared.net.federation import Card, Federation, Role
from shared.net.guard import Refusal
from shared.net.v1 import mergeworth_pb2 as pb
from shared.protocols.admission import require_round
from shared.study import Study

MAX_PATIENCE_DAYS = 30
DEFAULT_TIMEOUT, MAX_TIMEOUT = 30.0, 600.0


def new_round(request: pb.StartRequest, by: Card, federation: Federation) -> tuple[pb.Round, Study]:
    if not (named := request.host or by.host):
        raise InputError("an operator must name the host, with --host.")
    host = federation.member(Role.HOST, named).name
    if by.role == Role.ANALYST and by.host != host:
        raise Refusal(grpc.StatusCode.PERMISSION_DENIED, f"{by} may start rounds for host {by.host!r} only.")
    if not 0 <= request.patience_seconds <= MAX_PATIENCE_DAYS * 86400:
        raise InputError(f"a round can wait for at most {MAX_PATIENCE_DAYS} days.")
    if not 0 <= request.timeout_seconds <= MAX_TIMEOUT:
        raise InputError(f"the timeout can be at most {MAX_TIMEOUT:g} seconds.")
    names = [federation.member(Role.CANDIDATE, name).name for name in dict.fromkeys(request.candidates)]
    names = names or [card.name for card in federation.of_role(Role.CANDIDATE) if card.name != host]
    study = Study.parse(request.study, "the study")
    require_round(study, len(names), request.best)
    now = time.time()
    round = pb.Round(
        id=secrets.token_hex(8),
        study_name=study.name,
        fingerprint=study.fingerprint,
        host=host,
        candidates=[pb.CandidateStatus(name=name) for name in names],
        started_by=by.name,
        started_by_analyst=by.role == Role.ANALYST,
        started_at=now,
        patient_until=now + request.patience_seconds,
        timeout_seconds=request.timeout_seconds or DEFAULT_TIMEOUT,
        best=request.best,
    )
    return round, study
