import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from in_memory import compute

from shared.mpc import linear
from shared.mpc.selection import first_largest


@given(st.lists(st.integers(-3, 3) | st.integers(-(2**54), 2**54), min_size=1, max_size=33), st.integers(2, 4))
def test_first_largest_is_argmax(values, sites):
    found = compute(first_largest, np.array(values), sites=sites)
    assert found.tolist() == [int(k == np.argmax(values)) for k in range(len(values))]


@given(st.integers(0, 60), st.integers(0, 1000))
def test_weighted_sums_neither_overflow_nor_lose_the_low_bits(bits, seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.integers(-(2**bits), 2**bits, 16, endpoint=True), rng.integers(-64, 65, (3, 16)) / 512
    found = compute(lambda party, x: linear.weighted_sums(party, weights * party.is_host, x), x, sites=3)
    exact = (weights * 512).astype(int).astype(object) @ x.astype(object)
    assert abs(found.astype(object) * 512 - exact).max() <= 512


def test_a_wide_product_is_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr(linear, "_CELLS_AT_HUB", 100)
    left, right = np.arange(6).reshape(2, 3), np.arange(-15, 15).reshape(3, 10)
    assert (compute(linear.wide_product, left, right) == left @ right).all()
