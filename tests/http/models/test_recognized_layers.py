"""Layers that an exporter took apart run as one again, and still agree with ONNX Runtime."""

import numpy as np
import pytest
from models.case import assert_outputs, job_for, operators_of, outputs_of
from models.onnx_model import OnnxModel, run_onnxruntime

MOVES = {"reshape", "permute", "slice"}
LOWEST = np.finfo(np.float32).min


def computing_operators(daemon, case, **fields):
    job = daemon.run(job_for(daemon, case, **fields))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    return [op for op in operators_of(job) if op not in MOVES]


def mean(net, x, axis=-1):
    return net("ReduceMean", x, axes=[axis])


def layer_norm_by_division(net, x, axis=-1, epsilon=1e-5):
    centred = net("Sub", x, mean(net, x, axis))
    variance = mean(net, net("Pow", centred, net.constant(2)), axis)
    y = net("Div", centred, net("Sqrt", net("Add", variance, net.constant(epsilon))))
    return net("Add", net("Mul", y, net.weights(12)), net.weights(12))


def layer_norm_as_keras_has_it(net, x):
    middle = mean(net, x)
    centred = net("Sub", x, middle)
    variance = net("Add", mean(net, net("Mul", centred, centred)), net.constant(1e-3))
    gain = net("Mul", net("Reciprocal", net("Sqrt", variance)), net.weights(12))
    return net("Add", net("Mul", x, gain), net("Sub", net.weights(12), net("Mul", middle, gain)))


def layer_norm_with_a_floor(net, x, lowered_by=0):
    middle = mean(net, x)
    variance = net("Sub", mean(net, net("Mul", x, x)), net("Mul", middle, middle))
    variance = net("Max", net.constant(0), net("Sub", variance, net.constant(lowered_by)))
    return net("Div", net("Sub", x, middle), net("Sqrt", net("Add", variance, net.constant(1e-3))))


def rms_norm(net, x):
    power = net("Add", mean(net, net("Pow", x, net.constant(2))), net.constant(1e-6))
    gain = net("Div", net.constant(1), net("Sqrt", power))
    return net("Mul", net.weights(12), net("Mul", x, gain))


def gelu(net, x, root=2**0.5):
    gate = net("Add", net("Erf", net("Div", x, net.constant(root))), net.constant(1))
    return net("Mul", net("Mul", x, gate), net.constant(0.5))


def gelu_by_tanh(net, x):
    cubic = net("Add", x, net("Mul", net("Pow", x, net.constant(3)), net.constant(0.044715)))
    gate = net("Tanh", net("Mul", cubic, net.constant((2 / np.pi) ** 0.5)))
    return net("Mul", net("Mul", x, net.constant(0.5)), net("Add", gate, net.constant(1)))


@pytest.mark.parametrize(
    ("formula", "op"),
    [
        (layer_norm_by_division, "layer_norm"),
        (lambda net, x: layer_norm_by_division(net, x, epsilon=0.5), "layer_norm"),
        (layer_norm_as_keras_has_it, "layer_norm"),
        (layer_norm_with_a_floor, "layer_norm"),
        (rms_norm, "rms_norm"),
        (gelu, "gelu"),
        (gelu_by_tanh, "gelu_tanh"),
    ],
)
def test_a_formula_becomes_one_layer(daemon, formula, op):
    net = OnnxModel()
    assert computing_operators(daemon, net.case(formula(net, net.input(2, 5, 12)))) == [op]


@pytest.mark.parametrize(
    ("formula", "op"),
    [
        (lambda net, x: gelu(net, x, root=1.41), "erf"),
        (lambda net, x: layer_norm_with_a_floor(net, x, lowered_by=5), "maximum"),
        (lambda net, x: layer_norm_by_division(net, x, axis=0), "mean"),
    ],
)
def test_a_formula_that_only_looks_alike_stays(daemon, formula, op):
    net = OnnxModel()
    assert op in computing_operators(daemon, net.case(formula(net, net.input(12, 12, 12))))


def heads(net, x, order=(0, 2, 1, 3)):
    projected = net("Add", net("MatMul", x, net.weights(16, 16)), net.weights(16))
    return net("Transpose", net("Reshape", projected, net.integers([2, 6, 2, 8])), perm=order)


def self_attention(net, treat):
    x = net.input(2, 6, 16)
    queries, keys, values = heads(net, x), heads(net, x, (0, 2, 3, 1)), heads(net, x)
    shares = net("Softmax", treat(net, net("MatMul", queries, keys)), axis=-1)
    mixed = net("Transpose", net("MatMul", shares, values), perm=[0, 2, 1, 3])
    y = net("MatMul", net("Reshape", mixed, net.integers([2, 6, 16])), net.weights(16, 16))
    return y, shares


def scaled(net, scores):
    return net("Div", scores, net.constant(40))


SCORE_TREATMENTS = {
    "scaled": scaled,
    "padding": lambda net, s: net(
        "Add", scaled(net, s), net.given([[[[0] * 4 + [LOWEST] * 2]], [[[0] * 6]]], np.float32)
    ),
    "causal": lambda net, s: net(
        "Where", net.constant(np.tri(6), bool), scaled(net, s), net.constant(LOWEST)
    ),
    "biased before scaling": lambda net, s: scaled(net, net("Add", s, net.weights(2, 6, 6))),
}


@pytest.mark.parametrize("name", SCORE_TREATMENTS)
def test_attention_and_its_projections_become_two_layers(daemon, name):
    net = OnnxModel()
    y, _ = self_attention(net, SCORE_TREATMENTS[name])
    operators = computing_operators(daemon, net.case(y))
    assert operators == ["fully_connected", "attention", "fully_connected"]


def test_the_heads_of_attention_cost_no_launch(daemon):
    net = OnnxModel()
    case = net.case(self_attention(net, scaled)[0])
    job = daemon.run(job_for(daemon, case, device="cl0", tune="off"))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    assert sum(layer.get("launches", 0) for layer in job["result"]["layers"]) == 3


def test_attention_whose_shares_are_an_output_stays_apart(daemon):
    net = OnnxModel()
    assert "softmax" in computing_operators(daemon, net.case(*self_attention(net, scaled)))
