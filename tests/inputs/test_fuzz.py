"""Whatever arrives in a study, a federation file or a message is taken or refused with a reason, and quickly.

`FUZZ_EXAMPLES=5000 scripts/test tests/inputs/test_fuzz.py` searches for longer.
"""

import asyncio
import copy
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial

import grpc
import pytest
import tomli_w
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given, settings
from hypothesis import strategies as st
from nodes import Nodes
from support import make_rows, make_study

from candidate_node.site import CandidateSite
from host_node.exchange import Exchange
from host_node.site import HostSite
from host_node.store import ResultStore
from mergeworth import membership, plain_words
from shared.errors import InputError
from shared.net.attendance import Attendance
from shared.net.channels import dial_blocking
from shared.net.federation import Card, Federation
from shared.net.keys import make_key
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import VERSIONED
from shared.study import Study

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)))
STUDY = make_study()
FULL = {
    "name": "full",
    "treatment": {"column": "t", "treated": [1], "control": [0], "exclude": [9]},
    "outcome": {"column": "y", "range": [0, 1], "missing_values": [-9]},
    "covariates": [{"column": "a", "range": [0, 9], "missing": {"fill": 1}}, {"column": "b", "levels": [1, 2, 3]}],
    "include": [{"column": "c", "range": [0, 1]}],
    "model": {"kind": "polynomial", "degree": 2, "noise_sd": 1, "prior_sd": 1, "effect_prior_sd": 1},
    "disclosure": {"outputs": ["eig"], "resolution": 0.01, "reveal": "scores", "best_up_to": 0, "epsilon": 1},
    "verdict": {"min_gain": 1},
    "limits": {"max_rows": 500},
}
STUDIES = [FULL, *(FULL | {"model": {"kind": kind, "noise_sd": 1}} for kind in ("gp", "forest"))]
FEDERATION = membership.build(
    Card(name=role, role=role, certificate=make_key(1)[1], **more)
    for role, more in {
        "coordinator": {"address": "a:1"},
        "host": {"address": "b:2"},
        "analyst": {"host": "host"},
    }.items()
).to_table()

words = st.sampled_from(["gp", "forest", "base", "ranking", "verdict", "shapley", "expected_error", "host", "drop", ""])
scalars = st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=8), words, st.dates())
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2))


@st.composite
def mutated(draw, tables):
    """The TOML of a valid document, with a value or two replaced or removed, or with some characters spliced in."""
    table = copy.deepcopy(draw(st.sampled_from(tables)))
    for _ in range(draw(st.integers(1, 2))):
        holder = table
        while holder:
            key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not (isinstance(holder[key], dict | list) and draw(st.integers(0, 9))):
                holder.pop(key) if draw(st.integers(0, 5)) == 5 else holder.__setitem__(key, draw(scalars | values))
                break
            holder = holder[key]
    text = tomli_w.dumps(table)
    cut = draw(st.integers(0, len(text)))
    return text[:cut] + draw(st.text(max_size=4)) + text[cut + 1 :] if draw(st.integers(0, 4)) == 4 else text


@fuzz
@given(mutated(STUDIES))
def test_a_study_is_refused_or_survives_the_wire_unchanged(text):
    try:
        study = Study.parse(text, "study.toml")
    except InputError as refusal:
        assert str(refusal).startswith("study.toml: ")
    else:
        assert Study.parse(study.to_toml(), "again").fingerprint == plain_words.describe(study)["fingerprint"]


@fuzz
@given(mutated([FEDERATION]))
def test_a_federation_file_is_refused_or_survives_unchanged(text):
    try:
        federation = Federation.parse(text, "federation.toml")
    except InputError as refusal:
        assert str(refusal).startswith("federation.toml: ")
    else:
        assert Federation.parse(federation.to_toml(), "again").to_table() == federation.to_table()


CAPPED = r"""
import resource
from shared.errors import InputError
from shared.net.federation import Federation
from shared.study import Study

def many(entry, count):
    return "".join(entry.replace("#", str(k)) for k in range(count))

start = 'name="n"\ntreatment={column="t",treated=[1],control=[0]}\noutcome={column="y"}\n'
number = '[[covariates]]\ncolumn="x#"\nrange=[0,1]\n'
hostile = [
    "a = " + "[" * 400_000,
    "a = " + "{b = " * 150_000,
    "a" + ".a" * 400_000 + " = 1",
    many("a#" + ".a" * 900 + " = 1\n", 500),
    "[" + "a." * 900 + "a]\n" + many("b#.c = 1\n", 70_000),
    "a = " + "9" * 900_000,
    "a = 0x" + "f" * 900_000,
    start + "limits.max_rows = 0x" + "f" * 900_000,
    start + '[[covariates]]\ncolumn="x"\nlevels=[1,0x' + "f" * 900_000 + "]",
    many("key# = 1\n", 70_000),
    "members = [" + "{}," * 300_000 + "]",
    start + "covariates = [" + "{}," * 300_000 + "]",
    start + many('[[covariates]]\ncolumn="x#"\nlevels=[' + "{}," * 600 + "]\n", 500),
    start + many(number, 20_000),
    start + "model={degree=20,interactions=true}\n" + many(number, 500),
    start + 'model.kind="gp"\n' + many('[[covariates]]\ncolumn="x#"\nlevels=[' + many("#,", 400) + "]\n", 500),
    "#" * (2 << 20),
]
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for kind in (Study, Federation):
    for attempt in [*(lambda text=text: kind.parse(text, "file") for text in hostile), lambda: kind.load("/dev/zero")]:
        try:
            attempt()
        except InputError as refusal:
            assert len(str(refusal)) < 10_000
            print("refused")
"""


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, env=environment)
    assert (run.stdout.count("refused"), run.stderr[-2000:]) == (36, "")


def messages(descriptor, texts):
    """Any message of a type, with texts that are often ones that the node knows."""
    kinds = {
        FieldDescriptor.TYPE_STRING: st.sampled_from(texts) | st.text(max_size=6),
        FieldDescriptor.TYPE_BYTES: st.binary(max_size=4) | st.just(bytes(32)),
        FieldDescriptor.TYPE_DOUBLE: st.floats(),
        FieldDescriptor.TYPE_BOOL: st.booleans(),
    }

    def of(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return st.dictionaries(*map(of, field.message_type.fields), max_size=2)
        one = messages(field.message_type, texts) if field.message_type else kinds.get(field.type, st.integers(0, 9))
        return st.lists(one, max_size=2) if field.is_repeated else one

    return st.fixed_dictionaries({}, optional={field.name: of(field) for field in descriptor.fields})


TEXTS = ["host", "north", "score", "ranking", STUDY.fingerprint, STUDY.to_toml()]
CALLS = [
    (server, caller, method)
    for server, caller, service in [("hub", "op", "Rounds"), ("host", "ann", "Results"), ("hub", "north", "Dispatch")]
    for method in pb.DESCRIPTOR.services_by_name[service].methods
]


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("fuzz"), {"north": make_rows(30), "south": make_rows(40)}) as nodes:
        nodes.approve(STUDY, "south")
        yield nodes.start("hub", "host", "south")


def test_no_request_brings_a_node_down(nodes):
    channels = {call[:2]: dial_blocking(nodes.member(call[1]), nodes.member(call[0]).card) for call in CALLS}

    @fuzz
    @given(st.sampled_from(CALLS), st.data())
    def send(call, data):
        method, kind = call[2], getattr(pb, call[2].input_type.name)
        wellformed = messages(method.input_type, TEXTS).map(lambda fields: kind(**fields).SerializeToString())
        request = data.draw(wellformed | st.binary(max_size=20) | wellformed.map(lambda whole: whole[:-1]))
        rpc = channels[call[:2]].stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        try:
            list(rpc(iter([request]), timeout=30, metadata=VERSIONED))
        except grpc.RpcError as refusal:
            assert refusal.code().name in ("INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED"), refusal.details()

    send()
    with pytest.raises(grpc.RpcError) as refusal:
        channels["hub", "op"].unary_unary("/mergeworth.v1.Rounds/Start")(bytes(3 << 20), timeout=30)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert [candidate.name for candidate in nodes.client().run(STUDY).candidates] == ["south"]


def test_a_link_that_breaks_at_once_is_ended_and_not_left_open(nodes):
    with dial_blocking(nodes.member("north"), nodes.member("hub").card) as channel:
        attend = channel.stream_stream("/mergeworth.v1.Dispatch/Attend")
        assert all(len(list(attend(iter([b"\x12"]), timeout=30, metadata=VERSIONED))) <= 1 for _ in range(300))


@pytest.mark.parametrize("name", ["north", "host"])
def test_any_order_gets_a_fixed_code_and_no_share(nodes, tmp_path, name):
    member = nodes.member(name)
    host = partial(HostSite, member, ResultStore(tmp_path / "state.db"), Exchange())
    make_site = host if name == "host" else partial(CandidateSite, member, nodes.steward("north"))

    async def answer(order):
        attendance = Attendance(member, make_site())
        with suppress(TimeoutError):
            await asyncio.wait_for(attendance._answer(order), 0.2)
        return attendance._replies.get_nowait()

    @fuzz
    @given(messages(pb.Order.DESCRIPTOR, TEXTS))
    def check(fields):
        reply = runner.run(answer(pb.Order(**fields)))
        assert (reply.status in pb.Status.values()[1:], reply.for_mediator) == (True, b"")

    with asyncio.Runner() as runner:
        check()
    assert nodes.steward("north").store.query("SELECT * FROM charges") == []
