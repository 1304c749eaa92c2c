"""What a release stored opens, whole, in this one. Each folder is a dump of the nodes after a made-up round."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from candidate_node import audit
from candidate_node.consent import Consent
from candidate_node.store import CandidateStore
from candidate_node.summaries import Summaries
from coordinator.store import RoundStore
from host_node.fits import Fits
from host_node.ranking import result_of
from host_node.store import ResultStore
from mergeworth.client import Round
from shared.config import Policy
from shared.data.source import Source
from shared.models import model_of
from shared.protocols import plaintext

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
STORES = {"coordinator": RoundStore, "host": ResultStore, "candidate": CandidateStore}


def test_the_current_format_has_a_dump():
    assert len(FORMATS) == max(len(store.MIGRATIONS) for store in STORES.values())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_rounds_results_approvals_and_summaries_are_all_there(folder, tmp_path):
    for role in STORES:
        with closing(sqlite3.connect(tmp_path / role)) as db:
            db.executescript((folder / f"{role}.sql").read_text())
    coordinator, host, candidate = (store(tmp_path / role) for role, store in STORES.items())
    result, gone = json.loads((folder / "result.json").read_text()), Source(file=tmp_path / "gone.csv")

    statuses = Round(coordinator.get(result["round"])).to_dict()["candidates"]
    assert statuses == [{"name": "north", "status": "scored"}, {"name": "south", "status": "not_approved"}]
    record = host.record(result["round"])
    assert result.items() <= result_of(record, host.findings(result["round"])).items()

    consent = Consent(candidate, Policy())
    study = consent.require(result["fingerprint"], "host")
    assert (study.fingerprint, consent.approved()[0]["rounds_left"]) == (result["fingerprint"], 2)
    assert audit.verify(candidate)[0] == 5
    fit, summary = Fits(gone, host).load(record.fit, study).holding.fit, Summaries(candidate, gone).frozen(study)
    again = plaintext.scores(model_of(study).shape, fit, summary)
    assert again["eig_cate"] == pytest.approx(result["candidates"][0]["eig_cate"], abs=1e-3)
