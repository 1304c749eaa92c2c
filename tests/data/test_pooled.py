import json

import polars as pl
import pyreadstat
import pytest
from support import PUBLIC, make_study, needs_public_data
from trial import SMOKER, STUDY, assert_reads_as_trial, read, refusal, saved, trial

from shared.data.pooled import MAX_SITES, split_pooled
from shared.data.reader import Reader
from shared.data.source import Source
from shared.errors import InputError
from shared.study import Study


@needs_public_data
@pytest.mark.parametrize("name", ["ihdp", "opt"])
def test_the_public_trials_have_their_known_row_counts(tmp_path, name):
    expected = json.loads((PUBLIC / f"examples/{name}.expected.json").read_text())
    study, host = Study.load(PUBLIC / f"examples/{name}.toml"), expected["host_site"]
    parts = split_pooled(study, Source(file=PUBLIC / expected["pooled"]), expected["site_column"], tmp_path)
    used = {site: sum(map(len, Reader(study, Source(file=path), outcome=site == host))) for site, path in parts.items()}
    assert used == {site["name"]: site["rows_used"] for site in expected["candidates"]} | {
        host: expected["host_rows_used"]
    }


def test_sites_are_told_apart_as_levels_are(tmp_path, small_batches):
    sites = ["1.0", " ../North ", "1", "../NORTH"] * 60
    table = trial().with_columns(site=pl.Series(sites), depth=pl.col("depth") * 10).rename({"depth": "mm"})
    source = saved(
        tmp_path, table.write_csv(separator=";", decimal_comma=True), columns={"depth": {"name": "mm", "scale": 0.1}}
    )
    parts = split_pooled(STUDY, source, "SITE", tmp_path / "parts")
    assert list(parts) == ["1", "../North"] and set(parts.values()) == set((tmp_path / "parts").iterdir())
    assert not any(b"P00" in path.read_bytes() or path.stat().st_mode & 0o077 for path in parts.values())
    found = [read(STUDY, Source(file=path), outcome=True) for path in parts.values()]
    assert list(map(len, found)) == [120, 96]
    assert sorted(found[0] + found[1]) == sorted(read(STUDY, source, outcome=True))


def test_value_labels_carry_over(tmp_path):
    table = trial().with_columns(pl.col("smoker").replace_strict(SMOKER["levels"], [1, 2, 3]), site=7)
    labels = {"smoker": dict(enumerate(SMOKER["levels"], 1)), "site": {7: "Leeds"}}
    pyreadstat.write_dta(table, tmp_path / "all.dta", variable_value_labels=labels)
    parts = split_pooled(STUDY, Source(file=tmp_path / "all.dta"), "site", tmp_path)
    assert_reads_as_trial(Source(file=parts["Leeds"]))


def test_a_bad_value_stops_its_own_site_and_points_into_the_pooled_file(tmp_path):
    study = make_study(1)
    parts = split_pooled(study, saved(tmp_path, "s,x0,t\na,0,1\nb,0,1\na,1,0\nb,5,0\n"), "s", tmp_path)
    assert read(study, Source(file=parts["a"])) == [[0, 1], [1, 0]]
    message = refusal(Source(file=parts["b"]), study, outcome=False)
    assert "site.csv, site 'b': column 'x0'" in message and "(row 5)" in message
    assert refusal(Source(file=parts["b"], label="theirs"), study).startswith("theirs: column 'y' is missing")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("site,t\na,1\n ,0\nNA,1\n", r"no site is named in 2 rows \(rows 3, 4\)"),
        ("sites,t\na,1\n", "Did you mean 'sites'"),
        ("site,t\n", "no rows"),
        ("site,t\n" + "".join(f"{k},1\n" for k in range(MAX_SITES + 1)), f"more than {MAX_SITES} sites"),
    ],
    ids=["no site", "no column", "no rows", "too many"],
)
def test_a_pooled_file_that_cannot_be_split(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        split_pooled(make_study(0), saved(tmp_path, content), "site", tmp_path)
