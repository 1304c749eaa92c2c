"""The steward's control: approvals, budgets, the frozen summary and the audit trail."""

import json
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import Nodes, eventually
from support import cli, make_rows, make_study, write_rows

from candidate_node import audit
from candidate_node.store import CandidateStore
from coordinator.store import RoundStore
from shared.data.rows import Rows
from shared.data.sketch import Sketch
from shared.errors import InputError, MergeworthError, RoundError
from shared.net.v1 import mergeworth_pb2 as pb
from shared.net.wire import Declined, task_of
from shared.store import StoreError

STUDY = make_study()
ROWS = make_rows(200, seed=1)


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, {"north": ROWS[:100]}, policy={"total_epsilon": 2.5}) as nodes:
        yield nodes


def statuses(client, studies):
    rounds = [client.start(study) for study in studies]
    return sorted(client.wait(round).to_dict()["candidates"][0]["status"] for round in rounds)


def test_the_steward_sees_reads_approves_and_revokes(nodes):
    def steward(*arguments):
        return cli(*arguments, "--config", nodes.root / "north", check=True).stdout

    client = nodes.start().client()
    assert statuses(client, [STUDY]) == ["not_approved"]
    (request,) = json.loads(steward("study", "pending", "--json"))["pending"]
    assert (request["host"], request["asked_by"]) == ("host", "ann")
    short = request["fingerprint"][:16]
    assert "x1: a number from -1 to 1" in steward("study", "describe", short)
    steward("study", "approve", short, "--host", "host")
    assert statuses(client, [STUDY, make_study(3, name="other", covariates=[])]) == ["not_approved", "scored"]
    steward("study", "revoke", short, "--host", "host")
    assert statuses(client, [STUDY]) == ["not_approved"]

    assert json.loads(steward("audit", "verify", "--json"))["intact"]
    entries = json.loads(steward("audit", "show", "--json"))["entries"]
    (sent,) = [entry for entry in entries if entry["event"] == "sent"]
    assert sent["bytes"] > 0
    assert [e["event"] for e in entries if e.get("round") == sent["round"]] == ["asked", "charged", "sent"]


def test_a_budget_holds_under_concurrent_rounds_and_a_restart(nodes):
    nodes.approve(STUDY, rounds=3)
    client = nodes.start().client()
    assert statuses(client, [STUDY] * 8) == ["budget_spent"] * 5 + ["scored"] * 3
    nodes.stop("north")
    nodes.start("north")
    assert statuses(client, [STUDY]) == ["budget_spent"]


def test_the_total_epsilon_holds_across_studies_and_a_restart(nodes):
    studies = [make_study(name=name, disclosure={"epsilon": 1}) for name in "ab"]
    for study in studies:
        nodes.approve(study)
    client = nodes.start().client()
    assert statuses(client, studies * 3) == ["budget_spent"] * 4 + ["scored"] * 2
    nodes.stop("north")
    nodes.start("north")
    nodes.approve(studies[0])
    assert statuses(client, studies) == ["budget_spent"] * 2


def test_a_private_round_gives_intervals_and_never_says_too_few_rows(tmp_path):
    study = make_study(disclosure={"epsilon": 0.01})
    with Nodes(tmp_path, {"few": ROWS[:3], "many": ROWS}) as nodes:
        nodes.approve(study)
        first, second = nodes.start().client().run(study).candidates
    assert first.interval[0] < first.eig_cate < first.interval[1]
    margin = (first.interval[1] - first.eig_cate) * 4.113 / np.log(20)
    assert first.too_close_to_call == ([second.name] if first.eig_cate - second.eig_cate < margin else [])


def test_the_policy_outranks_an_approval(nodes):
    with pytest.raises(InputError, match="finest_resolution"):
        nodes.approve(make_study(disclosure={"resolution": 1e-6}))
    nodes.approve(STUDY)
    nodes.configure("north", policy={"require_epsilon": True})
    with pytest.raises(RoundError, match="not_approved"):
        nodes.start().client().run(STUDY)


def test_one_new_patient_changes_no_score_and_ten_do(nodes):
    nodes.approve(STUDY)
    client = nodes.start().client()

    def scores_with(count):
        reads = sum(line["event"] == "data read" for line in nodes.log("north"))
        write_rows(nodes.data("north"), ROWS[:count])
        eventually(lambda: sum(line["event"] == "data read" for line in nodes.log("north")) > reads)
        return client.run(STUDY).to_dict()["candidates"]

    before = client.run(STUDY).to_dict()["candidates"]
    assert scores_with(101) == before
    nodes.stop("north")
    nodes.start("north")
    assert scores_with(109) == before
    assert scores_with(110) != before


def test_the_frozen_summary_outlasts_a_new_name_a_revocation_and_a_half_written_file(nodes):
    steward = nodes.steward("north")

    def frozen(rows, study=STUDY):
        write_rows(nodes.data("north"), rows)
        steward.approve(study, "host", 1)
        return steward.summaries.frozen(study)[0, 0]

    assert frozen(ROWS[:100]) == 100
    steward.consent.revoke(STUDY, "host")
    assert frozen(ROWS[:101], make_study(name="renamed", outcome={"column": "z"}, model={"noise_sd": 2})) == 100
    assert [frozen(ROWS[:50]), frozen(ROWS[:102])] == [50, 100]
    private = make_study(disclosure={"epsilon": 1})
    assert [frozen(ROWS[:100], private), frozen(ROWS[:101], private)] == [100, 101]


def test_a_drift_in_every_row_does_not_let_one_new_patient_through(nodes):
    steward = nodes.steward("north")
    steward.approve(STUDY, "host", 1)
    write_rows(nodes.data("north"), Rows((ROWS.covariates * 0.9999).round(5), ROWS.treated, ROWS.outcome)[:101])
    steward.summaries.refresh(STUDY)
    assert steward.summaries.frozen(STUDY)[0, 0] == 100


def test_a_site_that_declined_serves_as_soon_as_it_has_ten_rows(nodes):
    steward = nodes.steward("north")
    for count in (9, 10):
        write_rows(nodes.data("north"), ROWS[:count])
        steward.summaries.refresh(STUDY)
    assert steward.summaries.frozen(STUDY)[0, 0] == 10


@given(st.integers(0, 30), st.integers(0, 30), st.randoms())
def test_the_sketch_counts_changed_rows_in_any_order(removed, added, random):
    def sketch(rows):
        counted = Sketch()
        list(counted.watch([rows[:7], rows[7:]]))
        return counted

    kept = Rows.concatenate([ROWS[removed:100], ROWS[100 : 100 + added]])
    shuffled = kept[np.array(random.sample(range(len(kept)), len(kept)))]
    hidden = max(removed, added) - sketch(shuffled).rows_differing(sketch(ROWS[:100]))
    assert hidden in ((0, 1) if removed and added else (0,))  # a new row may fall in a removed one's bucket


def session(id, **fields):
    return pb.Session(id=id, fingerprint=STUDY.fingerprint, **{"host": "host", "kind": "score", **fields})


def test_a_session_is_charged_once_and_only_for_the_named_host(nodes):
    nodes.approve(STUDY)
    consent = nodes.steward("north").consent
    consent.charge(session("one"))
    with pytest.raises(Declined, match="run before"):
        consent.charge(session("one"))
    with pytest.raises(Declined, match="not approved"):
        consent.charge(session("two", host="rival"))
    assert consent.approved()[0]["rounds_left"] == 99


@pytest.mark.parametrize(
    "asked",
    [{"kind": "best_set", "best": 2}, {"kind": "shapley"}, {"kind": "rewards"}, {"kind": "score", "candidates": "ab"}],
)
def test_a_site_joins_no_computation_that_the_study_does_not_name(asked):
    with pytest.raises(Declined, match="does not allow"):
        task_of(session("one", **{"candidates": ["a", "b"], **asked}), STUDY)


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE audit SET entry = replace(entry, 'host', 'ghost') WHERE number = 2",
        "DELETE FROM audit WHERE number = 2",
        "DELETE FROM audit WHERE number > 2",
        "DELETE FROM charges",
        "DELETE FROM audit WHERE number > 3",
    ],
)
def test_tampering_with_the_audit_trail_shows(nodes, tampering):
    nodes.approve(STUDY)
    steward = nodes.steward("north")
    steward.consent.charge(session("one"))
    steward.consent.revoke(STUDY, "host")
    count, head = audit.verify(steward.store)
    assert audit.verify(steward.store, head) == (count, head)
    steward.store.write(tampering)
    with pytest.raises(MergeworthError, match="audit trail"):
        audit.verify(steward.store, head)


def test_state_is_migrated_whole_or_not_at_all_and_a_newer_format_is_refused(tmp_path):
    class Next(CandidateStore):
        MIGRATIONS = (*CandidateStore.MIGRATIONS, ["ALTER TABLE rewards ADD note TEXT DEFAULT 'new'"])

    class Faulty(CandidateStore):
        MIGRATIONS = (*CandidateStore.MIGRATIONS, ["DROP TABLE rewards", "NONSENSE"])

    path = tmp_path / "state.db"
    CandidateStore(path).write("INSERT INTO rewards VALUES ('round', 'kept')")
    with pytest.raises(StoreError):
        Faulty(path)
    assert tuple(Next(path).query("SELECT * FROM rewards")[0]) == ("round", "kept", "new")
    with pytest.raises(StoreError, match="newer Mergeworth"):
        CandidateStore(path)
    with pytest.raises(StoreError, match="another role"):
        RoundStore(path)
    assert sqlite3.connect(path).execute("PRAGMA user_version").fetchone() == (len(Next.MIGRATIONS),)
