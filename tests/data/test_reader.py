import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_study
from trial import DEPTH, SMOKER, STUDY, WEIGHT, assert_reads_as_trial, read, refusal, saved, trial

from shared.data.numerals import cell_text, parse
from shared.data.reader import Reader
from shared.data.source import Source, SourceFile
from shared.errors import InputError


def test_every_problem_at_once_and_no_value(tmp_path):
    content = "wieght,depth,smoker,t,y\n" + "900,77.125,Yse,1,secret\n" * 5 + "900,0.0125,No,7341,1\n"
    message = refusal(saved(tmp_path, content))
    for part in (
        "column 'weight' is missing. Did you mean 'wieght'?",
        "column 'depth': a value above the range [0.1, 8.3] in 5 rows (rows 2, 3, 4, ...)",
        "column 'depth': a value below the range [0.1, 8.3] in 1 row (row 7)",
        "column 'smoker': a value that is none of the study's levels",
        "column 't': a value that is none of the study's levels ('1', '0') in 1 row (row 7)",
        "column 'y': a value that is not a number in 5 rows",
    ):
        assert part in message
    assert not any(value in message for value in ("77.125", "Yse", "secret", "0.0125", "7341", "mean 'Yes'"))
    assert "Did you mean 'Yes'?" in refusal(saved(tmp_path, content), hints=True)


def test_no_batch_follows_a_problem_but_all_are_counted(tmp_path, small_batches):
    table = trial().with_columns(weight=pl.when(pl.int_range(240) % 100 == 99).then(9).otherwise("weight"))
    batches = []
    with pytest.raises(InputError, match=r"2 rows \(rows 101, 201\)"):
        batches += Reader(STUDY, saved(tmp_path, table.write_csv()), outcome=True)
    assert 0 < sum(map(len, batches)) < 99


def test_too_many_rows_are_refused_before_the_end(tmp_path, small_batches):
    source = saved(tmp_path, "t\n" + "1\n" * 5000 + "9\n")
    (line,) = refusal(source, make_study(0, limits={"max_rows": 10}), outcome=False).splitlines()
    assert "limit of 10" in line
    assert len(read(make_study(0, limits={"max_rows": 10}), saved(tmp_path, "t\n" + "1\n" * 10 + "NA\n"))) == 10


def test_only_a_host_needs_outcomes_and_usable_rows(tmp_path):
    source = saved(tmp_path, "x0,t\nNA,1\n")
    candidate = Reader(make_study(1), source, outcome=False)
    assert (list(candidate), candidate.rows_used, candidate.rows_dropped) == ([], 0, 1)
    assert "column 'y' is missing" in refusal(source, make_study(1))
    assert "no row is usable (missing y: 1)" in refusal(saved(tmp_path, "x0,t,y\n0,1,\n"), make_study(1))


def test_rows_that_are_left_out_may_hold_anything(tmp_path):
    study = make_study(
        treatment={"column": "t", "treated": ["a", "b"], "control": ["c"], "exclude": ["x"]},
        covariates=[{"column": "age", "range": [18, 65], "missing_values": [99], "missing": {"fill": 40}}],
        include=[{"column": "age", "range": [18, 120]}, {"column": "ward", "levels": [1, 2]}],
    )
    source = saved(tmp_path, "age,t,ward\n18,a,1\n5,?,1\n70,x,2\nold,b,3\n99,c,1\n65,C,2.0\n30,a,\n30,,1\n")
    reader = Reader(study, source, outcome=False)
    assert read(study, source) == [[18, 1], [65, 0]]
    assert list(map(len, reader)) == list(map(len, reader)) == [2]
    causes = "not eligible by age", "not eligible by ward", "excluded by t", "missing age", "missing ward", "missing t"
    assert reader.dropped == dict.fromkeys(causes, 1)


def test_missing_codes_and_fills(tmp_path):
    covariates = [
        {"column": "x", "range": [0, 9], "missing_values": [-99, "refused"], "missing": {"fill": 4.5}},
        {"column": "s", "levels": ["f", "m"], "missing_values": [9], "missing": {"fill": "M"}},
    ]
    outcome = {"column": "y", "event": ["dead"], "no_event": ["alive"], "missing_values": ["lost"]}
    source = saved(tmp_path, "x,s,t,y\n-99.0,9,1,Dead\nRefused,F,0,alive\n,,1,alive\n1,f,1,lost\n")
    expected = [[4.5, 1, 1, 1], [4.5, 0, 0, 0], [4.5, 1, 1, 0]]
    assert read(make_study(covariates=covariates, outcome=outcome), source, outcome=True) == expected


def test_the_outcome_keeps_to_its_range(tmp_path):
    study = make_study(0, outcome={"column": "y", "range": [0, 1]})
    assert "column 'y': a value above the range [0, 1]" in refusal(saved(tmp_path, "t,y\n1,1.001\n"), study)


def test_a_mapping_renames_recodes_and_converts(tmp_path):
    table = trial().with_columns(
        pl.col("weight") / 1000,
        (pl.col("depth") * 1.8 + 32).round(6).fill_null(-1),
        pl.col("smoker").replace_strict(SMOKER["levels"], ["n", "j", "3"]),
    )
    columns = {
        "WEIGHT": {"name": "kg", "scale": 1000},
        "depth": {"scale": 1 / 1.8, "offset": -32 / 1.8, "missing_values": [-1]},
        "smoker": {"recode": {"N": "no", "J": "yes", "3.0": "gave up"}},
        "unused": {"name": "absent"},
    }
    source = saved(tmp_path, table.rename({"weight": "kg", "id": "weight"}).write_csv(), columns=columns)
    assert_reads_as_trial(source, rtol=1e-12)
    depths = [row[1] for row in read(STUDY, source)]
    assert min(depths) >= 0.1 and max(depths) <= 8.3


def test_a_number_is_recoded_once_and_before_its_unit_changes(tmp_path):
    study, recode = make_study(covariates=[WEIGHT]), {"<1": 0.5, "7": 2, "2": 3, "?": "NA"}
    source = saved(tmp_path, "weight,t\n<1,1\n7,1\n2,0\n?,0\n", columns={"weight": {"recode": recode, "scale": 1000}})
    assert read(study, source) == [[500, 1], [2000, 1], [3000, 0]]
    wrong = saved(tmp_path, "depth,t\n1,1\n", columns={"depth": {"recode": {"1": "deep"}}})
    assert "`recode` gives a value that is not a number" in refusal(wrong, make_study(covariates=[DEPTH]), False)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([".", ",", None]))
def test_a_typed_number_survives_any_decimal_mark(number, decimal):
    assert parse(cell_text(number), decimal) == number


@pytest.mark.parametrize("text", ["1,23,4", "1.2.3", "1_000", "0x10", "1e999", "5%", "1 2", "--1", "١٢"])
def test_what_is_not_a_number(text):
    assert parse(text, ".") is parse(text, ",") is parse(text, None) is None


def test_a_stamp_follows_the_file(tmp_path):
    source = Source(file="site.csv").relative_to(tmp_path)
    absent = source.stamp()
    assert "No such file" in refusal(source)
    assert len({absent, saved(tmp_path, "t\n1\n").stamp(), source.stamp(), saved(tmp_path, "t\n1\n0\n").stamp()}) == 3
    assert Source(url="postgresql://x", query="select 1").stamp() is None


@pytest.mark.parametrize(
    "document",
    ['file = "a"\nurl = "b"\nquery = "c"', 'url = "b"', 'encoding = "hex"', 'separator = ";;"', "columns.a.scale = 0"],
)
def test_a_wrong_source(document):
    with pytest.raises(InputError, match=r"mapping\.toml"):
        SourceFile.parse(document, "mapping.toml")


@pytest.mark.parametrize("name", ["large.csv", "large.parquet"])
def test_a_node_imports_no_data_frame_library(tmp_path, name):
    table = trial(40_000)
    table.write_csv(tmp_path / name, null_value=" na") if name.endswith("csv") else table.write_parquet(tmp_path / name)
    script = (
        "import sys; from shared.data.reader import *\n"
        "rows = Reader(Study.parse(sys.argv[1], ''), Source(file=sys.argv[2]), outcome=True)\n"
        "print(sum(map(len, rows)), {'pandas', 'polars', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, STUDY.to_toml(), tmp_path / name]) == b"36000 set()\n"
