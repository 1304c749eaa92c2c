import csv
import io
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_study
from trial import assert_reads_as_trial, read, refusal, saved, trial

from shared.data.formats import open_table, text
from shared.data.formats.base import Wanted
from shared.data.table import read_table

CLEAN = trial().write_csv()
HEADER, *LINES = CLEAN.splitlines()
GERMAN = trial().write_csv(separator=";", decimal_comma=True)


def with_lines(changes):
    return "\n".join([HEADER, *(changes.get(number, line) for number, line in enumerate(LINES, 2))]) + "\n"


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": trial().write_csv(separator=" ", quote_style="non_numeric", null_value="NA"),
    "decimal commas": GERMAN,
    "quoted decimal commas": trial().write_csv(decimal_comma=True),
    "points for thousands": re.sub(r"(P\d+;\d)(\d{3});", r"\1.\2;", GERMAN),
    "commas for thousands": re.sub(r"(P\d+,)(\d)(\d{3}),", r'\1"\2,\3",', CLEAN),
    "byte-order mark": "\ufeff" + trial().drop("id").write_csv(quote_style="always"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Trial export, by weight\nMade,2024-05-01,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nP01", "\n\n,,,,,\n  \nP01") + "\n\n",
    "padding": CLEAN.replace(",", "  ,  "),
    "padding before quotes": trial().write_csv(quote_style="always").replace(",", ", "),
    "letter case": CLEAN.upper(),
    "quoted newlines": re.sub(r"P(\d+)", r'"P,\n""\1""\n\n"', CLEAN),
    "stray quotes": CLEAN.replace("P01", 'P"01'),
    "repeated header": CLEAN.replace("P0100", f"\ufeff{HEADER}\nP0100"),
    "separator after each row": "\n".join([HEADER, *(f"{line}," for line in LINES)]),
    "separator after the header": "\n".join([f"{HEADER},", *LINES]),
    "totals and notes": CLEAN + "Total,650000,900,,120,3.5\n\nSource: ward register, second floor\n(240 rows)\n",
    "booleans": trial().cast({"t": pl.Boolean}).write_csv(),
    "levels as floats": trial().cast({"t": pl.Float64}).write_csv(separator=";", decimal_comma=True),
    **{f"missing as {mark}": trial().write_csv(null_value=mark) for mark in ("NA", "n/a", "NaN", "Null", ".", "  ")},
}


@pytest.fixture(params=["one chunk", "many chunks"])
def chunks(request):
    if request.param == "many chunks":
        request.getfixturevalue("small_batches")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, chunks, form):
    assert_reads_as_trial(saved(tmp_path, FORMS[form]))


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"booleans"}))
def test_every_form_gives_the_same_table_without_a_study(tmp_path, form):
    table = read_table(saved(tmp_path, FORMS[form], separator=" " if form == "spaces" else None)).rename(str.lower)
    assert table.drop("id", "smoker", strict=False).equals(trial().drop("id", "smoker"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_lines({150: "P1,900,2.5,No,1"}), "fewer cells than the header has in 1 row (row 150)"),
        (with_lines({150: "P1,900,2,5,No,1,"}), "more cells than the header has in 1 row (row 150)"),
        (CLEAN[: CLEAN.rindex("P") + 8], "fewer cells than the header has in 1 row (row 241)"),
        (with_lines({150: 'P1,900,2.5,No,1,"3'}), "row 150 opens a quote that is never closed"),
        (with_lines({150: 'P1,900,"2,5",No,1,3'}), "'depth': a number with the other decimal mark in 1 row (row 150)"),
        (with_lines({150: "P1,900,2.5,No,1,inf"}), "'y': a value that is not a number in 1 row (row 150)"),
        (with_lines({9: "\n" + LINES[7], 150: "P1,9,2.5,No,1,3"}), "below the range [500, 5000] in 1 row (row 151)"),
        (CLEAN.replace("P0148", '"P').replace("P0150", 'P"'), "swallows the rows that follow it in 1 row (row 150)"),
        (CLEAN.replace("id,", "Weight ,"), "2 columns are called 'weight'"),
        ("\n".join([*LINES[:2], HEADER, *LINES[2:]]), "data stands above the header in 2 rows (rows 1, 2)"),
        (CLEAN + "id,depth,weight,smoker,t,y\n", "'depth': a value that is not a number in 1 row (row 242)"),
        (CLEAN.replace("P0200", "Zoë").encode("cp1252"), "`encoding`"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        (CLEAN + "x" * (2 << 20), "a line is longer than the limit"),
        ("", "the file is empty"),
        ("\n ,\n", "the file is empty"),
        (HEADER, "a header but no rows"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, chunks, content, message):
    found = refusal(saved(tmp_path, content))
    assert message in found and "site.csv" in found


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding(tmp_path, encoding):
    assert_reads_as_trial(saved(tmp_path, CLEAN.replace("P0200", "Zoë").encode(encoding), encoding=encoding))


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_an_ambiguous_number_is_never_guessed(tmp_path, cell, point, comma):
    study, content = make_study(covariates=[{"column": "x", "range": [0, 9000]}]), f"x;t\n{cell};1\n7;0\n"
    assert "--decimal" in refusal(saved(tmp_path, content), study, outcome=False)
    assert read(study, saved(tmp_path, content, decimal="."))[0][0] == point
    assert read(study, saved(tmp_path, content, decimal=","))[0][0] == comma
    assert read(study, saved(tmp_path, content + "0.5;1\n"))[0][0] == point
    assert read(study, saved(tmp_path, content + "0,5;1\n"))[0][0] == comma


def test_a_late_cell_cannot_change_how_earlier_ones_were_read(tmp_path, small_batches):
    study = make_study(covariates=[{"column": "x", "range": [0, 9000]}])
    content = "x;t;other\n" + "1.234;1;0.5\n" * 200 + "2,5;0;1\n"
    assert "other decimal mark in 1 row (row 202)" in refusal(saved(tmp_path, content), study, outcome=False)


def test_a_listed_level_is_neither_missing_nor_a_total(tmp_path, chunks):
    study = make_study(covariates=[{"column": "kind", "levels": ["NA", "Total"]}])
    assert read(study, saved(tmp_path, "kind,t\n" + "NA,0\n" * 300 + "Total,1\n")) == [[0, 0]] * 300 + [[1, 1]]


def test_skipped_lines_are_told(tmp_path):
    (note,) = assert_reads_as_trial(saved(tmp_path, FORMS["totals and notes"])).notes
    assert "3 rows (rows 242, 244, 245)" in note


def test_regular_chunks_take_the_quick_way(tmp_path, small_batches, monkeypatch):
    slow, tidy = [], text.Text.tidy
    monkeypatch.setattr(text.Text, "tidy", lambda *given, **named: slow.append(1) or tidy(*given, **named))
    assert_reads_as_trial(saved(tmp_path, CLEAN))
    assert len(slow) <= 2


@given(st.lists(st.lists(st.text('qx ,;"\né', max_size=9), min_size=2, max_size=2), min_size=60, max_size=90))
def test_any_cells_come_back_wherever_the_chunks_end(tmp_path, small_batches, cells):
    content = io.StringIO()
    csv.writer(content).writerows([["a", "b", "c"], *([k, *row] for k, row in enumerate(cells))])
    with open_table(saved(tmp_path, content.getvalue()), Wanted(frozenset("abc"))) as table:
        batches = list(table.batches([1, 2]))
    assert not table.problems
    assert [number for batch in batches for number in batch.rows] == list(range(2, len(cells) + 2))
    for column in 0, 1:
        found = [(cell or "").strip() for batch in batches for cell in batch.columns[column].to_pylist()]
        assert found == [row[column].strip() for row in cells]
