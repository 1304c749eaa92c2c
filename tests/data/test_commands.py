import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PUBLIC, cli, needs_public_data
from trial import STUDY, saved, trial

from mergeworth.draft import draft_study, rounded_range
from shared.data.reader import Reader
from shared.data.source import Source
from shared.data.table import read_table
from shared.errors import InputError
from shared.study import Study


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.to_toml())
    (tmp_path / "mapping.toml").write_text('[columns.weight]\nname = "grams"\n')
    saved(tmp_path, trial().drop("y").rename({"weight": "grams"}).write_csv())
    return tmp_path


def test_check_with_a_mapping(folder):
    result = json.loads(
        cli("check", "study.toml", "site.csv", "--mapping", "mapping.toml", "--json", cwd=folder).stdout
    )
    assert (result["rows_used"], result["rows_dropped"], result["dropped"]) == (216, 24, {"missing depth": 24})


def test_check_takes_the_table_and_the_role_from_a_config(folder):
    config = 'name = "a"\nrole = "host"\n[data]\nfile = "site.csv"\ncolumns.weight.name = "grams"\n'
    (folder / "config.toml").write_text(config)
    (problem,) = cli("check", folder / "study.toml", "--config", folder / "config.toml").stderr.splitlines()
    assert "column 'y' is missing" in problem


def test_check_names_every_problem(folder):
    done = cli("check", "study.toml", "site.csv", "--role", "host", cwd=folder)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
    assert "site.csv: column 'weight' is missing" in done.stderr and "site.csv: column 'y' is missing" in done.stderr


def test_study_init_writes_a_study_and_overwrites_nothing(folder):
    command = "study", "init", "site.csv", "--outcome", "grams", "--out", "draft.toml"
    assert "become public" in cli(*command, cwd=folder).stderr
    assert [covariate.column for covariate in Study.load(folder / "draft.toml").covariates] == ["depth", "smoker"]
    assert "already exists" in cli(*command, cwd=folder).stderr


def test_a_draft_carries_no_patients_value():
    table = trial().with_columns(
        who=pl.format("Person {}", "id"),
        serial=pl.int_range(240) * 7 + 123456,
        born=pl.lit("1980-02-29").extend_constant("1975-01-01", 239),
        illness=pl.lit("kuru").extend_constant("flu", 239),
        NHSNumber=pl.col("weight"),
        mrn=pl.col("weight"),
    )
    draft = draft_study(table.drop("NHSNumber"), "site.csv", "draft")
    study = Study.parse(draft.text, "draft")
    assert {c.column: c.range or c.levels for c in study.covariates} == {
        "weight": (0, 5000),
        "depth": (0, 10),
        "smoker": ("Gave up", "No", "Yes"),
    }
    assert (study.treatment.treated, study.treatment.control) == (("1",), ("0",))
    assert not any(value in draft.text for value in ("P00", "Person", "1234", "1980", "kuru"))
    assert "NHSNumber" in draft_study(table, "site.csv", "draft").skipped


def test_a_draft_flags_what_it_guesses():
    table = pl.DataFrame({"regime": ["A", "B", "b"], "died": ["yes", "no", "no"]})
    assert len([line for line in draft_study(table, "f", "d").to_do if line.startswith("Name the")]) == 2
    assert any("['B'] is a guess" in line for line in draft_study(table, "f", "d", "regime", None, "died").to_do)
    study = Study.parse(draft_study(table, "f", "d", "regime", ["a"], "died").text, "draft")
    assert (study.treatment.treated, study.treatment.control, study.outcome.event) == (("A",), ("B",), ("yes",))
    with pytest.raises(InputError, match="Did you mean 'regime'"):
        draft_study(table, "f", "d", "regimen")


@given(st.floats(-1e9, 1e9), st.floats(1e-5, 1e9))
def test_a_rounded_range_holds_the_values_and_stays_tight(low, span):
    start, end = rounded_range(low, low + span)
    assert start <= low and low + span <= end and end - start <= 2.1 * span


@needs_public_data
@pytest.mark.parametrize(("name", "outcome"), [("opt.csv", "Birthweight"), ("ihdp_sites.csv", "iqsb.36")])
def test_a_public_trial_fits_its_own_draft(name, outcome):
    source = Source(file=PUBLIC / "data" / name)
    study = Study.parse(draft_study(read_table(source), name, "draft", outcome=outcome).text, "draft")
    assert sum(map(len, Reader(study, source, outcome=True))) > 100


def test_a_table_has_one_spelling_of_each_level(tmp_path):
    table = read_table(saved(tmp_path, "smoker,t\ngave\xa0up,1\nGave up,0\nGave up,1\n"))
    assert table["smoker"].to_list() == ["Gave up"] * 3


def test_a_table_is_tidied(tmp_path):
    content = ",n,x,word,long,\n0, 1 ,0.5, a ,12345678901234567891,\n1,NA,.,null,12345678901234567892,\n"
    assert read_table(saved(tmp_path, content)).to_dict(as_series=False) == {
        "(column 1)": [0, 1],
        "n": [1, None],
        "x": [0.5, None],
        "word": ["a", None],
        "long": ["12345678901234567891", "12345678901234567892"],
    }


@pytest.mark.parametrize(("content", "message"), [("1,2.5,F\n0,3.5,M\n", "Add a header"), ("a,A\n1,2\n", "2 columns")])
def test_a_table_needs_a_name_for_each_column(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content))


def test_a_draft_names_a_stray_word_among_numbers(tmp_path):
    path = tmp_path / "site.csv"
    path.write_text("arm,score\n" + "".join(f"{row % 2},{row}.5\n" for row in range(30)) + "1,#DIV/0!\n")
    with pytest.raises(InputError, match="'score' cannot be the outcome: it holds numbers, but text in 1 of its 31"):
        draft_study(read_table(Source(file=path)), "site.csv", "draft", outcome="score")


def test_a_draft_refuses_one_column_as_treatment_and_outcome():
    with pytest.raises(InputError, match="'arm' cannot be both"):
        draft_study(pl.DataFrame({"arm": [0, 1]}), "site.csv", "draft", "arm", outcome="ARM")
