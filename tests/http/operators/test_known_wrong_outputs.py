"""Small inputs of the kinds that made other libraries give wrong outputs.

NNBENCH_TEST_TUNE picks the tune mode of the repeated convolutions.
"""

import os

import numpy as np
import pytest
from support.layer_jobs import Codes, layer_job, output_of


@pytest.fixture(params=["cpu", "cl0"])
def run(request, daemon):
    return lambda job: output_of(daemon, {**job, "device": request.param})


def test_padding_adds_nothing_at_corners_and_edges(run):
    params = {"filters": 24, "kernel": 3, "pad": 1, "bias": False}
    ones = {"input": {"fill": 1}, "weights": {"fill": 1}}
    output = run({"op": "conv2d", "input": [1, 40, 40, 3], "params": params, "tensors": ones})
    taps = np.array([2, *[3] * 38, 2])
    assert output.shape == (1, 40, 40, 24)
    assert (output[0] == 3 * np.outer(taps, taps)[..., np.newaxis]).all()


def test_depthwise_multiplier_reads_the_right_channel(run):
    x = np.broadcast_to(np.float32([1, 10, 100]), (1, 7, 7, 3))
    weights = np.broadcast_to(np.float32([1, 2, 3, 4, 5, 6]), (1, 3, 3, 6))
    params = {"kernel": 3, "multiplier": 2, "bias": False}
    output = run(layer_job("depthwise_conv2d", params, {"input": x, "weights": weights}))
    assert output.shape == (1, 5, 5, 6)
    assert (output == 9 * np.array([1, 2, 30, 40, 500, 600])).all()


def test_convolutions_repeat_whatever_ran_between(make_daemon):
    daemon = make_daemon()
    network = {"model": "mobilenet", "params": {"multiplier": 0.75, "resolution": 160}}
    suite = {"layers_of": network, "op": "conv2d", "dry_run": True}
    jobs = daemon.post("/v1/suites", suite).expect(200)["jobs"]
    assert len(jobs) == 11
    tune = os.environ.get("NNBENCH_TEST_TUNE", "off")
    how = {"device": "cl0", "tune": tune, "measure": {"runs": 1, "warmup": 0}}

    def checksum(job, verify=False):
        return daemon.run({**job, **how, "verify": verify})["result"]["outputs"][0]["sha256"]

    first = [checksum(job, verify=True) for job in jobs]
    for _ in range(9):
        assert [checksum(job) for job in jobs] == first
    daemon.restart()
    assert checksum(jobs[5]) == first[5]


def test_f16_convolution_ignores_what_buffers_held(daemon):
    """Verification fills every computed buffer with NaN before it runs the kernels."""
    params = {"filters": 64, "kernel": 3, "pad": "same"}
    job = {"op": "conv2d", "dtype": "f16", "input": [1, 17, 17, 64], "params": params}
    first, second = (output_of(daemon, {**job, "device": "cl0"}) for _ in range(2))
    expected = output_of(daemon, {**job, "device": "cpu"})
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, expected, atol=0.005 * np.abs(expected).max())


def test_f16_average_of_a_sum_beyond_f16(run):
    job = {"op": "avg_pool2d", "dtype": "f16", "input": [1, 112, 112, 32]}
    output = run({**job, "params": {"kernel": 112}, "tensors": {"input": {"fill": 6}}})
    assert output.ravel().tolist() == [6.0] * 32


@pytest.mark.parametrize("output_scale", [1, 1e-6, 1e-30])
def test_int8_saturates_and_does_not_wrap(run, output_scale):
    unit = {"scale": 1, "zero_point": 0}
    tensors = {
        "input": {"fill": 127, **unit},
        "weights": {"values": [127] * 64 + [-127] * 64, **unit},
        "output": {**unit, "scale": output_scale},
    }
    params = {"filters": 2, "kernel": 1, "bias": False}
    job = {"op": "conv2d", "dtype": "int8", "input": [1, 1, 1, 64], "params": params}
    assert run({**job, "tensors": tensors}).ravel().tolist() == [127, -128]


def test_softmax_is_over_the_last_axis(run):
    output = run(layer_job("softmax", {}, {"input": np.float32([[4, 5, 8], [2, 9, 15]])}))
    np.testing.assert_allclose(output[0], [0.01715, 0.04661, 0.93624], atol=5e-6)


def test_f16_maximum_of_negative_values(run):
    job = {"op": "max_pool2d", "dtype": "f16", "input": [1, 5, 5, 3]}
    output = run({**job, "params": {"kernel": 3, "pad": 1}, "tensors": {"input": {"fill": -3}}})
    assert output.ravel().tolist() == [-3.0] * 75


@pytest.mark.parametrize("ties_to_even", [False, True])
def test_quantizing_on_a_device_is_exact_at_ties(daemon, ties_to_even):
    """OpenCL's division may be off in its last bits, which is enough to cross a tie."""
    ties = (np.arange(-300, 300) * np.float32(0.05)).astype(np.float32)
    x = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    tensors = {"input": x, "output": Codes(0.1, 128)}
    job = layer_job("quantize", {"ties_to_even": ties_to_even}, tensors)
    steps = (x / np.float32(0.1)).astype(float)
    steps = np.rint(steps) if ties_to_even else np.trunc(steps + np.copysign(0.5, steps))
    actual = output_of(daemon, {**job, "device": "cl0"})
    np.testing.assert_array_equal(actual, (steps + 128).clip(0, 255))
