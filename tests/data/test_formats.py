import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from support import make_study
from trial import DEPTH, SMOKER, WEIGHT, assert_reads_as_trial, read, refusal, trial

from shared.data.source import Source
from shared.data.table import read_table

CODED = trial().with_columns(pl.col("smoker").replace_strict(SMOKER["levels"], [1, 2, 3]))
LABELS = {"smoker": dict(enumerate(SMOKER["levels"], 1))}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def grid(table):
    return [[], ["Ward export"], [], table.columns, *table.rows(), [], ["Total", 650000, 900.5]]


WRITERS = {
    "xlsx": lambda table, path: workbook(path, data=grid(table)),
    "parquet": lambda table, path: table.write_parquet(path),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_rows_and_table(tmp_path, small_batches, ending):
    WRITERS[ending](trial(), path := tmp_path / f"site.{ending}")
    assert_reads_as_trial(Source(file=path), rtol=1e-13)
    table = read_table(Source(file=path)).rename(str.lower)
    assert table.with_columns(pl.col(pl.Float64).round(9)).equals(trial()) and table.schema == trial().schema


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("damage", ["cut short", "another format"])
def test_a_damaged_file(tmp_path, ending, damage):
    WRITERS[ending](trial(), path := tmp_path / f"site.{ending}")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4 + 1] if damage == "cut short" else trial().write_csv().encode())
    assert "damaged" in refusal(Source(file=path))


def test_parquet_types(tmp_path):
    types = {"depth": pl.Float32, "smoker": pl.Categorical, "t": pl.Boolean, "weight": pl.UInt16, "y": pl.Decimal(9, 2)}
    trial().cast(types).with_columns(nested=pl.lit([1])).write_parquet(path := tmp_path / "site.parquet")
    assert_reads_as_trial(Source(file=path), rtol=1e-7)
    assert max(row[1] for row in read(make_study(covariates=[WEIGHT, DEPTH]), Source(file=path))) == 8.3
    assert "neither numbers nor text" in refusal(Source(file=path, columns={"y": {"name": "nested"}}))


@pytest.mark.parametrize("ending", ["dta", "sav"])
@pytest.mark.parametrize("levels", [SMOKER["levels"], [1, 2, 3]])
def test_a_study_lists_labels_or_codes(tmp_path, ending, levels):
    WRITERS[ending](CODED, path := tmp_path / f"site.{ending}", variable_value_labels=LABELS)
    assert_reads_as_trial(Source(file=path), make_study(covariates=[WEIGHT, DEPTH, SMOKER | {"levels": levels}]))
    assert read_table(Source(file=path))["smoker"].equals(trial()["smoker"])


def test_labels_that_are_numbers(tmp_path):
    path, table = tmp_path / "site.dta", pl.DataFrame({"t": [1, 2]})
    pyreadstat.write_dta(table, path, variable_value_labels={"t": {1: "0", 2: "1"}})
    assert read(make_study(0), Source(file=path)) == [[0], [1]]
    pyreadstat.write_dta(table - 1, path, variable_value_labels={"t": {0: "1", 1: "0"}})
    assert "both its codes and its value labels" in refusal(Source(file=path), make_study(0), outcome=False)


def test_special_missing_values(tmp_path):
    pyreadstat.write_sav(trial().fill_null(5.55555), tmp_path / "site.sav", missing_ranges={"depth": [5.55555]})
    assert_reads_as_trial(Source(file=tmp_path / "site.sav"))
    table = trial().with_columns(pl.Series("depth", [cell or "a" for cell in trial()["depth"]], pl.Object))
    pyreadstat.write_dta(table, tmp_path / "site.dta", missing_user_values={"depth": ["a"]})
    assert_reads_as_trial(Source(file=tmp_path / "site.dta"))


def test_a_label_that_means_missing(tmp_path):
    pyreadstat.write_sav(trial().fill_null(99), tmp_path / "a.sav", variable_value_labels={"depth": {99: "Refused"}})
    study = make_study(covariates=[WEIGHT, DEPTH | {"missing_values": ["refused"]}, SMOKER])
    assert_reads_as_trial(Source(file=tmp_path / "a.sav"), study)


def test_the_sheet_is_the_only_one_that_fits_or_is_named(tmp_path):
    codebook = [[name, "what it means"] for name in trial().columns]
    assert_reads_as_trial(Source(file=workbook(tmp_path / "a.xlsx", codebook=codebook, blank=[], data=grid(trial()))))
    two = workbook(tmp_path / "b.xlsx", old=grid(trial().head(20)), new=grid(trial()))
    assert "['old', 'new']" in refusal(Source(file=two))
    assert "Did you mean 'new'?" in refusal(Source(file=two, sheet="neww"))
    assert_reads_as_trial(Source(file=two, sheet="NEW"))


def test_a_far_stray_cell_and_an_error_cell(tmp_path):
    for name, cell in ("far", "XFD1048576"), ("error", "B2"):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["t", "y"])
            sheet.write("A2", 1)
            sheet.write_formula(cell, "=1/0", value="#DIV/0!")
    assert "stray cell" in refusal(Source(file=tmp_path / "far.xlsx"), make_study(0))
    assert "not a number in 1 row (row 2)" in refusal(Source(file=tmp_path / "error.xlsx"), make_study(0))


def test_a_sheet_with_numbers_typed_as_text(tmp_path):
    study, rows = make_study(covariates=[DEPTH]), [[], ["depth", "t"], [1.234, True], ["1,234", False]]
    message = refusal(Source(file=workbook(tmp_path / "a.xlsx", data=rows)), study, outcome=False)
    assert "two ways" in message and "(row 4)" in message
    assert read(study, Source(file=tmp_path / "a.xlsx", decimal=",")) == [[1.234, 1], [1.234, 0]]
