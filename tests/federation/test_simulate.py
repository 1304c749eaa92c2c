"""`demo` and `simulate`, as a user runs them."""

import json
import os
import signal
import subprocess

import psutil
import pytest
from nodes import eventually
from support import MERGEWORTH, PUBLIC, cli, make_rows, make_study, needs_public_data, write_rows

from shared.study import Study


@needs_public_data
@pytest.mark.parametrize("name", ["ihdp", "opt"])
def test_real_trials_give_the_expected_scores_in_the_expected_order(name, tmp_path):
    expected = json.loads((PUBLIC / f"examples/{name}.expected.json").read_text())
    table = Study.load(PUBLIC / f"examples/{name}.toml").to_table()
    table["disclosure"]["outputs"] = ["eig_cate", "eig", "expected_error"]
    (tmp_path / "study.toml").write_text(Study.from_table(table, name).to_toml())
    split = "--site-column", expected["site_column"], "--host-site", expected["host_site"]
    run = cli(
        "simulate", tmp_path / "study.toml", "--pooled", PUBLIC / expected["pooled"], *split, "--json", check=True
    )

    result = json.loads(run.stdout)
    assert (result["study"], result["not_scored"]) == (name, [])
    assert result["host_expected_error"] == pytest.approx(expected["host_expected_error"], rel=1e-6)
    for rank, (found, wanted) in enumerate(zip(result["candidates"], expected["candidates"], strict=True), start=1):
        assert (found["name"], found["rank"]) == (wanted["name"], rank)
        assert (found["eig_cate"], found["eig"]) == pytest.approx((wanted["eig_cate"], wanted["eig"]), abs=1e-4)
        assert found["expected_error"] == pytest.approx(wanted["expected_error"], rel=1e-4)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "study.toml").write_text(make_study().to_toml())
    (tmp_path / "scratch").mkdir()
    for name, count in {"ours": 50, "St. Mary's [bold]": 80, "twin": 80, "tiny": 9}.items():
        write_rows(tmp_path / f"{name}.csv", make_rows(count, seed=count))
    (tmp_path / "wide.csv").write_text("x0,x1,t\n" + "0.5,7.25,1\n" * 20)
    return {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "scratch")}}


def leftovers(files):
    scratch = files["cwd"] / "scratch"
    running = [p for p in psutil.process_iter(["cmdline"]) if str(scratch) in " ".join(p.info["cmdline"] or ())]
    return running + list(scratch.glob("mergeworth*"))


def simulation(*candidates, host="ours"):
    return "simulate", "study.toml", "--host", f"{host}.csv", *(f"--candidate={name}.csv" for name in candidates)


def test_a_bad_file_is_explained_and_the_others_are_ranked(files):
    run = cli(*simulation("St. Mary's [bold]", "twin", "tiny", "wide", "absent"), "--json", "--repeat", 3, **files)
    result = json.loads(run.stdout)
    assert [(c["name"], c["rank"]) for c in result["candidates"]] == [("St. Mary's [bold]", 1), ("twin", 1)]
    reasons = {entry["name"]: entry["reason"] for entry in result["not_scored"]}
    assert reasons == {"tiny": "too_few_rows", "wide": "unavailable", "absent": "unavailable"}
    assert all(word in run.stderr for word in ("wide.csv", "'x1'", "range", "absent.csv"))
    assert (run.returncode, "7.25" in run.stderr, leftovers(files)) == (0, False, [])


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (simulation("twin", host="wide"), 2, "wide.csv"),
        (simulation("tiny"), 1, "no candidate was scored"),
        (simulation("twin", "twin"), 2, "both named"),
        (simulation(), 2, "give either"),
    ],
)
def test_a_simulation_that_scores_nobody_fails_with_the_cause(files, arguments, code, cause):
    run = cli(*arguments, **files)
    assert (run.returncode, cause in run.stderr, "Traceback" in run.stderr, leftovers(files)) == (code, True, False, [])


@pytest.mark.parametrize(
    ("number", "moment"), [(signal.SIGINT, "start-up"), (signal.SIGINT, "round"), (signal.SIGKILL, "round")]
)
def test_an_interrupted_simulation_leaves_no_process_or_secret(files, number, moment):
    command = [MERGEWORTH, *simulation("twin"), "--repeat", "100000", "--logs"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **files) as process:
        eventually(lambda: list(files["cwd"].glob("scratch/*/*/key.pem")))
        if moment == "round":
            next(line for line in process.stderr if "round ended" in line)
        os.killpg(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    eventually(lambda: not leftovers(files))


def test_the_demo_shows_that_the_largest_hospital_is_not_the_best(files):
    run = cli("demo", check=True, **files)
    assert "Riverside teaches most" in run.stdout
    assert "Metropolitan is the largest, with 6,000, but it treats almost nobody" in run.stdout
    assert leftovers(files) == []
