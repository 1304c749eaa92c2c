"""The wire's constants, and its codes in words."""

import hashlib

from shared.errors import MergeworthError
from shared.net.v1 import mergeworth_pb2 as pb
from shared.protocols.task import Kind, Task, kinds_of
from shared.study import Study
from shared.study.disclosure import MAX_GROUP

PROTOCOL = 1
"""Raise it whenever the same study would make two releases send or deal different bytes."""
PROTOCOL_KEY, SESSION_KEY = "mergeworth-protocol", "mergeworth-session"
VERSIONED = ((PROTOCOL_KEY, str(PROTOCOL)),)

CHUNK_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 2 * CHUNK_BYTES
ENDED = (pb.STATE_DONE, pb.STATE_FAILED, pb.STATE_CANCELLED)


class Declined(MergeworthError):
    """A site's refusal. The status goes to the coordinator, and the text stays in the site's own log."""

    def __init__(self, status: pb.Status, why: str) -> None:
        super().__init__(why)
        self.status = status


def status_word(status: int) -> str:
    return pb.Status.Name(status).removeprefix("STATUS_").lower() if status in pb.Status.values() else "unavailable"


def state_word(state: int) -> str:
    return pb.State.Name(state).removeprefix("STATE_").lower()


def session_digest(session: pb.Session) -> str:
    """Sites that were told different things about a session never meet, so they cannot compute garbage."""
    public = pb.Session()
    public.CopyFrom(session)
    public.ClearField("seed")
    return hashlib.sha256(public.SerializeToString(deterministic=True)).hexdigest()


def offered_study(offer: pb.Offer) -> Study:
    study = Study.parse(offer.study, "the offered study")
    if study.fingerprint != offer.round.fingerprint:
        raise Declined(pb.STATUS_UNAVAILABLE, "the study has another fingerprint here. Check each node's version.")
    return study


def task_of(session: pb.Session, study: Study) -> Task:
    """A site believes the study that it approved, and takes from the session only what that study allows."""
    count, most = len(session.candidates), 1 if session.kind == Kind.SCORE else MAX_GROUP
    if session.kind not in kinds_of(study, session.best) or not 1 <= len(set(session.candidates)) == count <= most:
        raise Declined(pb.STATUS_NOT_APPROVED, "the study does not allow this computation")
    return Task(study, Kind(session.kind), count, session.best)
