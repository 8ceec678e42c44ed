"""Normalization, attention, reductions, indexing and the like, on generated data, against NumPy
and ONNX Runtime. Each runs as an operator job, and as the one layer of a graph."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
from models.onnx_model import OnnxModel, run_onnxruntime
from support.generated_jobs import ONCE, assert_matches, run_generated

IMAGE = [2, 3, 5, 12]
FLOATS = ("f32", "f16")
NUMBERS = (*FLOATS, "i32", "i64")
ALL = (*NUMBERS, "qasymm8", "qasymm8_signed", "bool")
WEIGHTED = ("input", "weights", "bias")
QKV = ("input", "keys", "values")
INDEXED = ("input", "indices")


@dataclass
class Layer:
    op: str
    shape: list[int]
    params: dict
    oracle: Callable
    operands: tuple[str, ...] = ("input",)
    dtypes: tuple[str, ...] = FLOATS
    shapes: dict = field(default_factory=dict)
    gives: str | None = None

    def job(self, dtype):
        tensors = {name: {"shape": shape} for name, shape in self.shapes.items()}
        what = {"op": self.op, "input": self.shape, "params": self.params}
        return {**what, "dtype": dtype, "tensors": tensors}


def normalized(x, groups=None, epsilon=1e-5):
    sets = x.reshape(len(x), -1, groups, x.shape[-1] // groups) if groups else x
    axes = (1, 3) if groups else -1
    centred = sets - sets.mean(axes, keepdims=True)
    return (centred / np.sqrt(sets.var(axes, keepdims=True) + epsilon)).reshape(x.shape)


def attention(q, k, v, mask=0, scale=None, causal=False):
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5) + mask
    queries, keys = scores.shape[-2:]
    shares = np.exp(scores) * (np.tri(queries, keys, keys - queries) if causal else 1)
    return shares / shares.sum(-1, keepdims=True) @ v


def block_product(x, packed, scales, bits, block):
    codes = (
        np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1) if bits == 4 else packed
    )
    weights = (codes - 2.0 ** (bits - 1)) * scales.repeat(block, 1)
    return x @ weights[:, : x.shape[-1]].T


def onnx_gru(x, weights, bias, recurrent):
    def in_onnx_order(rows):
        reset, update, candidate = np.split(rows, 3)
        return np.concatenate([update, reset, candidate])[None]

    units = len(bias) // 4
    of_state = np.concatenate([np.zeros(2 * units), bias[3 * units :]])[None]
    biases = np.concatenate([in_onnx_order(bias[: 3 * units]), of_state], 1)
    net = OnnxModel(14)
    constants = map(net.constant, (x, in_onnx_order(weights), in_onnx_order(recurrent), biases))
    y = net("GRU", *constants, hidden_size=units, linear_before_reset=1)
    return run_onnxruntime(net.case(y))[y][:, 0]


def onnx_bicubic(x, size, **attributes):
    net = OnnxModel(14)
    sizes = net.integers([len(x), x.shape[3], *size])
    y = net(
        "Resize", net.constant(x.transpose(0, 3, 1, 2)), "", "", sizes, mode="cubic", **attributes
    )
    return run_onnxruntime(net.case(y))[y].transpose(0, 2, 3, 1)


def ranked(x, k, sign):
    return np.argsort(sign * x.astype(np.float64), kind="stable")[..., :k]


LAYERS = {
    "layer_norm": Layer("layer_norm", IMAGE, {}, lambda x, w, b: normalized(x) * w + b, WEIGHTED),
    "layer_norm-no_bias": Layer(
        "layer_norm",
        [3, 37],
        {"bias": False, "epsilon": 0.5},
        lambda x, w: normalized(x, epsilon=0.5) * w,
        WEIGHTED[:2],
    ),
    "rms_norm": Layer(
        "rms_norm",
        [2, 3, 37],
        {},
        lambda x, w: x * w / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5),
        WEIGHTED[:2],
    ),
    "group_norm": Layer(
        "group_norm", IMAGE, {"groups": 4}, lambda x, w, b: normalized(x, 4) * w + b, WEIGHTED
    ),
    "instance_norm": Layer(
        "instance_norm", IMAGE, {}, lambda x, w, b: normalized(x, 12) * w + b, WEIGHTED
    ),
    "attention": Layer("attention", IMAGE, {}, attention, QKV),
    "attention-causal": Layer(
        "attention",
        [3, 5, 8],
        {"causal": True, "scale": 2},
        lambda *qkv: attention(*qkv, scale=2, causal=True),
        QKV,
        shapes={"keys": [1, 9, 8], "values": [1, 9, 6]},
    ),
    "attention-masked": Layer("attention", [2, 7, 8], {"masked": True}, attention, (*QKV, "mask")),
    "matmul": Layer(
        "matmul",
        [2, 1, 3, 9],
        {"n": 5},
        np.matmul,
        ("input", "input2"),
        shapes={"input2": [4, 9, 5]},
    ),
    "block_matmul-4": Layer(
        "block_matmul",
        [2, 3, 40],
        {"n": 7, "block": 16},
        lambda *operands: block_product(*operands, 4, 16),
        ("input", "weights", "scales"),
    ),
    "block_matmul-8": Layer(
        "block_matmul",
        [1, 64],
        {"n": 5, "bits": 8},
        lambda *operands: block_product(*operands, 8, 32),
        ("input", "weights", "scales"),
    ),
    "gru": Layer("gru", [5, 2, 7], {"units": 6}, onnx_gru, (*WEIGHTED, "recurrent_weights")),
    "resize_bicubic": Layer(
        "resize_bicubic", IMAGE, {"size": [7, 4]}, lambda x: onnx_bicubic(x, [7, 4])
    ),
    "resize_bicubic-tensorflow": Layer(
        "resize_bicubic",
        IMAGE,
        {"size": [6, 9], "cubic_a": -0.5, "exclude_outside": True},
        lambda x: onnx_bicubic(x, [6, 9], cubic_coeff_a=-0.5, exclude_outside=1),
    ),
    "reduce_sum": Layer("reduce_sum", IMAGE, {}, lambda x: x.sum((1, 2)), dtypes=NUMBERS),
    "reduce_sum-all": Layer("reduce_sum", [3, 4], {"axes": [0, 1]}, np.sum, dtypes=NUMBERS),
    "reduce_prod": Layer(
        "reduce_prod",
        IMAGE,
        {"axes": [0, -2], "keep_dims": True},
        lambda x: x.prod((0, 2), x.dtype, keepdims=True),
        dtypes=NUMBERS,
    ),
    "reduce_max": Layer("reduce_max", IMAGE, {"axes": [0]}, lambda x: x.max(0), dtypes=ALL),
    "reduce_min": Layer("reduce_min", [9, 3], {}, lambda x: x.min(-1), dtypes=ALL),
    "cumsum": Layer("cumsum", IMAGE, {}, lambda x: x.cumsum(-1), dtypes=NUMBERS),
    "cumsum-backwards": Layer(
        "cumsum",
        IMAGE,
        {"axis": 1, "exclusive": True, "reverse": True},
        lambda x: x.sum(1, keepdims=True) - x.cumsum(1),
        dtypes=NUMBERS,
    ),
    "arg_min": Layer(
        "arg_min", IMAGE, {"axis": 2, "to": "i64"}, lambda x: x.argmin(2), dtypes=ALL, gives="i64"
    ),
    "top_k": Layer(
        "top_k",
        [3, 70],
        {"k": 9},
        lambda x: ranked(x, 9, -1),
        dtypes=(*FLOATS, "i32", "qasymm8", "qasymm8_signed"),
        gives="i32",
    ),
    "top_k-smallest": Layer(
        "top_k",
        IMAGE,
        {"k": 12, "smallest": True, "to": "i64"},
        lambda x: ranked(x, 12, 1),
        gives="i64",
    ),
    "broadcast": Layer(
        "broadcast",
        [3, 1, 2],
        {"shape": [2, 1, 5, 1]},
        lambda x: np.broadcast_to(x, [2, 3, 5, 2]),
        dtypes=ALL,
    ),
    "gather": Layer(
        "gather",
        [2, 6, 5],
        {"axis": 1},
        lambda x, i: x.take(i, 1),
        INDEXED,
        ALL,
        {"indices": [3, 4]},
    ),
    "gather_elements": Layer(
        "gather_elements",
        IMAGE,
        {"axis": 2},
        lambda x, i: np.take_along_axis(x, i, 2),
        INDEXED,
        ALL,
        {"indices": [2, 3, 8, 12]},
    ),
}


def check(daemon, layer, request, operands):
    ran = run_generated(daemon, request, operands)
    assert_matches(ran.output, layer.oracle(*ran.operands), layer.gives or request["dtype"])
    return ran


@pytest.mark.parametrize("name", LAYERS)
def test_an_operator_job(daemon, name):
    layer = LAYERS[name]
    for dtype in layer.dtypes:
        check(daemon, layer, layer.job(dtype), layer.operands)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_of_a_graph(daemon, name):
    """The operands are declared with the operator job's shapes, and with no types."""
    layer = LAYERS[name]
    arrays = run_generated(daemon, layer.job("f32"), layer.operands).operands
    declared = [{"name": n, "shape": x.shape} for n, x in zip(layer.operands, arrays, strict=True)]
    node = {"op": layer.op, "params": layer.params, "inputs": layer.operands}
    request = {"graph": {"inputs": declared, "layers": [node]}, "dtype": "f32"}
    check(daemon, layer, request, layer.operands)


@pytest.mark.parametrize(
    "name", ["group_norm", "attention-causal", "block_matmul-4", "gru", "top_k", "gather_elements"]
)
def test_on_opencl(daemon, name):
    layer = LAYERS[name]
    check(daemon, layer, {**layer.job("f32"), "device": "cl0"}, layer.operands)


def test_generated_indices_cover_their_axis(daemon):
    job = {"op": "gather", "input": [40, 2], "tensors": {"input2": {"shape": [1000]}}}
    (indices,) = run_generated(daemon, job, ["indices"]).operands
    assert set(indices) == set(range(40))


@pytest.mark.parametrize("device", ["cpu", "cl0"])
@pytest.mark.parametrize("op", ["gather", "gather_elements"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_an_index_outside_its_axis_takes_the_nearer_end(daemon, op, index_type, device):
    limits = np.iinfo(index_type)
    indices = [-1, -5, -6, 5, limits.max, limits.min, limits.max // 2**31 * 2 + 2, 2]
    daemon.upload("indices.npy", np.array(indices, index_type))
    inputs = [
        {"name": "x", "shape": [5], "values": [10, 11, 12, 13, 14]},
        {"name": "i", "shape": [8], "dtype": index_type.__name__, "file": "indices.npy"},
    ]
    graph = {"inputs": inputs, "layers": [{"op": op, "inputs": ["x", "i"]}]}
    job = daemon.run({"graph": graph, **ONCE, "device": device})
    places = [min(max(i + 5 if i < 0 else i, 0), 4) for i in indices]
    assert daemon.tensor(job).tolist() == [10 + place for place in places]
