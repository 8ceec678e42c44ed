"""Element-wise layers and views cost no launch, and a result still names them."""

import numpy as np
from models.case import assert_outputs, job_for, outputs_of
from models.onnx_cases import CASES
from models.onnx_model import OnnxModel, run_onnxruntime

HOW = {"device": "cl0", "tune": "off", "measure": {"runs": 1}, "keep": True}


def graph(shape, *layers):
    return {"graph": {"inputs": [{"name": "x", "shape": shape}], "layers": list(layers)}}


def launches(job):
    return {layer["name"]: layer["launches"] for layer in job["result"]["layers"][1:-1]}


def test_a_gate_and_a_concat_launch_nothing(daemon):
    request = graph(
        [1, 5, 5, 4],
        {"name": "c", "op": "conv2d", "params": {"filters": 8, "kernel": 1, "bias": False}},
        {"name": "s", "op": "logistic"},
        {"name": "m", "op": "mul", "inputs": ["c", "s"]},
        {"name": "d", "op": "tanh", "inputs": ["x"]},
        {"name": "output", "op": "concat", "inputs": ["m", "d"]},
    )
    job = daemon.run({**request, **HOW})
    assert launches(job) == {"c": 1, "s": 0, "m": 0, "d": 1, "output": 0}
    assert [layer.get("fused_into") for layer in job["result"]["layers"][2:4]] == ["c", "c"]
    x = daemon.tensor(job, "x").astype(np.float64)
    c = x @ daemon.tensor(job, "weights")[:, 0, 0].T
    expected = np.concatenate([c / (1 + np.exp(-c)), np.tanh(x)], axis=3)
    np.testing.assert_allclose(daemon.tensor(job), expected, atol=1e-6)


def test_a_computed_divisor_is_tuned_without_rejections(daemon):
    request = graph(
        [1, 256, 256, 32], {"name": "e", "op": "exp"}, {"op": "div", "inputs": ["x", "e"]}
    )
    result = daemon.run({**request, **HOW, "dtype": "f16", "tune": "quick", "keep": False})[
        "result"
    ]
    assert "variant_rejected" not in [warning["code"] for warning in result["warnings"]]
    assert [layer["tuned"] for layer in result["layers"] if layer.get("launches")] == [True]


def test_weights_that_a_job_computes_work_in_nchw(daemon):
    inputs = [{"name": "x", "shape": [1, 3, 4, 5]}, {"name": "w", "shape": [2, 3, 2, 2]}]
    layers = [
        {"name": "r", "op": "relu", "inputs": ["w"]},
        {"name": "output", "op": "conv2d", "inputs": ["x", "r"], "params": {"bias": False}},
    ]
    job = daemon.run({"graph": {"inputs": inputs, "layers": layers}, "layout": "nchw", **HOW})
    x, w = daemon.tensor(job, "x"), np.maximum(daemon.tensor(job, "w"), 0)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), axis=(2, 3))
    np.testing.assert_allclose(
        daemon.tensor(job), np.einsum("nchwyx,fcyx->nfhw", windows, w), atol=1e-5
    )


def test_a_deliberate_infinity_is_right(daemon):
    net = OnnxModel()
    masked = net("Add", net.input(2, 4), net.constant([0, -np.inf, 0, -np.inf]))
    case = net.case(net("Softmax", masked), masked)
    job = daemon.run(job_for(daemon, case, **HOW))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))


def test_gelu_fuses_into_a_convolution(daemon):
    case = CASES["gelu-20"]()
    job = daemon.run(job_for(daemon, case, **HOW))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    layers = {layer["op"]: layer for layer in job["result"]["layers"]}
    assert (layers["gelu"]["launches"], layers["gelu"]["fused_into"]) == (
        0,
        layers["conv2d"]["name"],
    )
