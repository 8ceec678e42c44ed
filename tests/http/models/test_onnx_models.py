"""ONNX files that the tests make, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from models.case import Case, assert_outputs, job_for, operators_of, outputs_of
from models.onnx_cases import CASES, TOLERANCES
from models.onnx_model import OnnxModel, run_onnxruntime


def run_checked(daemon, case, **fields):
    job = daemon.run(job_for(daemon, case, **fields))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    return job


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_onnxruntime(in_process, name):
    case = CASES[name]()
    outcome = in_process(case)
    assert not outcome.refusal
    assert_outputs(outcome.outputs, run_onnxruntime(case), TOLERANCES[name])


def test_packed_weights_stay_packed(in_process):
    operators = in_process(CASES["packed_weights-21"]()).operators
    assert operators.count("block_matmul") == 8
    assert not {"fully_connected", "matmul"} & set(operators)


@pytest.mark.parametrize(
    ("name", "count"), [("attention-23", 3), ("fused_attention-17", 6), ("grouped_attention-17", 2)]
)
def test_attention_runs_as_one_layer_unless_it_is_capped(in_process, name, count):
    assert in_process(CASES[name]()).operators.count("attention") == count


def test_a_dead_node_is_not_even_checked(in_process):
    net = OnnxModel()
    x = net.input(2, 3)
    net("example.ops.Unknown", net("Det", x), "undefined")
    outcome = in_process(net.case(y := net("Neg", x)))
    assert len(outcome.operators) == 1
    assert_outputs(outcome.outputs, {y: -net.inputs[x]})


@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_an_index_out_of_range_takes_the_nearer_end(daemon, device):
    net = OnnxModel(18)
    x, wild = net.input(4), net.given([4, -5, 2**32 + 1, 2**63 - 1, -(2**63), -2])
    column = net("Unsqueeze", wild, net.integers([1]))
    picks = [net("Gather", x, wild), net("GatherElements", x, wild), net("GatherND", x, column)]
    case = net.case(*picks)
    job = daemon.run(job_for(daemon, case, device=device, tune="off"))
    expected = case.inputs[x][[3, 0, 3, 3, 0, 2]]
    assert_outputs(outputs_of(daemon, job), dict.fromkeys(picks, expected))


def test_an_update_out_of_range_stays_inside_its_tensor(in_process):
    net = OnnxModel(18)
    x, wild, updates = net.input(4), net.given([4, -5, 2**32 + 1, -2]), net.input(4)
    column = net("Unsqueeze", wild, net.integers([1]))
    dropped, moved = net("ScatterElements", x, wild, updates), net("ScatterND", x, column, updates)
    both = np.concatenate([net.inputs[x], net.inputs[updates]])
    expected = {dropped: both[[0, 1, 7, 3]], moved: both[[5, 1, 7, 6]]}
    assert_outputs(in_process(net.case(dropped, moved)).outputs, expected)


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


def test_a_shape_that_hides_a_fixed_batch_is_blamed_on_the_batch(daemon):
    net = OnnxModel()
    rows = net("Reshape", net.input(1, 9, 2, 4), net.integers([9, 8]))
    case = net.case(net("Add", rows, net.weights(9, 8)))
    daemon.upload("fixed.onnx", case.model)
    problem = daemon.refused({"model": "fixed.onnx", "batch": 2})
    assert problem["pointer"] == "/batch"
    assert "built for a batch of 1" in problem["detail"]


def test_input_sets_the_symbols_of_every_input(daemon):
    net = OnnxModel()
    x, y = (net.input(2, channels, 5, 7, stated=["n", channels, "h", "w"]) for channels in (3, 1))
    case = net.case(net("Mul", net.conv(x, 2, 3, 1, 1), y))
    run_checked(daemon, case, input=[2, 3, 5, 7])
    for fields, pointer, cause in [
        ({}, "/input", '"x0" ["n",3,"h","w"]'),
        ({"input": [2, 4, 5, 7]}, "/input", "fixes axis 1 at 3"),
    ]:
        problem = daemon.refused(job_for(daemon, case, **fields))
        assert problem["pointer"] == pointer
        assert cause in problem["detail"]


def test_a_float16_model_runs_in_f16(daemon):
    net = OnnxModel()
    weights = net.constant(net.random.uniform(-1, 1, (4, 3, 3, 3)), np.float16)
    case = net.case(net("Conv", net.input(1, 3, 5, 5, dtype=np.float16), weights))
    job = daemon.run(job_for(daemon, case))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case), tolerance=2**-10)


def test_the_newest_opset_of_the_onnx_package_is_read(in_process):
    net = OnnxModel(onnx.defs.onnx_opset_version())
    x = net.input(2, 3)
    y = net("Neg", x)
    assert_outputs(in_process(net.case(y)).outputs, {y: -net.inputs[x]})


def refusal(daemon, model):
    daemon.upload("refused.onnx", model)
    problem = daemon.refused({"model": "refused.onnx"})
    assert problem["pointer"] == "/model"
    return problem["detail"]


def test_one_error_counts_every_unsupported_operator_once(daemon):
    net = OnnxModel()
    x = chain = net.input(1, 2, 4, 4)
    for _ in range(5):
        chain = net("Det", chain)
    outputs = [
        net("Bernoulli", net("Relu", chain)),
        net("Tanh", x, steepness=2),
        net("Softmax", x, axis=1.5),
        net("Reshape", x, net.input(2, dtype=np.int64)),
        net("example.ops.Relu", x),
        *net.several(2, "MaxPool", x, kernel_shape=[2, 2]),
        net("Sigmoid", net.input(3, dtype=np.float64)),
    ]
    detail = refusal(daemon, net.case(*outputs).model)
    unknown = "is unknown, repeated or of the wrong type"
    assert detail.split("unsupported operators: ")[1].split("; ") == [
        'Det in 5 layers: "det0", "det1", "det2" and 2 more',
        'Bernoulli in 1 layer: "bernoulli6"',
        f'Tanh (attribute steepness {unknown}) in 1 layer: "tanh7"',
        f'Softmax (attribute axis {unknown}) in 1 layer: "softmax8"',
        'Reshape (its shape must be constant) in 1 layer: "reshape9"',
        'example.ops.Relu in 1 layer: "relu10"',
        'MaxPool (only its first output can be used) in 1 layer: "maxpool11"',
        'Sigmoid (a tensor is of type double) in 1 layer: "sigmoid12"',
    ]


def test_no_other_error_hides_an_unsupported_operator(daemon):
    net = OnnxModel()
    x, unsized = net.input(2, 3), net.input(2, 3, stated=[2, "length"])
    case = net.case(net("Det", net("MatMul", x, x)), net("Bernoulli", unsized))
    daemon.upload("refused.onnx", case.model)
    detail = daemon.refused({"model": "refused.onnx"})["detail"]
    assert all(words in detail for words in ("Det in 1 layer", "Bernoulli in 1 layer", "Also, "))


DAMAGE = {
    "opset 99": lambda model: setattr(model.opset_import[0], "version", 99),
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
