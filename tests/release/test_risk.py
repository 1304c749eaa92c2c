import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mergeworth.release import risk
from mergeworth.release.cart import Growth
from mergeworth.release.identifiers import looks_like_identifier
from mergeworth.release.table import encode
from mergeworth.release.zeros import Zeros


def tables(*texts):
    """Each word is a record, and each of its letters a variable."""
    frames = [pl.DataFrame([list(word) for word in text.split()], orient="row") for text in texts]
    return encode([(f"table {k}", frame) for k, frame in enumerate(frames)])


def test_the_audit_by_hand():
    original, *copies = tables("axp axp bxp byq cyq", "axp byq bxp bzz azz", "axp axq cyq bxp ayp")
    found = risk.audit(original, copies)
    first = found["copies"][0]
    assert found["unique_originals"] == 3
    assert (first["exact_matches"], first["originals_reproduced"], first["uniques_reproduced"]) == (3, 4, 2)
    assert first["by_position"]["unchanged"] == [2, 1, 0, 2]
    assert [v["preserved"] for v in first["by_position"]["variables"]] == approx([0.6, 0.4, 0.4])
    assert first["by_position"]["variables"][0]["by_chance"] == approx((2 * 2 + 2 * 3) / 25)
    assert (first["shared_with_nearest"], found["shared_with_nearest"]) == ([0, 2, 0, 3], [0, 0, 3, 2])
    assert found["in_every_copy"] == {"records": 3, "unique": 1, "first_unique_rows": [3], "in_place": 1}


records = st.lists(st.text("abc", min_size=2, max_size=2), min_size=1, max_size=12)


@given(records, records)
def test_matches_agree_with_counting(original, copy):
    ours, theirs = tables(" ".join(original), " ".join(copy))
    (found,) = risk.audit(ours, [theirs])["copies"]
    assert found["exact_matches"] == sum(record in original for record in copy)
    assert found["uniques_reproduced"] == sum(original.count(record) == 1 for record in set(copy))
    assert (found["by_position"] is None) == (len(original) != len(copy))


def test_the_probabilities_that_pin_a_record_by_hand():
    (table,) = tables("ax " * 6 + "ay " * 2 + "by " * 8)
    found = risk.pinning(table, 6, Growth(), Zeros())
    assert [(v["cart"], v["table"], v["peers"]) for v in found["variables"]] == [(0.2, 0.2, 10), (0.25, 0.25, 8)]
    assert found["unchanged"] == approx(0.05)
    # With no split, `a` is a half of the one leaf; but if `bx` cannot occur, `x` locks it.
    never = Zeros([{0: np.array([False, False, True]), 1: np.array([False, True, False])}])
    assert [risk.pinning(table, 0, Growth(1), zeros)["variables"][0]["cart"] for zeros in (Zeros(), never)] == [0.5, 1]


rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("n", rng.permutation(60), True),
        ("k", rng.integers(10**8, 10**9, 60), True),
        ("Patient", rng.choice(9000, 60, replace=False), True),
        ("PatientID", np.repeat(rng.choice(9000, 30), 4), True),
        ("who", [f"P{k}" for k in range(60)], True),
        ("note", ["saw Dr A", "lives alone", "twin"] + [None] * 57, True),
        ("site_id", rng.integers(8, size=200), False),
        ("patient_age", rng.integers(18, 90, 200), False),
        ("birthweight", rng.normal(3200, 600, 100).round(), False),
        ("bmi", rng.normal(25, 4, 500), False),
        ("ward", rng.choice(list("abcdefghijklmnopqrst"), 200), False),
    ],
)
def test_identifiers_are_told_from_measurements(name, values, expected):
    assert looks_like_identifier(pl.Series(name, values)) == expected
