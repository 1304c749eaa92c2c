from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATUS_PENDING: _ClassVar[Status]
    STATUS_OK: _ClassVar[Status]
    STATUS_UNAVAILABLE: _ClassVar[Status]
    STATUS_TOO_FEW_ROWS: _ClassVar[Status]
    STATUS_NOT_APPROVED: _ClassVar[Status]
    STATUS_BUDGET_SPENT: _ClassVar[Status]
    STATUS_TIMEOUT: _ClassVar[Status]

class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATE_RUNNING: _ClassVar[State]
    STATE_WAITING: _ClassVar[State]
    STATE_DONE: _ClassVar[State]
    STATE_FAILED: _ClassVar[State]
    STATE_CANCELLED: _ClassVar[State]
STATUS_PENDING: Status
STATUS_OK: Status
STATUS_UNAVAILABLE: Status
STATUS_TOO_FEW_ROWS: Status
STATUS_NOT_APPROVED: Status
STATUS_BUDGET_SPENT: Status
STATUS_TIMEOUT: Status
STATE_RUNNING: State
STATE_WAITING: State
STATE_DONE: State
STATE_FAILED: State
STATE_CANCELLED: State

class HelloRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HelloReply(_message.Message):
    __slots__ = ("version", "protocol", "time", "federation")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    FEDERATION_FIELD_NUMBER: _ClassVar[int]
    version: str
    protocol: int
    time: float
    federation: str
    def __init__(self, version: _Optional[str] = ..., protocol: _Optional[int] = ..., time: _Optional[float] = ..., federation: _Optional[str] = ...) -> None: ...

class StartRequest(_message.Message):
    __slots__ = ("study", "host", "candidates", "best", "patience_seconds", "timeout_seconds", "request_id")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    study: str
    host: str
    candidates: _containers.RepeatedScalarFieldContainer[str]
    best: int
    patience_seconds: float
    timeout_seconds: float
    request_id: str
    def __init__(self, study: _Optional[str] = ..., host: _Optional[str] = ..., candidates: _Optional[_Iterable[str]] = ..., best: _Optional[int] = ..., patience_seconds: _Optional[float] = ..., timeout_seconds: _Optional[float] = ..., request_id: _Optional[str] = ...) -> None: ...

class Round(_message.Message):
    __slots__ = ("id", "state", "study_name", "fingerprint", "host", "host_status", "candidates", "started_by", "started_by_analyst", "started_at", "seconds", "patient_until", "timeout_seconds", "best", "incomplete", "welfare", "joint_attempts")
    class WelfareEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class JointAttemptsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STUDY_NAME_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    HOST_STATUS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    STARTED_BY_FIELD_NUMBER: _ClassVar[int]
    STARTED_BY_ANALYST_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    PATIENT_UNTIL_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    WELFARE_FIELD_NUMBER: _ClassVar[int]
    JOINT_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: State
    study_name: str
    fingerprint: str
    host: str
    host_status: Status
    candidates: _containers.RepeatedCompositeFieldContainer[CandidateStatus]
    started_by: str
    started_by_analyst: bool
    started_at: float
    seconds: float
    patient_until: float
    timeout_seconds: float
    best: int
    incomplete: _containers.RepeatedScalarFieldContainer[str]
    welfare: _containers.ScalarMap[str, float]
    joint_attempts: _containers.ScalarMap[str, int]
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[State, str]] = ..., study_name: _Optional[str] = ..., fingerprint: _Optional[str] = ..., host: _Optional[str] = ..., host_status: _Optional[_Union[Status, str]] = ..., candidates: _Optional[_Iterable[_Union[CandidateStatus, _Mapping]]] = ..., started_by: _Optional[str] = ..., started_by_analyst: _Optional[bool] = ..., started_at: _Optional[float] = ..., seconds: _Optional[float] = ..., patient_until: _Optional[float] = ..., timeout_seconds: _Optional[float] = ..., best: _Optional[int] = ..., incomplete: _Optional[_Iterable[str]] = ..., welfare: _Optional[_Mapping[str, float]] = ..., joint_attempts: _Optional[_Mapping[str, int]] = ...) -> None: ...

class CandidateStatus(_message.Message):
    __slots__ = ("name", "status", "attempts")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    status: Status
    attempts: int
    def __init__(self, name: _Optional[str] = ..., status: _Optional[_Union[Status, str]] = ..., attempts: _Optional[int] = ...) -> None: ...

class RoundQuery(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("limit",)
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    limit: int
    def __init__(self, limit: _Optional[int] = ...) -> None: ...

class RoundList(_message.Message):
    __slots__ = ("rounds",)
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    rounds: _containers.RepeatedCompositeFieldContainer[Round]
    def __init__(self, rounds: _Optional[_Iterable[_Union[Round, _Mapping]]] = ...) -> None: ...

class SitesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SiteList(_message.Message):
    __slots__ = ("sites",)
    class Site(_message.Message):
        __slots__ = ("name", "role", "connected", "certificate_expires")
        NAME_FIELD_NUMBER: _ClassVar[int]
        ROLE_FIELD_NUMBER: _ClassVar[int]
        CONNECTED_FIELD_NUMBER: _ClassVar[int]
        CERTIFICATE_EXPIRES_FIELD_NUMBER: _ClassVar[int]
        name: str
        role: str
        connected: bool
        certificate_expires: float
        def __init__(self, name: _Optional[str] = ..., role: _Optional[str] = ..., connected: _Optional[bool] = ..., certificate_expires: _Optional[float] = ...) -> None: ...
    SITES_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedCompositeFieldContainer[SiteList.Site]
    def __init__(self, sites: _Optional[_Iterable[_Union[SiteList.Site, _Mapping]]] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("id", "offer", "session", "update", "reward", "abort")
    ID_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    id: int
    offer: Offer
    session: Session
    update: Round
    reward: Reward
    abort: bool
    def __init__(self, id: _Optional[int] = ..., offer: _Optional[_Union[Offer, _Mapping]] = ..., session: _Optional[_Union[Session, _Mapping]] = ..., update: _Optional[_Union[Round, _Mapping]] = ..., reward: _Optional[_Union[Reward, _Mapping]] = ..., abort: _Optional[bool] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("round", "study")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    round: Round
    study: str
    def __init__(self, round: _Optional[_Union[Round, _Mapping]] = ..., study: _Optional[str] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ("id", "round", "fingerprint", "kind", "host", "candidates", "best", "timeout_seconds", "seed")
    ID_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    id: str
    round: str
    fingerprint: str
    kind: str
    host: str
    candidates: _containers.RepeatedScalarFieldContainer[str]
    best: int
    timeout_seconds: float
    seed: bytes
    def __init__(self, id: _Optional[str] = ..., round: _Optional[str] = ..., fingerprint: _Optional[str] = ..., kind: _Optional[str] = ..., host: _Optional[str] = ..., candidates: _Optional[_Iterable[str]] = ..., best: _Optional[int] = ..., timeout_seconds: _Optional[float] = ..., seed: _Optional[bytes] = ...) -> None: ...

class Reward(_message.Message):
    __slots__ = ("round", "estimate")
    class EstimateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ROUND_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    round: str
    estimate: _containers.ScalarMap[str, float]
    def __init__(self, round: _Optional[str] = ..., estimate: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("order", "status", "finished", "lost", "for_mediator")
    class FinishedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Names
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Names, _Mapping]] = ...) -> None: ...
    ORDER_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    FOR_MEDIATOR_FIELD_NUMBER: _ClassVar[int]
    order: int
    status: Status
    finished: _containers.MessageMap[str, Names]
    lost: _containers.RepeatedScalarFieldContainer[str]
    for_mediator: bytes
    def __init__(self, order: _Optional[int] = ..., status: _Optional[_Union[Status, str]] = ..., finished: _Optional[_Mapping[str, Names]] = ..., lost: _Optional[_Iterable[str]] = ..., for_mediator: _Optional[bytes] = ...) -> None: ...

class Names(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class DealRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("json", "study")
    JSON_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    json: str
    study: str
    def __init__(self, json: _Optional[str] = ..., study: _Optional[str] = ...) -> None: ...
