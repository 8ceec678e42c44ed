"""TFLite files that the tests make, against LiteRT's reference kernels."""

import numpy as np
import pytest
from models.case import Case, assert_outputs, job_for, operators_of, outputs_of
from models.tflite import TANH, TfliteModel, expected_outputs, run_litert, strides
from models.tflite_cases import CASES
from models.tflite_cases.weights import codes, sparse_matrix
from models.tflite_random import random_case


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_litert(daemon, name):
    case = CASES[name]()
    job = daemon.run(job_for(daemon, case))
    assert_outputs(outputs_of(daemon, job), expected_outputs(case))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("seed", range(20))
def test_a_random_graph_matches_litert(daemon, dtype, seed):
    case = random_case(dtype, seed)
    assert_outputs(outputs_of(daemon, daemon.run(job_for(daemon, case))), run_litert(case))


def test_layers_may_come_in_any_order_and_dead_ones_are_dropped(daemon):
    net, y = classifier(1)
    expected = run_litert(net.case(y))
    net.compute("UNIQUE", [net.compute("TANH", [y])])
    net.graph.operators.reverse()
    job = daemon.run(job_for(daemon, net.case(y)))
    assert_outputs(outputs_of(daemon, job), expected)
    assert "tanh" not in operators_of(job)


@pytest.mark.parametrize("name", ["dynamic_range_convolutions", "dynamic_range_products"])
def test_dynamic_range_layers_multiply_codes(daemon, name):
    job = daemon.run(job_for(daemon, CASES[f"{name}-float32"]()))
    products = [layer for layer in job["result"]["layers"] if layer.get("macs")]
    assert len(products) == len(job["result"]["outputs"])
    assert all(layer["dtype"] == "i32" or layer["op"] == "block_matmul" for layer in products)


def test_an_index_out_of_range_stays_inside_its_tensor(daemon):
    net = TfliteModel()
    x, ids = net.input(5, 3), net.given(np.array([5, -6, 2**31 - 1, -(2**31)], np.int32))
    coordinates = net.move("RESHAPE", [ids, net.integers([4, 1])])
    case = net.case(
        net.move("GATHER", [x, ids], "Gather"),
        net.move("GATHER_ND", [x, coordinates]),
        net.compute("EMBEDDING_LOOKUP", [ids, x]),
    )
    for rows in outputs_of(daemon, daemon.run(job_for(daemon, case))).values():
        assert np.isin(rows, [0, *case.inputs["t0"].ravel()]).all()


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


def test_inputs_gives_each_open_input_its_shape(daemon):
    net = TfliteModel()
    new, past = net.input(1, 4), net.input(1, 4)
    for x in (new, past):
        net.graph.tensors[x].shapeSignature = [-1, 4]
    both = net.move("CONCATENATION", [past, new], "Concatenation")
    model = net.case(net.compute("BATCH_MATMUL", [new, both], "BatchMatMul", adj_y=True)).model
    case = Case(model, {"t0": net.draw([3, 4], "f4", 1), "t1": net.draw([5, 4], "f4", 1)})
    request = job_for(daemon, case, inputs={"t0": [3, 4], "t1": [5, 4]})
    assert_outputs(outputs_of(daemon, daemon.run(request)), run_litert(case))
    for inputs, cause in [({"t1": [5, 3]}, "fixes axis 1 at 4"), ({"x": [1]}, "it has t0, t1")]:
        problem = daemon.refused({**request, "inputs": inputs})
        assert (problem["pointer"], cause in problem["detail"]) == ("/inputs", True), problem


def test_weights_and_biases_count_as_parameters(daemon):
    net, y = classifier(1)
    work = daemon.run(job_for(daemon, net.case(y)))["result"]["work"]
    assert work["params"] == 5 * 27 + 5 + 6 * 20 + 6
    assert work["macs"] == 16 * 5 * 27 + 6 * 20


def test_a_maximum_over_channels_keeps_its_checksum_in_8_bits(daemon):
    net = TfliteModel()
    y = net.move("REDUCE_MAX", [net.input(4, 3, 3, 2), net.integers([3])], "Reducer")
    job = daemon.run(job_for(daemon, net.case(y), dtype="qasymm8", tensors={}))
    # From the last release, which ran it as pooling.
    assert job["result"]["outputs"][0]["sha256"].startswith("d8554d45c4165490")


@pytest.mark.parametrize(
    "name", ["weights_in_blocks-float32", "products_that_keep_their_sums-int8"]
)
def test_outputs_match_on_opencl(daemon, name):
    case = CASES[name]()
    job = daemon.run(job_for(daemon, case, device="cl0", tune="off"))
    assert_outputs(outputs_of(daemon, job), expected_outputs(case))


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
    first = net.compute("RFFT2D", [x])
    second = net.compute("RFFT2D", [net.compute("RELU", [first])])
    custom = net.compute("TFLite_Detection_PostProcess", [second])
    fused = net.conv(x, 2, 1, 1, 2, fused_activation_function=TANH)
    wide = net.compute("QUANTIZE", [x], dtype=np.int16)
    invalid = net.move("RESHAPE", [x, net.integers([5])])
    detail = refusal(daemon, net.case(invalid, custom, fused, wide))
    assert f'RFFT2D in 2 layers: "t{first}", "t{second}"' in detail
    assert f'CUSTOM TFLite_Detection_PostProcess in 1 layer: "t{custom}"' in detail
    assert f'CONV_2D (the fused activation is TANH) in 1 layer: "t{fused}"' in detail
    assert f'QUANTIZE (a tensor is of type int16) in 1 layer: "t{wide}"' in detail
    assert f'layer "t{invalid}" (RESHAPE)' in detail
    assert "RELU" not in detail


def test_every_operator_is_named_however_many_layers_are_refused(daemon):
    net = TfliteModel()
    x = net.input(4)
    for op in ["UNIQUE"] * 900 + ["SVDF"]:
        x = net.compute(op, [x])
    detail = refusal(daemon, net.case(x))
    assert 'UNIQUE in 900 layers: "t1", "t2"' in detail
    assert ' more; SVDF in 1 layer: "t901"' in detail


DAMAGE = {
    "no tensor 99": lambda net: net.graph.operators[0].inputs.__setitem__(1, 99),
    "uses buffer 99": lambda net: setattr(net.graph.tensors[1], "buffer", 99),
    "its buffer has 135": lambda net: setattr(net.graph.tensors[1], "shape", [5, 3, 3, 4]),
    "dimension -3": lambda net: setattr(net.graph.tensors[0], "shape", [1, -3, 4, 3]),
    "more than 2146435072 elements": lambda net: setattr(
        net.graph.tensors[0], "shape", [1 << 16] * 4
    ),
    "read before it has a value": lambda net: net.graph.operators[0].inputs.__setitem__(0, 6),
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


def test_dynamic_range_weights_that_do_not_fit_are_refused(daemon):
    net = TfliteModel()
    inputs = [net.input(1, 4, 4, 3), codes(net, 2, 1, 1, 2), net.operand(2)]
    y = net.compute("CONV_2D", inputs, "Conv2D", **strides(1, 1))
    assert f'layer "t{y}" (CONV_2D)' in refusal(daemon, net.case(y))


@pytest.mark.parametrize(
    ("cause", "damage"),
    [
        ("does not fit [6,8]", lambda layout: setattr(layout, "traversalOrder", [1, 1])),
        ("does not fit [6,8]", lambda layout: setattr(layout.dimMetadata[0], "denseSize", 7)),
        ("index outside", lambda layout: layout.dimMetadata[1].arrayIndices.values.insert(0, 8)),
        ("index outside", lambda layout: layout.dimMetadata[1].arraySegments.values.pop()),
    ],
)
def test_a_damaged_sparse_tensor_is_refused(daemon, cause, damage):
    net = TfliteModel()
    matrix = sparse_matrix(net, 1, "Int32")
    damage(net.graph.tensors[matrix].sparsity)
    y = net.compute("ADD", [net.input(6, 8), net.move("DENSIFY", [matrix])], "Add")
    assert cause in refusal(daemon, net.case(y))


@pytest.mark.parametrize("name", ["convolutions-int8", "buffers_after_the_flatbuffer-int8"])
def test_a_truncated_model_is_refused(daemon, name):
    whole = CASES[name]().model
    for size in (3, 8, 100, len(whole) // 2, len(whole) - 8):
        assert "truncated" in refusal(daemon, Case(whole[:size], {}))
