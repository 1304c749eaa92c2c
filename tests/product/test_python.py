"""The Python API, as a notebook uses it."""

import asyncio
from functools import partial

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from nbclient import NotebookClient
from support import ROOT, make_study

import mergeworth
from mergeworth import InputError, RoundError, Source, Study, simulate

TABLES = {"name": "test", "treatment": {"column": "t", "treated": [1], "control": [0]}, "outcome": {"column": "y"}}


def test_every_exported_name_exists():
    assert [getattr(mergeworth, name).__name__ for name in mergeworth.__all__] == mergeworth.__all__


def test_a_study_from_code_is_the_study_from_its_file(tmp_path):
    covariates = [{"column": "x", "range": np.array([0, 9])}, {"column": "g", "levels": pd.Series([1, 2, 1]).unique()}]
    study = Study(**TABLES, covariates=covariates, model={"degree": 2})
    (tmp_path / "study.toml").write_text(study.to_toml())
    assert Study.load(tmp_path / "study.toml") == study
    assert study.covariates[1].levels == ("1", "2")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariate": []}, "unknown key 'covariate'. Did you mean 'covariates'?"),
        ({"covariates": [{"column": "age", "range": [9, 1]}]}, "covariates 'age' range: a range is [low, high], with"),
        ({"treatment": {"column": "t", "treated": "new", "control": [0]}}, "treatment treated: must be a list"),
        ({"outcome": "y"}, "outcome: must be a table of keys and values."),
        ({"outcome": {}}, "outcome column: this is required."),
        ({"model": {"degre": 2}}, "model: unknown key 'degre'. Did you mean 'degree'?"),
    ],
)
def test_a_mistake_reads_the_same_from_code_and_from_a_file(change, message):
    table = TABLES | change
    for origin, build in (("Study", partial(Study, **table)), ("a.toml", partial(Study.from_table, table, "a.toml"))):
        with pytest.raises(InputError) as raised:
            build()
        assert str(raised.value).startswith(f"{origin}: {message}")


def test_a_source_from_code_is_checked_too():
    with pytest.raises(InputError, match=r"^Source: give either `file`"):
        Source(sheet="2024")


@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_every_form_becomes_a_frame(forms, library, kind):
    frames = {form: result.to_frame(library) for form, result in forms.items()}
    for form, frame in frames.items():
        assert isinstance(frame, kind)
        assert list(frame["name"]) == (["host"] if form == "rewards" else [c.name for c in forms[form].candidates])
    assert list(frames["scores"]["eig"]) == [candidate.eig for candidate in forms["scores"].candidates]
    assert list(frames["ranking"].columns) == ["name", "rank"]
    assert list(frames["noised"]["eig_cate_high"]) == [
        candidate.interval[1] for candidate in forms["noised"].candidates
    ]


def test_a_result_displays_as_text_and_as_html(forms, federation):
    for result in forms.values():
        assert result.answer in repr(result)
    assert f"   2  {federation.money}  " in repr(forms["scores"])
    html = forms["scores"]._repr_html_()
    assert (html.count("<table"), html.count("<img"), html.count("<style")) == (1, 1, 0)


def test_the_client_works_inside_a_running_event_loop(forms, federation):
    async def cell():
        with federation.client() as client:
            with pytest.raises(RoundError, match="twin: not_approved"):
                client.run(make_study(name="unapproved"), candidates=["twin"])
            return client.run(forms["single"].study, candidates=["twin"])

    assert asyncio.run(cell()).candidates == forms["single"].candidates


def test_frames_score_as_their_files_do(forms, federation, capsys):
    host, twin = pd.read_csv(federation.data("host")), federation.data("twin")
    candidates = {"pandas": pd.read_csv(twin), "polars": pl.read_csv(twin), "bad": pl.read_csv(twin).drop("x1")}
    result = simulate(forms["single"].study, host=host, candidates=candidates)
    expected = pytest.approx(forms["single"].candidates[0].eig_cate, abs=1e-3)
    assert {candidate.name: candidate.eig_cate for candidate in result.candidates} == {
        "pandas": expected,
        "polars": expected,
    }
    assert result.not_scored == {"bad": "unavailable"}
    assert "the frame of 'bad': column 'x1' is missing" in capsys.readouterr().err


def test_the_example_notebook_runs_in_a_real_kernel(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples" / "first_round.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("is with North" in html and "<table" in html and "<img" in html for html in shown)
    assert "counting cost, is with East" in (tmp_path / "board.html").read_text()
