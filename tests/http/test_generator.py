"""The seeded generator, against a NumPy version of the formula in docs/data.md."""

import math

import numpy as np
import pytest
from support.pinned import CONVOLUTION, PINNED

QUICK = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}, "keep": True}
FAN_IN = 3 * 3 * 5


def mix(z):
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def draws(seed, name, positions):
    name_hash = 0xCBF29CE484222325
    for byte in name.encode():
        name_hash = (name_hash ^ byte) * 0x100000001B3 % 2**64
    key = mix(np.uint64(name_hash) ^ mix(np.array([seed], np.uint64)))
    steps = np.array(positions, np.int64).view(np.uint64)
    return mix(key + steps * np.uint64(0x9E3779B97F4A7C15)) >> 32


def reals(seed, name, count, low, high):
    return (low + (high - low) / 2**32 * draws(seed, name, np.arange(count))).astype(np.float32)


def integers(seed, name, positions, low, high):
    return low + (draws(seed, name, positions) * np.uint64(high - low + 1) >> 32).astype(np.int64)


def assert_tensor(daemon, job, name, expected):
    np.testing.assert_array_equal(daemon.tensor(job, name, layout="nhwc").ravel(), expected)


def test_the_mixing_function_is_splitmix64():
    """The first outputs of SplitMix64 from state 0, as its authors' code gives them."""
    states = np.arange(1, 3, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    assert mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize(
    ("dtype", "activation", "gain", "seed"),
    [("f32", "none", 1, 42), ("f32", "relu", 2, 0), ("f16", "relu6", 3, 2**40 + 1)],
)
def test_float_tensors(daemon, dtype, activation, gain, seed):
    params = {**CONVOLUTION["params"], "activation": activation}
    job = daemon.run({**QUICK, **CONVOLUTION, "params": params, "dtype": dtype, "seed": seed})
    stored = np.float16 if dtype == "f16" else np.float32
    weight_bound = math.sqrt(3 * gain / FAN_IN)
    for name, count, bound in [
        ("input", 420, 1),
        ("weights", 180, weight_bound),
        ("bias", 4, 1 / 8),
    ]:
        assert_tensor(daemon, job, name, reals(seed, name, count, -bound, bound).astype(stored))


@pytest.mark.parametrize(("dtype", "lowest"), [("qasymm8", 0), ("qasymm8_signed", -128)])
def test_8_bit_tensors(daemon, dtype, lowest):
    job = daemon.run({**QUICK, **CONVOLUTION, "dtype": dtype})
    assert_tensor(daemon, job, "input", integers(42, "input", range(420), lowest, lowest + 255))
    zero_point = int(integers(42, "weights", [-1], 112, 127)[0])
    codes = (-127, 127) if lowest else (0, 2 * zero_point)
    assert_tensor(daemon, job, "weights", integers(42, "weights", range(180), *codes))
    bound = 512 * math.isqrt(FAN_IN)
    assert_tensor(daemon, job, "bias", integers(42, "bias", range(4), -bound, bound))


def test_the_quantization_of_an_input(daemon):
    job = daemon.run({**QUICK, "op": "reshape", "input": [1, 4, 4, 2], "dtype": "qasymm8"})
    output = job["result"]["outputs"][0]
    assert output["zero_point"] == integers(42, "input", [-1], 120, 127)[0]
    assert np.float32(output["scale"]) == integers(42, "input", [-2], 96, 159)[0] / 16384


def test_a_range_over_several_threads_in_nchw(daemon):
    request = {"op": "reshape", "input": [1, 3, 300, 301], "layout": "nchw"}
    job = daemon.run({**QUICK, **request, "tensors": {"input": {"range": [-3, 10.5]}}})
    assert_tensor(daemon, job, "input", reals(42, "input", 3 * 300 * 301, -3, 10.5))


def test_each_image_of_a_batch_gives_its_own_result(daemon):
    request = {**QUICK, "model": "lenet", "dtype": "qasymm8"}
    alone = daemon.tensor(daemon.run(request))
    together = daemon.tensor(daemon.run({**request, "batch": 3}))
    np.testing.assert_array_equal(together[:1], alone)
    assert len({row.tobytes() for row in together}) == 3


@pytest.mark.parametrize(("job", "dtype", "checksum_start"), PINNED)
def test_8_bit_checksums_never_change(daemon, job, dtype, checksum_start):
    result = daemon.run({**QUICK, **job, "dtype": dtype})["result"]
    assert result["outputs"][0]["canonical_sha256"][:16] == checksum_start
