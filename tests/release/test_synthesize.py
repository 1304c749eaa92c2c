from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mergeworth.release import commands, propensity, risk
from mergeworth.release.cart import Growth
from mergeworth.release.identifiers import looks_like_identifier
from mergeworth.release.synthesize import Synthesizer
from mergeworth.release.table import encode
from mergeworth.release.zeros import Zeros
from shared.errors import InputError

METHODS = ["sequential", "conditional"]
ZEROS = """
[[zero]]
age = { below = 16 }
married = ["yes", "widowed"]

[[zero]]
age = { below = 16 }
work = ["day", "night"]

[[zero]]
age = { at_least = 16 }
work = "school"

[[zero]]
SEX = "m"
births = { above = 0 }

[[zero]]
married = "no"
role = ["spouse F", "spouse M"]
"""


def impossible(frame):
    age, married, work = pl.col("age"), pl.col("married"), pl.col("work")
    return frame.filter(
        ((age < 16) & (married != "no"))
        | ((age < 16) != (work == "school"))
        | ((pl.col("sex") == "M") & (pl.col("births") > 0))
        | ((married == "no") & pl.col("role").str.starts_with("spouse"))
    )


@pytest.fixture
def census(tmp_path):
    """Categories that structural zeros lock together, in `census.csv`, with the rules in `zeros.toml`."""
    rng, rows = np.random.default_rng(0), 1000
    age, sex = rng.choice(np.arange(5, 85, 10), rows), rng.choice(["F", "M"], rows)
    married = np.where(age < 16, "no", rng.choice(["no", "yes", "widowed"], rows))
    region = rng.integers(12, size=rows)
    frame = pl.DataFrame(
        {
            "age": age,
            "sex": sex,
            "married": married,
            "role": np.char.add(
                np.where(married == "yes", "spouse ", np.where(married == "no", "single ", "widow ")), sex
            ),
            "decades": (age + 5) // 20,
            "work": np.where(age < 16, "school", rng.choice(["day", "night"], rows, p=[0.9, 0.1])),
            "births": (sex == "F") * (age > 16) * rng.integers(3, size=rows),
            "region": region,
            "hospital": 2 * region + (rng.random(rows) < 0.1),
        }
    )
    frame.write_csv(tmp_path / "census.csv")
    (tmp_path / "zeros.toml").write_text(ZEROS)
    return frame


def synthesize(folder, **options):
    found = commands.synthesize(
        folder / "census.csv", folder / "copy.csv", zeros_file=folder / "zeros.toml", seed=0, **options
    )
    return found, [pl.read_csv(file) for file in found["files"]]


def uniques(frame):
    return {row for row, count in Counter(frame.rows()).items() if count == 1}


def test_a_fine_conditional_cart_copies_people_and_the_default_does_not(census, tmp_path):
    fine = {"method": "conditional", "growth": Growth(1e-6), "copies": 3}
    found, copies = synthesize(tmp_path, guard=False, keep_order=True, **fine)
    in_place = [{a for a, b in zip(census.rows(), copy.rows(), strict=True) if a == b} for copy in copies]
    assert min(len(rows & uniques(census)) for rows in in_place) > 0.05 * len(uniques(census))
    survivors = uniques(census).intersection(*(copy.rows() for copy in copies))
    assert found["risk"]["in_every_copy"]["unique"] == len(survivors) > 10
    # It looks excellent: closer to the original than a second sample of the same population, whose ratio is 2.
    assert commands.assess_utility(tmp_path / "census.csv", tmp_path / "copy-1.csv")["pmse"]["cart"]["ratio"] < 2

    for options in (fine, {}):
        found, copies = synthesize(tmp_path, **options)
        assert not uniques(census) & {row for copy in copies for row in copy.rows()}
        assert all(len(copy) == len(census) for copy in copies)
        assert all(entry["redrawn"] > 0 == entry["uniques_reproduced"] for entry in found["risk"]["copies"])


@pytest.mark.parametrize("method", METHODS)
def test_no_output_breaks_a_zero_that_the_trees_do_not_know(census, tmp_path, method):
    pl.concat([census, census[:1].with_columns(sex=pl.lit("M"), births=pl.lit(2, pl.Int64))]).write_csv(
        tmp_path / "census.csv"
    )
    found, (copy,) = synthesize(tmp_path, method=method, growth=Growth(complexity=1))
    assert (len(impossible(copy)), found["originals_breaking_zeros"]) == (0, 1)
    commands.synthesize(tmp_path / "census.csv", tmp_path / "free.csv", method=method, growth=Growth(complexity=1))
    assert len(impossible(pl.read_csv(tmp_path / "free.csv"))) > 100


@pytest.mark.parametrize("keep", [(), ("ticket",)])
def test_an_identifier_does_not_defeat_the_guard(census, tmp_path, keep):
    census.with_columns(ticket=pl.format("T{}", pl.int_range(len(census)))).write_csv(tmp_path / "census.csv")
    found, (copy,) = synthesize(tmp_path, method="conditional", keep=keep)
    assert not uniques(census) & set(copy.drop("ticket").rows())
    assert copy["ticket"].str.starts_with("T").any() == bool(keep) != bool(found["identifiers_replaced"])


def test_postal_codes_count_as_identifiers_even_where_they_repeat():
    codes = np.random.default_rng(0).choice(np.arange(10_001, 99_999, 997), 400)
    assert [looks_like_identifier(pl.Series(name, codes)) for name in ("ZIP", "HomePostcode", "cost")] == [1, 1, 0]


def test_rows_leave_in_another_order(census, tmp_path):
    found, (copy,) = synthesize(tmp_path, method="conditional")
    assert found["risk"]["copies"][0]["by_position"]["variables"][1]["preserved"] > 0.6
    assert (copy["sex"] == census["sex"]).mean() == approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('married = "widow"', "no level 'widow'. Did you mean 'widowed'"),
        ('maried = "no"', "no column 'maried'"),
        ("sex = { below = 3 }", "holds text"),
        ("age = {}", "either levels, or bounds"),
        ('sex = ["F", "M"]', "most draws"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(census, tmp_path, rule, message):
    (tmp_path / "zeros.toml").write_text(f"[[zero]]\n{rule}")
    with pytest.raises(InputError, match=message):
        synthesize(tmp_path)
    assert not (tmp_path / "copy.csv").exists()


@pytest.mark.parametrize("method", METHODS)
def test_a_copy_keeps_relations_and_missing_values(method):
    rng = np.random.default_rng(0)
    ward = rng.integers(40, size=3000)
    x = rng.normal(size=40)[ward] + rng.normal(size=3000) / 2
    y = np.where(x > 1, np.nan, x + rng.normal(size=3000) / 2)
    columns = {"ward": [f"w{k}" for k in ward], "x": x, "y": y, "z": rng.normal(size=3000)}
    (table,) = encode([("table", pl.DataFrame(columns, nan_to_null=True))])
    copy = Synthesizer(table, method).copy(rng).table
    frame = copy.frame()
    assert frame.select(pl.corr("x", "y")).item() == approx(table.frame().select(pl.corr("x", "y")).item(), abs=0.05)
    assert (frame["y"].is_null() == (frame["x"] > 1)).mean() > 0.98
    assert propensity.logistic(table, copy)["ratio"] < 2.5


def test_the_bayesian_bootstrap_doubles_the_variance_of_a_share():
    (table,) = encode([("table", pl.DataFrame({"g": ["a", "b"] * 50}))])
    rng, spread = np.random.default_rng(0), {}
    for method in METHODS:
        synthesizer = Synthesizer(table, method, guard=False)
        spread[method] = np.var([synthesizer.copy(rng).table.counts(0)[1] for _ in range(600)])
    assert spread == approx({"sequential": 25, "conditional": 50}, rel=0.2)


@given(st.integers(0, 1000), st.integers(10, 60), st.sampled_from(METHODS))
def test_a_copy_is_safe_or_refused(seed, rows, method):
    rng = np.random.default_rng(seed)
    (table,) = encode([("table", pl.DataFrame(rng.integers(3, size=(rows, 3))))])
    rule = {k: np.arange(table.variables[k].size) == 1 for k in (0, 2)}
    try:
        copy = Synthesizer(table, method, Growth(0, 2), Zeros([rule])).copy(rng).table
    except InputError as error:
        assert "most draws" in str(error)
        return
    assert risk.audit(table, [copy])["copies"][0]["uniques_reproduced"] == 0
    assert not (copy.codes[:, [0, 2]] == 1).all(1).any()
