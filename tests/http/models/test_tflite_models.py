"""TFLite files that the tests make, against LiteRT's reference kernels."""

import numpy as np
import pytest
from models.case import Case, assert_outputs, job_for, operators_of, outputs_of
from models.tflite import TANH, TfliteModel, run_litert, strides
from models.tflite_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_litert(daemon, name):
    case = CASES[name]()
    job = daemon.run(job_for(daemon, case))
    # The reference kernel of LRN leaves the last channel out of each window; the default does not.
    assert_outputs(outputs_of(daemon, job), run_litert(case, optimized=name.startswith("lrn")))


def classifier(batch):
    net = TfliteModel("int8")
    x = net.conv(net.input(batch, 4, 4, 3), 5, 3, 3, 3)
    x = net.move("SLICE", [x, net.integers([0, 1, 1, 0]), net.integers([batch, 2, 2, 5])])
    x = net.move("RESHAPE", [x, net.integers([batch, -1])])
    y = net.compute("FULLY_CONNECTED", [x, *net.weights(x, 6, 20)], "FullyConnected")
    net.graph.tensors[y].shape = [batch, 6]
    return net, y


def test_batch_replaces_the_one_that_is_built_into_the_model(daemon):
    net, y = classifier(1)
    single = net.case(y)
    images = net.draw([3, 4, 4, 3], np.int8, 0)
    job = daemon.run(job_for(daemon, Case(single.model, {"t0": images}), batch=3))
    expected = [run_litert(Case(single.model, {"t0": image[None]}))[f"t{y}"] for image in images]
    np.testing.assert_array_equal(daemon.tensor(job), np.concatenate(expected))


def test_batch_is_refused_where_the_output_would_not_follow_it(daemon):
    net = TfliteModel()
    y = net.move("RESHAPE", [net.input(1, 6), net.integers([-1, 1])])
    y = net.move("TRANSPOSE", [y, net.integers([1, 0])])
    net.graph.tensors[y].shape = [1, 6]
    daemon.upload("fixed.tflite", net.case(y).model)
    problem = daemon.refused({"model": "fixed.tflite", "batch": 2})
    assert problem["pointer"] == "/batch"
    assert "built for a batch of 1" in problem["detail"]


def test_input_resizes_only_the_axes_that_the_model_leaves_open(daemon):
    net = TfliteModel()
    x = net.input(1, 1, 4, 3)
    net.graph.tensors[x].shapeSignature = [1, -1, 4, 3]
    case = Case(net.case(net.conv(x, 2, 3, 3, 3)).model, {"t0": net.draw([1, 7, 4, 3], "f4", 1)})
    request = job_for(daemon, case, input=[1, 7, 4, 3])
    assert_outputs(outputs_of(daemon, daemon.run(request)), run_litert(case))
    problem = daemon.refused({**request, "input": [1, 7, 5, 3]})
    assert problem["pointer"] == "/input"
    assert "fixes axis 2 at 4" in problem["detail"]


def test_weights_and_biases_count_as_parameters(daemon):
    net, y = classifier(1)
    work = daemon.run(job_for(daemon, net.case(y)))["result"]["work"]
    assert work["params"] == 5 * 27 + 5 + 6 * 20 + 6
    assert work["macs"] == 16 * 5 * 27 + 6 * 20


def test_transposes_that_cancel_leave_no_layer(daemon):
    net = TfliteModel()
    x = net.move("TRANSPOSE", [net.input(1, 4, 5, 3), net.integers([0, 3, 1, 2])])
    x = net.move("TRANSPOSE", [net.compute("TANH", [x]), net.integers([0, 2, 3, 1])])
    assert operators_of(daemon.run(job_for(daemon, net.case(x)))) == ["tanh"]


def refusal(daemon, case):
    daemon.upload("refused.tflite", case.model)
    problem = daemon.refused({"model": "refused.tflite"})
    assert problem["pointer"] == "/model"
    return problem["detail"]


def test_one_error_lists_every_unsupported_operator_with_its_layer(daemon):
    net = TfliteModel()
    x = net.input(1, 4, 4, 2)
    first = net.compute("GELU", [x])
    second = net.compute("GELU", [net.compute("RELU", [first])])
    custom = net.compute("TFLite_Detection_PostProcess", [second])
    fused = net.conv(x, 2, 1, 1, 2, fused_activation_function=TANH)
    codes = net.constant(net.draw([2, 1, 1, 2], np.int8, 1), (0.1, 0))
    hybrid = net.compute("CONV_2D", [x, codes, net.operand(2)], "Conv2D", **strides(1, 1))
    wide = net.compute("QUANTIZE", [x], dtype=np.int16)
    detail = refusal(daemon, net.case(custom, fused, hybrid, wide))
    assert f'GELU in layers "t{first}", "t{second}"' in detail
    assert f'CUSTOM TFLite_Detection_PostProcess in layer "t{custom}"' in detail
    assert f'CONV_2D (the fused activation is TANH) in layer "t{fused}"' in detail
    assert f'8-bit weights on a float input) in layer "t{hybrid}"' in detail
    assert f'QUANTIZE (a tensor is of type int16) in layer "t{wide}"' in detail
    assert "RELU" not in detail


def test_every_operator_is_named_however_many_layers_are_refused(daemon):
    net = TfliteModel()
    x = net.input(4)
    for op in ["ABS"] * 900 + ["SIN"]:
        x = net.compute(op, [x])
    detail = refusal(daemon, net.case(x))
    assert 'ABS in layers "t1", "t2"' in detail
    assert ' more; SIN in layer "t901"' in detail


DAMAGE = {
    "no tensor 99": lambda net: net.graph.operators[0].inputs.__setitem__(1, 99),
    "uses buffer 99": lambda net: setattr(net.graph.tensors[1], "buffer", 99),
    "its buffer has 135": lambda net: setattr(net.graph.tensors[1], "shape", [5, 3, 3, 4]),
    "dimension -3": lambda net: setattr(net.graph.tensors[0], "shape", [1, -3, 4, 3]),
    "more than 2146435072 elements": lambda net: setattr(
        net.graph.tensors[0], "shape", [1 << 16] * 4
    ),
    "read before it has a value": lambda net: net.graph.operators.reverse(),
    "scale nan": lambda net: setattr(net.graph.tensors[0].quantization, "scale", [np.nan]),
    "stride is 0": lambda net: setattr(net.graph.operators[0].builtinOptions, "strideW", 0),
    "is damaged": lambda net: setattr(net.graph.operators[0], "opcodeIndex", 99),
    "schema version 2": lambda net: setattr(net.model, "version", 2),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_model_is_refused_with_the_cause(daemon, cause):
    net, y = classifier(1)
    DAMAGE[cause](net)
    assert cause in refusal(daemon, net.case(y))


@pytest.mark.parametrize("name", ["convolutions-int8", "buffers_after_the_flatbuffer-int8"])
def test_a_truncated_model_is_refused(daemon, name):
    whole = CASES[name]().model
    for size in (3, 8, 100, len(whole) // 2, len(whole) - 8):
        assert "truncated" in refusal(daemon, Case(whole[:size], {}))
