"""ONNX files that the tests make, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from models.case import Case, assert_outputs, job_for, operators_of, outputs_of
from models.onnx_cases import CASES
from models.onnx_model import OnnxModel, run_onnxruntime


def run_checked(daemon, case, **fields):
    job = daemon.run(job_for(daemon, case, **fields))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    return job


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_onnxruntime(daemon, name):
    run_checked(daemon, CASES[name]())


def test_normalization_biases_and_inner_layout_changes_leave_no_layer(daemon):
    job = run_checked(daemon, CASES["residual_classifier-15"]())
    assert operators_of(job) == [
        "permute",
        "conv2d",
        "relu",
        "depthwise_conv2d",
        "add",
        "max_pool2d",
        "fully_connected",
        "softmax",
    ]


def test_a_channels_last_model_needs_no_permute(daemon):
    net = OnnxModel()
    x = net("Transpose", net.input(1, 5, 6, 3), perm=[0, 3, 1, 2])
    x = net("Concat", net("Sigmoid", net.conv(x, 4, 3, 1, 1)), x, axis=1)
    job = run_checked(daemon, net.case(net("Transpose", x, perm=[0, 2, 3, 1])))
    assert operators_of(job) == ["conv2d", "logistic", "concat"]


def shuffled_at_random(seed):
    net = OnnxModel()
    random = np.random.default_rng(seed)
    x, shape = net.conv(net.input(2, 3, 6, 5), 4, 3, 1, 1), [2, 4, 6, 5]
    outputs = []
    for _ in range(24):
        step, axis = random.integers(5), int(random.integers(len(shape)))
        if step < 2:
            order = random.permutation(len(shape)).tolist()
            x, shape = net("Transpose", x, perm=order), [shape[i] for i in order]
        elif step < 4:
            shape = [1] * random.integers(1, 7)
            for factor in (2, 2, 2, 2, 3, 5):
                shape[random.integers(len(shape))] *= factor
            x = net("Reshape", x, net.integers(shape))
        else:
            x = net("Add", x, net.weights(shape[axis], *[1] * (len(shape) - 1 - axis)))
        outputs.append(net("Concat", x, x, axis=axis % len(shape)))
        outputs.append(net("MatMul", net("Flatten", x, axis=1), net.weights(240 // shape[0], 2)))
    return net.case(*outputs)


@pytest.mark.parametrize("seed", range(4))
def test_any_chain_of_transposes_and_reshapes_keeps_its_meaning(daemon, seed):
    run_checked(daemon, shuffled_at_random(seed))


def test_batch_sets_a_symbolic_dimension(daemon):
    images = np.random.default_rng(1).uniform(-1, 1, (3, 3, 4, 6)).astype(np.float32)
    run_checked(daemon, Case(CASES["shape_arithmetic-15"]().model, {"x0": images}), batch=3)


def test_input_sets_the_symbols_of_every_input(daemon):
    net = OnnxModel()
    x, y = (net.input(2, channels, 5, 7, stated=["n", channels, "h", "w"]) for channels in (3, 1))
    case = net.case(net("Mul", net.conv(x, 2, 3, 1, 1), y))
    run_checked(daemon, case, input=[2, 3, 5, 7])
    for fields, cause in [({}, "axis 2 open"), ({"input": [2, 4, 5, 7]}, "fixes axis 1 at 3")]:
        problem = daemon.refused(job_for(daemon, case, **fields))
        assert problem["pointer"] == "/input"
        assert cause in problem["detail"]


def test_a_float16_model_runs_in_f16(daemon):
    net = OnnxModel()
    weights = net.constant(net.random.uniform(-1, 1, (4, 3, 3, 3)), np.float16)
    case = net.case(net("Conv", net.input(1, 3, 5, 5, dtype=np.float16), weights))
    job = daemon.run(job_for(daemon, case))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case), tolerance=2**-10)


def refusal(daemon, model):
    daemon.upload("refused.onnx", model)
    problem = daemon.refused({"model": "refused.onnx"})
    assert problem["pointer"] == "/model"
    return problem["detail"]


def test_one_error_lists_every_unsupported_operator_with_its_layer(daemon):
    net = OnnxModel()
    x = net.input(1, 2, 4, 4)
    outputs = [
        net("Sqrt", net("Relu", net("Erf", net("Erf", x)))),
        net("Resize", x, "", net.constant([1, 1, 2, 2]), mode="cubic"),
        net("Tanh", x, steepness=2),
        net("Softmax", x, axis=1.5),
        net("Reshape", x, net.input(2, dtype=np.int64)),
        net("Relu", x, domain="example.ops"),
        *net.several(2, "MaxPool", x, kernel_shape=[2, 2]),
        net("Sigmoid", net.input(3, dtype=np.float64)),
    ]
    detail = refusal(daemon, net.case(*outputs).model)
    assert detail.split("unsupported operators: ")[1].split("; ") == [
        'Erf in layers "erf0", "erf1"',
        'Sqrt (its operands must be constant) in layer "sqrt3"',
        'Resize (mode is cubic) in layer "resize4"',
        'Tanh (attribute steepness is unknown, repeated or of the wrong type) in layer "tanh5"',
        'Softmax (attribute axis is unknown, repeated or of the wrong type) in layer "softmax6"',
        'Reshape (its shape must be constant) in layer "reshape7"',
        'example.ops.Relu in layer "relu8"',
        'MaxPool (only its first output can be used) in layer "maxpool9"',
        'Sigmoid (a tensor is of type double) in layer "sigmoid10"',
    ]


DAMAGE = {
    "opset 22": lambda model: setattr(model.opset_import[0], "version", 22),
    "external data": lambda model: setattr(model.graph.initializer[0], "data_location", 1),
    "needs 480 bytes, but has 3": lambda model: setattr(
        model.graph.initializer[0], "raw_data", b"abc"
    ),
    '"c0" is read before it has a value': lambda model: model.graph.initializer.pop(0),
    "is written twice": lambda model: model.graph.node.append(model.graph.node[0]),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_model_that_cannot_be_read_is_refused_with_the_cause(daemon, cause):
    model = onnx.load_from_string(CASES["convolutions-21"]().model)
    DAMAGE[cause](model)
    assert cause in refusal(daemon, model.SerializeToString())


def test_a_truncated_model_is_refused(daemon):
    whole = CASES["convolutions-21"]().model
    for size in (1, 2, 100, len(whole) - 6, len(whole) - 1):
        assert "truncated" in refusal(daemon, whole[:size])


def field(number, contents):
    """A length-prefixed protobuf field, with a length of four bytes."""
    length = [len(contents) >> shift & 0x7F | (shift < 21) << 7 for shift in (0, 7, 14, 21)]
    return bytes([number << 3 | 2, *length]) + contents


def test_deep_nesting_is_refused(daemon):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # a node with an attribute that is a graph
    assert "nests more than 64 deep" in refusal(daemon, field(7, graph))


def test_the_request_of_a_model_with_a_scalar_input_can_be_posted_again(daemon):
    net = OnnxModel()
    case = net.case(net("Mul", net.input(), net.input(3, 2)))
    job = run_checked(daemon, case, input=[1])
    assert daemon.run(job["request"])["result"]["outputs"] == job["result"]["outputs"]
