import csv
import json
import shutil
import subprocess
import sys

import pytest
from operations.follow_page import CANDIDATES, HOST
from operations.network import ISOLATED, needs_namespaces
from operations.tools import ENVIRONMENT, needs
from support import PUBLIC, ROOT, needs_public_data

from candidate_node.steward import Steward
from shared.config import Config, Member, Policy

PAGE = (ROOT / "docs/administrator.md").read_text()


@needs_namespaces
@needs_public_data
@needs("tinyproxy", "grpcurl", "jq", "sqlite3")
def test_the_page_takes_five_machines_from_nothing_to_the_expected_ranking(tmp_path):
    with (PUBLIC / "data/opt.csv").open(newline="") as pooled:
        header, *rows = csv.reader(pooled)
    for machine, site in {"coordinator": None, "host": HOST, **{name: name for name in CANDIDATES}}.items():
        (tmp_path / machine).mkdir()
        shutil.copy(PUBLIC / "examples/opt.toml", tmp_path / machine / "study.toml")
        if site:
            with (tmp_path / machine / "patients.csv").open("w", newline="") as table:
                csv.writer(table).writerows([header, *(row for row in rows if row[header.index("Clinic")] == site)])

    command = [*ISOLATED, sys.executable, "-m", "operations.follow_page", tmp_path]
    subprocess.run(command, cwd=ROOT / "tests", env=ENVIRONMENT | {"OMP_NUM_THREADS": "1"}, check=True, timeout=230)

    found = json.loads((tmp_path / "host/results.json").read_text())["candidates"]
    expected = json.loads((PUBLIC / "examples/opt.expected.json").read_text())["candidates"]
    assert [(c["rank"], c["name"]) for c in found] == [(k + 1, c["name"]) for k, c in enumerate(expected)]
    for output in ("eig", "eig_cate"):
        assert [c[output] for c in found] == pytest.approx([c[output] for c in expected], abs=1e-4)
    tunnels = (tmp_path / "proxy.log").read_text()
    assert "CONNECT coordinator.example.org:7440" in tunnels and "CONNECT host.example.org:7441" in tunnels
    screen = (tmp_path / "coordinator/screen").read_text()
    assert '"SERVING"' in screen and '"operator"' in screen.partition('"SERVING"')[2]
    assert Steward(Member.load(tmp_path / "KY/backup")).consent.approved()[0]["rounds_left"] < 10


def test_the_page_names_every_config_key():
    keys = {*Config.model_fields, *Policy.model_fields}
    assert [key for key in keys if f"`{key}`" not in PAGE and f"`[{key}]`" not in PAGE] == []
