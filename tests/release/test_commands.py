"""From files to files, as a steward runs them."""

import contextlib
import csv
import json
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import PUBLIC, cli, make_rows, make_study, needs_public_data, write_rows
from typer.testing import CliRunner

from mergeworth.cli import app
from shared.data.reader import Reader
from shared.data.source import Source
from shared.errors import InputError

STUDY = make_study(outcome={"column": "y", "range": [-9, 9]})


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY.to_toml())
    return write_rows(tmp_path / "site.csv", make_rows(150))


def words(command):
    result = CliRunner().invoke(app, ["release", *command.split()], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run(command):
    return json.loads(words(f"{command} --json"))


def test_the_plain_forms_work_and_say_what_matters():
    assert "no formal guarantee" in words("synthesize site.csv --out copy.csv")
    assert "ε = 1" in words("noise study.toml site.csv --out noised.csv")
    assert "The intervals overlap by" in words("utility site.csv copy.csv")
    assert "Probability in its leaf" in words("risk site.csv copy.csv noised.csv --record 3")


def test_a_table_against_itself():
    found = run("utility site.csv site.csv --study study.toml")
    assert (found["effect"]["interval_overlap"], found["pmse"]["logistic"]["pmse"]) == approx((1, 0))
    found = run("risk site.csv site.csv")
    assert (found["copies"][0]["uniques_reproduced"], found["record"]["row"]) == (150, 1)


@pytest.mark.parametrize("name", ["noised.csv", "noised.tsv", "noised.parquet"])
def test_the_study_reads_its_noised_table(site, name):
    found = run(f"noise study.toml site.csv --out {name} --epsilon 5")
    reader = Reader(STUDY, Source(file=site.with_name(name)), outcome=True)
    assert sum(map(len, reader)) == found["noised_rows"]


def test_a_candidate_needs_no_outcome(site):
    pl.read_csv(site).drop("y").write_csv("candidate.csv")
    assert run("noise study.toml candidate.csv --out noised.csv")["columns"] == ["t", "x0", "x1"]
    assert run("utility site.csv noised.csv --study study.toml")["effect"] is None
    run("noise study.toml candidate.csv --out noised.json")
    released = json.loads(site.with_name("noised.json").read_text())
    assert np.shape(released["gram"]) == (6, 6)
    assert released["control"][0][0] + released["treated"][0][0] != 150


def test_statistics_of_a_gaussian_process_give_the_count(site):
    site.with_name("gp.toml").write_text(make_study(model={"kind": "gp"}).to_toml())
    assert run("noise gp.toml site.csv --out noised.json --epsilon 1000")["noised_rows"] == 150


def test_formulas_stay_text_and_the_copy_still_matches(site):
    cells = ["=1+1", "+A1", "-x", "@SUM(A1)", "'=quoted", "-3", "plain"]
    pl.DataFrame({"=head": cells * 20, "n": [-1.5, -2.5] * 70}).write_csv("odd.csv")
    run("synthesize odd.csv --out copy.csv --seed 0")
    header, *rows = csv.reader(site.with_name("copy.csv").read_text().splitlines())
    assert header == ["'=head", "n"]
    assert {row[0] for row in rows} == {"'=1+1", "'+A1", "'-x", "'@SUM(A1)", "'=quoted", "-3", "plain"}
    assert {row[1] for row in rows} == {"-1.5", "-2.5"}
    assert run("risk odd.csv copy.csv")["copies"][0]["exact_matches"] == 140
    assert [margin["unseen_levels"] for margin in run("utility odd.csv copy.csv")["margins"]] == [0, 0]


def test_a_name_cannot_redraw_the_terminal(site):
    pl.read_csv(site).rename({"x0": "[red]\x1b[2J"}).write_parquet("odd.parquet")
    shown = words("risk odd.parquet odd.parquet")
    assert "[red]" in shown
    assert "\x1b" not in shown


def test_another_layout_and_other_columns(site):
    frame = pl.read_csv(site).with_row_index("id")
    frame.write_csv("original.csv")
    copy = frame.select("y", "id", pl.col("t").cast(float), X0="x0", extra=1).reverse()
    copy.write_csv("copy.csv", separator=";", decimal_comma=True)
    (found,) = run("risk original.csv copy.csv")["copies"]
    assert found["uniques_reproduced"] == 150
    assert found["columns"] == {
        "only_in_original": ["x1"],
        "only_in_copy": ["extra"],
        "identifiers": ["id"],
        "identifiers_copied": {"id": 150},
    }
    run("synthesize original.csv --out copy.csv")
    assert run("utility original.csv copy.csv")["columns"]["identifiers_copied"] == {"id": 0}


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("utility site.csv bad.csv", "x0,t\n", "no rows"),
        ("risk site.csv bad.csv", "a,b\n1,2\n", "bad.csv: none of its columns"),
        ("utility site.csv bad.csv", "x0,t\nlow,1\nhigh,0\n", "bad.csv: column 'x0'"),
        ("utility site.csv site.csv --treatment x0 --outcome y", "", "not two"),
        ("risk site.csv site.csv --record 151", "", "has 150 rows"),
        ("synthesize bad.csv --out copy.csv", "a,b\n1,2\n", "fewer than 10 rows"),
        ("synthesize bad.csv --out copy.csv", "a,b\n" + "".join(f"{k}.5,1\n" for k in range(20)), "most draws"),
        ("synthesize bad.csv --out copy.csv", "a,b\n<5,1\n" + "".join(f"{k}.5,1\n" for k in range(20)), "'a' mixes"),
        ("synthesize site.csv --out copy.xlsx", "", "cannot write this format"),
        ("synthesize site.csv --out nowhere/copy.csv", "", "folder does not exist"),
        ("noise study.toml bad.csv --out copy.csv", "x0,x1,t\n7,0,1\n", "x0"),
    ],
)
def test_bad_input_is_named(site, command, text, message):
    site.with_name("bad.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        words(command)
    assert {path.name for path in site.parent.iterdir()} == {"bad.csv", "site.csv", "study.toml"}


def test_no_input_is_overwritten(site):
    before = site.read_bytes()
    site.with_name("copy-2.csv").symlink_to(site)
    with pytest.raises(InputError, match="this is an input"):
        words("synthesize site.csv --out copy.csv --copies 2")
    refused = cli("release", "noise", "study.toml", "site.csv", "--out", site)
    assert (refused.returncode, "Traceback" in refused.stderr, site.read_bytes()) == (2, False, before)


@needs_public_data
def test_a_real_trial(site):
    site.with_name("opt.csv").symlink_to(PUBLIC / "data" / "opt.csv")
    site.with_name("opt.toml").symlink_to(PUBLIC / "examples" / "opt.toml")
    assert run("synthesize opt.csv --out copy.csv --seed 0")["identifiers_replaced"] == ["rownames", "PID"]
    assert run("risk opt.csv copy.csv")["copies"][0]["exact_matches"] == 0
    run("noise opt.toml opt.csv --out noised.csv")
    assert [margin["unseen_levels"] or 0 for margin in run("utility opt.csv noised.csv")["margins"]] == [0] * 6


CELLS = st.sampled_from([[None], [0], [0, 1, None], [0.5, -1e90, 1e-90, 3.0, None], list(range(40)), ["a", "=b", None]])


@given(st.lists(CELLS, min_size=2, max_size=4), st.integers(1, 40), st.integers(1, 40))
def test_any_pair_of_tables_gets_numbers_or_a_clear_error(kinds, rows, copy_rows):
    pick = random.Random(rows).choices
    for name, count in (("a.parquet", rows), ("b.parquet", copy_rows)):
        columns = {key: pick(cells, k=count) for key, cells in zip("tyuv", kinds, strict=False)}
        pl.DataFrame(columns).write_parquet(name)
    for command in (
        "utility a.parquet b.parquet",
        "risk a.parquet b.parquet --record 1",
        "synthesize a.parquet --out c.csv",
    ):
        with contextlib.suppress(InputError):
            assert "nan" not in words(command)
