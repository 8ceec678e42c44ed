"""Which type an uploaded model runs in, and which others it can take."""

import numpy as np
import pytest
from models.case import assert_outputs, job_for, outputs_of
from models.onnx_model import OnnxModel, run_onnxruntime
from onnx import TensorProto

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16


def codes(net, *shape):
    return net.constant(net.random.integers(-100, 100, shape), np.int8)


def halves(net, *shape):
    return net.constant(net.random.uniform(-1, 1, shape), np.float16)


def ids(net):
    return net.input(1, 3, dtype=np.int64)


def qdq(net):
    scale, zero = net.constant(0.04), net.constant(3, np.int8)
    x = net("DequantizeLinear", net("QuantizeLinear", net.input(2, 8), scale, zero), scale, zero)
    return net("MatMul", x, net("DequantizeLinear", codes(net, 8, 4), scale))


def qoperator(net):
    same = net.constant(0.5), net.constant(0, np.int8)
    x = net("QuantizeLinear", net.input(2, 8), *same)
    product = net("QLinearMatMul", x, *same, codes(net, 8, 4), net.constant(2**-8), same[1], *same)
    return net("DequantizeLinear", product, *same)


def dynamic(net, x=None):
    x, scale, zero = net.several(3, "DynamicQuantizeLinear", x or net.input(2, 8))
    return net("Mul", net("Cast", net("MatMulInteger", x, codes(net, 8, 4), zero), to=FLOAT), scale)


def dynamic_on_ids(net):
    rows = net("Gather", codes(net, 9, 8), ids(net))
    return dynamic(net, net("DequantizeLinear", rows, net.constant(0.1)))


def blocked(net):
    scales = net.weights(2, 4, low=0.1)
    weights = net("DequantizeLinear", codes(net, 32, 4), scales, axis=0, block_size=16)
    return net("MatMul", net.input(2, 32), weights)


def half_in_casts(net):
    x = net("LayerNormalization", net.input(2, 8), net.weights(8))
    return net("Cast", net("MatMul", net("Cast", x, to=HALF), halves(net, 8, 4)), to=FLOAT)


def weightless_half_in_casts(net):
    return net("Cast", net("Relu", net("Cast", net.input(2, 8), to=HALF)), to=FLOAT)


def half_embedding(net):
    return net("Gather", halves(net, 9, 8), ids(net))


def integers_only(net):
    return net("Add", ids(net), net.integers([1, 2, 3]))


@pytest.mark.parametrize(
    ("make", "own", "refusals"),
    [
        (qdq, "f32", {"qasymm8": "quantized already"}),
        (qoperator, "f32", {"int8": "quantized already"}),
        (dynamic, "f32", {"f16": "dynamically quantized", "qasymm8": "dynamically quantized"}),
        (dynamic_on_ids, "f32", {"f16": "dynamically quantized"}),
        (blocked, "f32", {"qasymm8": "in blocks"}),
        (half_in_casts, "f16", {"f32": "only an f32 model", "qasymm8": "only an f32 model"}),
        (weightless_half_in_casts, "f16", {}),
        (half_embedding, "f16", {"f32": "only an f32 model"}),
        (integers_only, "f32", {"i64": "for operators and graphs"}),
    ],
)
def test_a_model_has_a_type_and_says_why_it_cannot_take_another(daemon, make, own, refusals):
    net = OnnxModel(21)
    case = net.case(make(net))
    request = job_for(daemon, case)
    job = daemon.run(request)
    assert job["request"]["dtype"] == own
    tolerance = 2**-9 if own == "f16" else 1e-5
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case), tolerance)
    assert daemon.run(job["request"])["workload"] == job["workload"]
    for dtype, words in refusals.items():
        refusal = daemon.refused({**request, "dtype": dtype})
        assert (refusal["pointer"], words in refusal["detail"]) == ("/dtype", True), refusal


@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_a_mask_of_the_lowest_float_runs_in_f16(daemon, device):
    net = OnnxModel(21)
    lowest = np.finfo(np.float32).min
    kept = net.constant(np.tri(4))
    padding = net("Mul", net("Sub", net.constant(1.0), net.input(4, 4)), net.constant(lowest))
    scores = net(
        "Add",
        net.input(4, 4),
        net("Where", net("Cast", kept, to=TensorProto.BOOL), padding, net.constant(lowest)),
    )
    case = net.case(net("Softmax", scores))
    next(iter(case.inputs.values()))[:] = [1, 1, 0, 1]
    job = daemon.run(job_for(daemon, case, dtype="f16", device=device, tune="off"))
    (expected,) = run_onnxruntime(case).values()
    np.testing.assert_allclose(daemon.tensor(job), expected, rtol=2**-8, atol=0)


def test_the_layers_of_a_qdq_model_are_timed_in_8_bits(daemon):
    net = OnnxModel(21)
    scale, zero = net.constant(0.1), net.constant(0, np.int8)
    y = net("DequantizeLinear", net("QuantizeLinear", qdq(net), scale, zero), scale, zero)
    daemon.upload("qdq.onnx", net.case(y).model)
    suite = {"layers_of": {"model": "qdq.onnx"}, "dry_run": True}
    jobs = daemon.post("/v1/suites", suite).expect(200)["jobs"]
    assert [(job["op"], job["dtype"]) for job in jobs if job["op"] != "reshape"] == [
        ("quantize", "f32"),
        ("fully_connected", "qasymm8_signed"),
        ("dequantize", "qasymm8_signed"),
    ]
