"""The operators of transformers and recurrent networks, on tensors that are not constant."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from ..case import Case
from ..onnx_model import OnnxModel
from .registry import image, in_opsets

ON_ANY_FLOAT = (
    "Abs Sign Erf Floor Ceil Round Sin Cos Atan Sinh Cosh Asinh Elu Selu Celu Softplus Softsign "
    "Mish ThresholdedRelu Shrink Reciprocal"
)
REDUCTIONS = "Sum Prod Min SumSquare L1 L2 LogSumExp"


@in_opsets(20)
def functions(net: OnnxModel) -> Case:
    x, fraction = net.input(3, 7), net.given(net.random.uniform(0.05, 0.95, 9), np.float32)
    odd = net("Div", *[net.given(side, np.float32) for side in ([1, 1, -1, 0], [1, 0, 0, 0])])
    return net.case(
        *[net(op, x) for op in ON_ANY_FLOAT.split()],
        *[net(op, fraction) for op in ("Log", "Sqrt", "Tan", "Asin", "Acos", "Atanh")],
        net("Acosh", net("Reciprocal", fraction)),
        net("Gelu", x, approximate="tanh"),
        *[net("Pow", x, net.constant(power)) for power in (2, 3, -1)],
        net("Pow", fraction, net.input(2, 1)),
        net("Mod", x, net.constant(-1.5), fmod=1),
        net("Mean", x, net.input(7), net.input(3, 1)),
        net("IsNaN", odd),
        net("IsInf", odd, detect_negative=0),
    )


@in_opsets(18)
def integers_and_logic(net: OnnxModel) -> Case:
    x, pixels = net.input(3, 7), net.input(9, dtype=np.uint8)
    a, b = net.input(3, 7, dtype=np.int64), net.given([3, -2, 1, 5, -1, 2, -3])
    less, positive = net("Less", a, b), net("Greater", x, net.constant(0))
    types = [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.BOOL]
    return net.case(
        *[net(op, a, b) for op in ("Equal", "LessOrEqual", "GreaterOrEqual")],
        *[net(op, a, b) for op in ("Add", "Mul", "Div", "Mod", "Max")],
        *[net(op, a, b) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")],
        net("BitwiseNot", a),
        net("BitShift", pixels, net.constant(3, np.uint8), direction="RIGHT"),
        *[net(op, less, positive) for op in ("And", "Or", "Xor")],
        net("Where", net("Not", less), x, net.constant(-1)),
        net("Where", positive, a, b),
        *[net("Cast", source, to=to) for source in (x, a, less, pixels) for to in types],
        net("Cast", x, to=TensorProto.INT8),
        net("CastLike", x, a),
    )


@in_opsets(23)
def normalizations(net: OnnxModel) -> Case:
    x = image(net)
    return net.case(
        net("LayerNormalization", x, net.weights(7), net.weights(7)),
        *net.several(3, "LayerNormalization", x, net.input(5, 7), axis=2, epsilon=0.1),
        net("RMSNormalization", x, net.weights(7)),
        net("SimplifiedLayerNormalization", x, net.weights(7)),
        net("GroupNormalization", x, net.weights(6), net.weights(6), num_groups=2),
        net("InstanceNormalization", x, net.weights(6), net.weights(6)),
        net("LpNormalization", x, axis=1),
        net("MeanVarianceNormalization", x),
        net("LogSoftmax", x, axis=2),
        net("Hardmax", x, axis=1),
    )


@in_opsets(18)
def reductions(net: OnnxModel) -> Case:
    x, ints = image(net), net.integers
    return net.case(
        *[net(f"Reduce{name}", x, ints([1, -1]), keepdims=0) for name in REDUCTIONS.split()],
        net("ReduceLogSum", net("Exp", x), ints([2])),
        net("ReduceSum", net.input(4, 5, dtype=np.int64), ints([0])),
        net("ArgMin", x, axis=3, select_last_index=1),
        net("CumSum", x, ints(2), exclusive=1, reverse=1),
        *net.several(2, "TopK", x, ints([3]), axis=1),
        *net.several(2, "TopK", x, ints([2]), largest=0),
    )


@in_opsets(18)
def indexing(net: OnnxModel) -> Case:
    x, ints = image(net), net.integers
    places = net.given(net.random.integers(-5, 5, (2, 6, 3, 7)))
    steps, matrix = net.input(4, 2, 3), net.input(3, 4)
    return net.case(
        net("Gather", x, net.given([[4, -1], [0, 2]], np.int32), axis=1),
        net("Gather", net.weights(9, 4), net.given([[8, 0, 3]])),
        net("Gather", x, ints([3, 0, 1]), axis=3),
        net("GatherElements", x, places, axis=2),
        net("GatherND", x, net.given([[[5, 0], [1, -1]], [[2, 4], [0, 0]]]), batch_dims=1),
        net("ScatterND", steps, net.given([[3, 1], [0, 0]]), net.input(2, 3)),
        net("ScatterElements", x, places, net.input(2, 6, 3, 7), axis=2, reduction="add"),
        net("ReverseSequence", steps, net.given([3, 1])),
        net("OneHot", net.given([2, -1, 0]), ints([4]), net.constant([-1, 3]), axis=0),
        net("Trilu", x, ints(1), upper=0),
        net("Expand", matrix, ints([2, 1, 1])),
        net("Compress", matrix, net.constant([1, 0, 1], np.bool_), axis=0),
        net("Gather", matrix, net("NonZero", ints([0, 3, 1]))),
        net("Add", matrix, net("EyeLike", matrix, k=1)),
        net("Add", net.given([1]), net("Range", ints(1), net("Size", matrix), ints(5))),
    )


@in_opsets(26)
def recent_operators(net: OnnxModel) -> Case:
    cache, update = net.input(2, 2, 5, 3), net.input(2, 2, 2, 3)
    return net.case(
        net("TensorScatter", cache, update, net.given([3, 0])),
        net("CumProd", cache, net.integers(2)),
    )


@in_opsets(13)
def einsums(net: OnnxModel) -> Case:
    a, b = net.input(2, 3, 4, 5), net.input(2, 3, 6, 5)
    return net.case(
        net("Einsum", a, b, equation="bhid,bhjd->bhij"),
        net("Einsum", a, net.weights(3, 5, 2), equation="bhid, hdk -> bik"),
        net("Einsum", a, net.input(5), equation="...d,d"),
        net("Einsum", a, equation="abcd->db"),
        net("Einsum", net.input(3), net.input(4), equation="i,j->ji"),
    )


@in_opsets(23)
def attention(net: OnnxModel) -> Case:
    queries, keys, values = net.input(2, 4, 3, 8), net.input(2, 2, 3, 8), net.input(2, 2, 3, 6)
    past = [net.input(2, 2, 2, 8), net.input(2, 2, 2, 6)]
    mask = net.given([[1, 0, 1], [1, 1, 0], [0, 0, 1]], np.bool_)
    tables = [net.weights(9, 4), net.weights(9, 4), net.given([[0, 1, 2], [8, 3, 5]])]
    return net.case(
        net("Attention", queries, keys, values, is_causal=1),
        net("Attention", queries, keys, values, mask, scale=0.1),
        *net.several(3, "Attention", queries, keys, values, net.input(3, 5), *past),
        net("Attention", *[net.input(1, 5, 8)] * 3, q_num_heads=2, kv_num_heads=2, softcap=3.0),
        *[net("RotaryEmbedding", queries, *tables, interleaved=form) for form in (0, 1)],
    )


@in_opsets(14)
def recurrent(net: OnnxModel) -> Case:
    x, lengths = net.input(5, 2, 3), net.given([5, 3], np.int32)

    def layer(op: str, gates: int, ways: int, *more: str, **attributes: Any) -> list[str]:
        rows = 4 * gates
        weights = [net.weights(ways, *shape) for shape in ((rows, 3), (rows, 4), (2 * rows,))]
        attributes.setdefault("direction", "bidirectional" if ways == 2 else "forward")
        return net.several(2 + (op == "LSTM"), op, x, *weights, *more, hidden_size=4, **attributes)

    state = partial(net.input, 2, 2, 4)
    return net.case(
        layer("LSTM", 4, 1)[0],
        *layer("LSTM", 4, 2, lengths, state(), state()),
        *layer("LSTM", 4, 2, "", state(), state(), net.weights(2, 12), clip=2.0),
        *layer("GRU", 3, 2, "", state(), linear_before_reset=1),
        *layer("GRU", 3, 1, lengths, direction="reverse"),
        *layer("RNN", 1, 1, activations=["Relu"]),
    )
