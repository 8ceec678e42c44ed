"""The tuner, its records, and the choice of method, on PoCL."""

import numpy as np
import pytest

CONV = {
    "op": "conv2d",
    "input": [1, 12, 12, 16],
    "params": {"filters": 16, "kernel": 3, "pad": 1},
    "device": "cl0",
    "measure": {"runs": 1},
}


def step_of(job):
    return job["result"]["layers"][1]


def test_tuning_and_compiling_happen_once(make_daemon):
    daemon = make_daemon()
    job = {**CONV, "params": {"filters": 16, "kernel": 1}}
    first = daemon.run(job)
    assert first["result"]["setup_ms"]["compile"] > 0
    assert first["result"]["setup_ms"]["tune"] > 0
    assert step_of(first)["tuned"]

    repeated = daemon.run(job)
    daemon.restart()
    for later in (repeated, daemon.run(job)):
        assert later["result"]["setup_ms"]["compile"] == 0
        assert later["result"]["setup_ms"]["tune"] == 0
        assert step_of(later) == step_of(first)


@pytest.mark.parametrize(
    ("method", "family", "launches"),
    [("direct", "conv_direct", 1), ("gemm", "conv_gemm", 2), ("winograd", "conv_winograd", 3)],
)
def test_each_method_has_its_own_kernels(daemon, method, family, launches):
    job = daemon.run({**CONV, "conv_method": method, "tune": "off"})
    assert job["result"]["verify"]["status"] == "passed"
    step = step_of(job)
    assert (step["method"], step["launches"]) == (method, launches)
    assert step["kernel"] == f"{family}_f32_nhwc"


def test_a_method_that_cannot_run_an_operator_is_an_error(daemon):
    problem = daemon.refused({**CONV, "dtype": "qasymm8", "conv_method": "winograd"})
    assert problem["pointer"] == "/conv_method"
    assert "float" in problem["detail"]


def test_in_a_network_such_a_layer_falls_back_and_says_so(daemon):
    graph = {
        "inputs": [{"name": "x", "shape": CONV["input"]}],
        "layers": [
            {"op": "conv2d", "params": CONV["params"]},
            {"op": "conv2d", "params": {"filters": 16, "kernel": 1}},
        ],
    }
    job = {"graph": graph, "device": "cl0", "conv_method": "winograd", "tune": "off"}
    result = daemon.run({**job, "measure": {"runs": 1}})["result"]
    first, second = result["layers"][1:3]
    assert (first["method"], second["method"]) == ("winograd", "gemm")
    assert "note" in second
    assert "conv_method_fallback" in [warning["code"] for warning in result["warnings"]]


def test_an_8_bit_job_has_one_checksum_everywhere(daemon):
    ways = [
        {"device": "cpu"},
        {"tune": "plain"},
        {"tune": "off", "conv_method": "gemm"},
        {"tune": "off", "conv_method": "direct"},
        {"tune": "off", "conv_method": "direct", "layout": "nchw", "input": [1, 16, 12, 12]},
    ]
    results = [daemon.run({**CONV, "dtype": "qasymm8", **way})["result"] for way in ways]
    assert len({result["layers"][1]["kernel"] for result in results}) == len(ways)
    assert len({result["outputs"][0]["canonical_sha256"] for result in results}) == 1


def test_an_im2col_matrix_of_three_columns(daemon):
    """Three values look like an RGB pixel, which the direct kernel pads to four."""
    x = np.arange(10.0).reshape(2, 5)
    filters = np.arange(60.0).reshape(20, 3)
    job = {
        **CONV,
        "input": [1, 2, 5, 1],
        "params": {"filters": 20, "kernel": [1, 3], "bias": False},
        "tensors": {
            "input": {"values": x.ravel().tolist()},
            "weights": {"values": filters.ravel().tolist()},
        },
    }
    done = daemon.run({**job, "conv_method": "gemm", "tune": "off", "keep": True})
    expected = np.lib.stride_tricks.sliding_window_view(x, 3, axis=1) @ filters.T
    np.testing.assert_array_equal(daemon.tensor(done, "output")[0], expected)
