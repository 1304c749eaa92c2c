import asyncio

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from in_memory import compute, run_parties

from shared.mpc import crypten_adapter
from shared.mpc.dealing import Stream
from shared.mpc.logdet import logdet
from shared.mpc.ring import encode
from shared.mpc.runner import run, wait
from shared.mpc.scaling import LOG_BITS, STATE_BITS, Scaling, ceil_log2
from shared.mpc.truncation import floor_divide, is_negative, truncate

LIMIT = 2**62 - 1
values = st.lists(st.integers(-LIMIT, LIMIT), min_size=1, max_size=30)
EDGES = [-LIMIT, -(2**31), -1, 0, 1, 2**31 - 1, 2**31, LIMIT] * 200
sites = st.integers(2, 5)


def test_the_stream_is_aes_256_in_counter_mode():
    first_block = "dc95c078a2408989ad48a21492842087"  # AES-256 of zeros under a key of zeros
    whole, pieces = Stream(bytes(32)).take((20_000,)), Stream(bytes(32))
    assert whole[:2].tobytes().hex() == first_block
    assert np.array_equal(whole, np.concatenate([pieces.take((n,)) for n in (1, 9_000, 10_999)]))


@given(values, st.integers(2, 62), sites)
@example(EDGES, 31, 2)
def test_truncation_never_wraps(numbers, bits, sites):
    x = np.array(numbers)
    error = compute(lambda party, x: truncate(party, x, bits), x, sites=sites) - (x >> bits)
    assert set(error) <= {0, 1}


@pytest.mark.parametrize("fraction", [0, 0.1, 0.5])
def test_dithered_truncation_has_no_bias_and_a_fixed_variance(fraction):
    x = np.full(200_000, round((7 + fraction) * 2**31))
    error = compute(lambda party, x: truncate(party, x, 31, Stream(bytes(32))), x) - x / 2**31
    assert abs(error.mean()) < 0.01
    assert error.var() == pytest.approx(0.25, abs=0.01)


@given(values, st.integers(2, 62), sites)
@example(EDGES, 31, 2)
def test_floor_division_is_exact(numbers, bits, sites):
    x = np.array(numbers)
    assert np.array_equal(compute(lambda party, x: floor_divide(party, x, bits), x, sites=sites), x >> bits)


@given(values, sites)
@example(EDGES, 3)
def test_the_sign_is_exact(numbers, sites):
    x = np.array(numbers)
    assert np.array_equal(compute(is_negative, x, sites=sites), x < 0)


@pytest.mark.parametrize("sites", [2, 3])
def test_beaver_products_are_the_rings(sites):
    a, b = Stream(bytes(32)).take((2, 3, 4, 4))
    assert np.array_equal(compute(crypten_adapter.multiply, a, b, sites=sites), a * b)
    assert np.array_equal(compute(crypten_adapter.matrix_product, a, b, sites=sites), a @ b)


def test_cryptens_own_randomness_cannot_be_reached():
    def share_in_cryptens_way(party):
        crypten_adapter._under(party, lambda: crypten_adapter.ArithmeticSharedTensor(torch.ones(1)))

    with pytest.raises(KeyError):
        run_parties(share_in_cryptens_way)


@given(st.integers(1, 12), st.integers(-6, 4), st.integers(0, 20), sites, st.integers(0, 2**32))
def test_the_log_determinant_and_the_solve_match_float64(size, log_floor, log_range, sites, seed):
    rng, floor = np.random.default_rng(seed), 2.0**log_floor
    rotation = np.linalg.qr(rng.normal(size=(3, size, size)))[0]
    matrices = rotation * (floor * 2 ** rng.uniform(0, log_range, (3, 1, size))) @ rotation.swapaxes(1, 2)
    right, scaling = rotation[:, :, :2] * floor, Scaling(size * floor * 2**log_range, floor)
    inputs = encode(matrices, scaling.input_bits), encode(right, scaling.input_bits)

    found = compute(lambda party, m, b: logdet(party, scaling, [m], b).logdets[0], *inputs, sites=sites)
    solution = compute(lambda party, m, b: logdet(party, scaling, [m], b).carried[0], *inputs, sites=sites)

    nats = found / 2**LOG_BITS * np.log(2)
    assert nats == pytest.approx(np.linalg.slogdet(matrices)[1], abs=2 * scaling.worst_error(size) + 1e-5)
    assert solution / 2**STATE_BITS == pytest.approx(np.linalg.solve(matrices, right), abs=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, 4.0])
def test_a_value_beyond_the_ring_is_refused(value):
    with pytest.raises(ValueError, match="public bounds"):
        encode([value], 60)


def test_ceil_log2_is_exact_at_powers_of_two():
    assert [ceil_log2(x) for x in (0.25, 0.26, 1, 2**40, 2**40 + 1)] == [-2, -1, 0, 40, 41]


@pytest.mark.parametrize("heavy", [False, True])
def test_a_cancelled_protocol_is_unwound(heavy):
    async def scenario():
        waiting, unwound, loop = asyncio.Event(), asyncio.Event(), asyncio.get_running_loop()

        async def for_ever():
            waiting.set()
            await asyncio.Future()

        def protocol():
            try:
                wait(for_ever())
            finally:
                loop.call_soon_threadsafe(unwound.set)

        task = asyncio.create_task(run(protocol, heavy=heavy))
        await waiting.wait()
        task.cancel()
        return await asyncio.wait_for(unwound.wait(), 30)

    assert asyncio.run(scenario())
