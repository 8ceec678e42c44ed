"""The operators of convolutional networks."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ..case import Case
from ..onnx_model import OnnxModel
from .registry import image, in_opsets


@in_opsets(7, 21)
def convolutions(net: OnnxModel) -> Case:
    x, signal = net.input(2, 4, 9, 8), net.input(2, 4, 11)
    return net.case(
        net.conv(x, 5, 4, 3, 2, pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2]),
        net.conv(x, 6, 2, 2, 3, group=2, auto_pad="SAME_LOWER", strides=[1, 2]),
        net.conv(x, 8, 1, 3, 3, group=4, auto_pad="SAME_UPPER", strides=[2, 2]),
        net("Conv", x, net.input(4, 1, 3, 3), net.input(4), group=4, auto_pad="VALID"),
        net("Conv", x, net.input(3, 4, 1, 2), kernel_shape=[1, 2]),
        net.conv(signal, 3, 4, 3, pads=[2, 1], strides=[2]),
    )


@in_opsets(11)
def transposed_convolutions(net: OnnxModel) -> Case:
    transposed = partial(net, "ConvTranspose", net.input(1, 4, 4, 5), net.weights(4, 3, 3, 4))
    return net.case(
        transposed(net.weights(3), strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 2]),
        transposed(group=2, dilations=[2, 1]),
        transposed(strides=[2, 1], auto_pad="SAME_UPPER"),
        transposed(strides=[2, 1], auto_pad="SAME_LOWER"),
        transposed(strides=[2, 2], output_shape=[8, 9]),
        net("ConvTranspose", net.input(1, 2, 6), net.weights(2, 3, 4), strides=[2], pads=[1, 1]),
    )


@in_opsets(10, 19)
def pooling(net: OnnxModel) -> Case:
    x, signal = net.input(1, 3, 8, 9), net.input(2, 3, 10)
    window: dict[str, Any] = {"kernel_shape": [3, 2], "strides": [2, 2]}
    return net.case(
        net("MaxPool", x, **window, pads=[1, 0, 0, 1], ceil_mode=1),
        net("MaxPool", x, **window, dilations=[2, 3]),
        net("MaxPool", x, **window, auto_pad="SAME_LOWER"),
        net("AveragePool", x, **window, pads=[1, 1, 1, 1]),
        net("AveragePool", x, **window, pads=[1, 1, 1, 1], count_include_pad=1),
        net("AveragePool", x, **window, ceil_mode=1),
        net("AveragePool", signal, kernel_shape=[3]),
        *[net(op, y) for op in ("GlobalAveragePool", "GlobalMaxPool") for y in (x, signal)],
    )


@in_opsets(20)
def gelu(net: OnnxModel) -> Case:
    return net.case(net("Gelu", image(net)))


@in_opsets(7, 13)
def matrix_products(net: OnnxModel) -> Case:
    a, stack = net.input(3, 4), net.input(2, 3, 4)
    return net.case(
        net("Gemm", a, net.weights(5, 4), net.weights(5), transB=1),
        net("Gemm", a, net.weights(3, 2), net.weights(4, 1), transA=1, alpha=0.5, beta=-2.0),
        net("Gemm", a, net.input(5, 4), net.input(3, 5), transB=1, alpha=2.0),
        net("Add", net.weights(6), net("MatMul", stack, net.weights(4, 6))),
        net("MatMul", stack, net.weights(4)),
        net("MatMul", net.weights(3), stack),
        net("MatMul", stack, net.input(5, 1, 4, 2)),
    )


@in_opsets(9, 15)
def residual_classifier(net: OnnxModel) -> Case:
    x = net("Conv", net.input(2, 3, 6, 6), net.weights(4, 3, 3, 3), pads=[1] * 4)
    x = net("Relu", net.normalize(x, 4))
    branch = net.normalize(net.conv(x, 4, 1, 3, 3, group=4, pads=[1] * 4), 4)
    x = net("MaxPool", net("Add", branch, x), kernel_shape=[2, 2], strides=[2, 2])
    x = net("MatMul", net("Dropout", net("Flatten", x)), net.weights(36, 5))
    return net.case(net("Softmax", net.normalize(net("Add", x, net.weights(5)), 5)))


@in_opsets(13)
def what_must_not_fold(net: OnnxModel) -> Case:
    shared, aliased, square = (net.conv(net.input(1, 2, 4, 4), 4, 2, 1, 1) for _ in range(3))
    return net.case(
        net.normalize(shared, 4),
        shared,
        net("Mul", net("Identity", aliased), net.weights(4, 1, 1)),
        net("Relu", aliased),
        net("Add", square, net.weights(4)),
        net.normalize(net.input(2, 3, 4), 3),
    )


@in_opsets(14)
def elementwise(net: OnnxModel) -> Case:
    x = image(net)
    gate = net("HardSigmoid", net("GlobalAveragePool", x), alpha=0.3, beta=0.4)
    return net.case(
        *[net(op, x) for op in ("Relu", "Sigmoid", "Tanh", "HardSwish", "Exp", "Neg")],
        net("LeakyRelu", x, alpha=0.2),
        net("PRelu", x, net.weights(6, 1, 1)),
        net("Mul", gate, x),
        net("Sub", net.weights(5, 1), x),
        net("Div", x, net.weights(7, low=1)),
        net("Sum", x, net.input(2, 6, 5, 7), net.constant(3)),
        net("Max", x, net.weights(1, 6, 1, 7)),
        net("Min", x, net.input()),
        net("Clip", x, net.constant(0), net.constant(6)),
        net("Clip", x, "", net.constant(0.5)),
        net("Clip", x, net.input()),
        net("LRN", x, size=3, alpha=0.2, beta=0.6, bias=1.5),
    )


@in_opsets(11, 13)
def softmax_and_reductions(net: OnnxModel) -> Case:
    x = image(net)
    return net.case(
        *[net("Softmax", x, axis=axis) for axis in (1, 2, -1)],
        net("ReduceMean", x, axes=[2, 3], keepdims=0),
        net("ReduceMean", x, axes=[1]),
        net("ReduceMean", x, keepdims=0),
        net("ReduceMax", x, axes=[0, -1], keepdims=0),
        net("ArgMax", x, axis=1),
        net("ArgMax", x, axis=2, keepdims=0),
    )


@in_opsets(9)
def attributes_of_old_opsets(net: OnnxModel) -> Case:
    x = image(net)
    return net.case(
        net("Clip", x, min=-1.0, max=0.5),
        net("Pad", x, pads=[0, 1, 2, 0, 0, 0, 1, 3], value=1.5),
        net("Slice", x, starts=[1, -4], ends=[4, 100], axes=[1, 3]),
        net("Squeeze", net("Unsqueeze", x, axes=[0, 3]), axes=[0]),
        *net.several(2, "Split", x, axis=1, split=[2, 4]),
        net.several(2, "Dropout", x, ratio=0.4)[0],
        net("Scatter", net.input(2, 3), net.given([[2], [0]]), net.input(2, 1), axis=1),
        net("Upsample", x, net.constant([1, 1, 2, 3])),
        net("Upsample", x, net.constant([1, 1, 2, 1.5]), mode="linear"),
    )


@in_opsets(19)
def moving(net: OnnxModel) -> Case:
    x = image(net)
    pads, ints = net.integers([0, 0, 2, 1, 0, 1, 0, 3]), net.integers
    return net.case(
        *[net("Pad", x, pads, mode=mode) for mode in ("constant", "reflect", "edge", "wrap")],
        net("Pad", x, ints([-1, 2]), net.constant(2), ints([-1])),
        net("Slice", x, ints([-1, 1]), ints([-(2**63), 2**63 - 1]), ints([1, 2]), ints([-2, 3])),
        net("Concat", *reversed(net.several(3, "Split", x, axis=3, num_outputs=3)), axis=3),
        net("Concat", x, net.weights(2, 1, 5, 7), net.input(2, 2, 5, 7), axis=1),
        net("Tile", x, ints([1, 3, 1, 2])),
        net("Gather", x, ints(-2), axis=1),
        net("Transpose", x),
        net("Reshape", x, ints([0, 7, -1])),
        net("Flatten", x, axis=3),
        net("Identity", "x0"),
    )


@in_opsets(13)
def shuffling(net: OnnxModel) -> Case:
    x = net.conv(net.input(1, 3, 4, 6), 12, 3, 1, 1)
    groups = net(
        "Transpose", net("Reshape", x, net.integers([1, 3, 4, 4, 6])), perm=[0, 2, 1, 3, 4]
    )
    return net.case(
        net.conv(net("Reshape", groups, net.integers([1, -1, 4, 6])), 2, 12, 1, 1),
        *[net("DepthToSpace", x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")],
        net("SpaceToDepth", x, blocksize=2),
    )


@in_opsets(11, 18)
def resizing(net: OnnxModel) -> Case:
    x, empty = image(net), net.constant([])
    targets = [[net.constant([1, 1, 1.7, 0.6])], [empty, net.integers([2, 6, 8, 4])]]
    channels_last = net("Transpose", x, perm=[0, 2, 3, 1])
    return net.case(
        *[
            net("Resize", x, empty, *target, mode=mode, coordinate_transformation_mode=sampling)
            for mode in ("nearest", "linear")
            for sampling in ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
            for target in targets[sampling == "align_corners" :]
        ],
        *[
            net("Resize", x, empty, net.constant([1, 1, 2, 3]), nearest_mode=rounding)
            for rounding in ("floor", "ceil", "round_prefer_ceil")
        ],
        net("Resize", channels_last, empty, net.constant([1, 2, 2, 1]), mode="linear"),
    )


@in_opsets(10)
def first_resize(net: OnnxModel) -> Case:
    x = image(net)
    return net.case(*[net("Resize", x, net.constant([1, 1, zoom, zoom])) for zoom in (0.6, 2.5)])


@in_opsets(15)
def shape_arithmetic(net: OnnxModel) -> Case:
    x = net.conv(net.input(1, 3, 4, 6, stated=["batch", 3, 4, 6]), 5, 3, 1, 1)
    shape, ints = net("Shape", x), net.integers
    batch = net("Unsqueeze", net("Gather", shape, net("Constant", value_int=0)), ints([0]))
    size = net("Cast", net("Shape", x, start=-2), to=TensorProto.FLOAT)
    size = net("Floor", net("Mul", size, net("Constant", value_floats=[1.6, 1.5])))
    leading = net("Slice", shape, ints([0]), ints([2]))
    sizes = net("Concat", leading, net("Cast", size, to=TensorProto.INT64), axis=0)
    zero = helper.make_tensor("zero", TensorProto.INT64, [1], [0])
    pads = net("Concat", ints([1, 2, 0, 1]), net("ConstantOfShape", ints([4]), value=zero), axis=0)
    pads = net("Slice", net("Reshape", pads, ints([-1, 2])), *map(ints, ([-1], [-9], [0], [-1])))
    half = net("Div", net("Sub", net("Shape", x, start=3), ints([1])), ints([2]))
    scale = net("Ceil", net("Sqrt", net("Expand", net.weights(5, 1, 1, low=3), shape)))
    return net.case(
        net("Reshape", x, net("Concat", batch, net("Constant", value_ints=[-1]), axis=0)),
        net("Resize", x, "", "", sizes, mode="linear"),
        net("Pad", x, net("Reshape", net("Transpose", pads), ints([-1]))),
        net("Slice", x, ints([0]), half, ints([3])),
        net("Div", x, scale),
    )


@in_opsets(13, 21)
def quantizing(net: OnnxModel) -> Case:
    x, pixels = image(net), net.input(1, 4, 4, 3, dtype=np.uint8)
    quant = [net.constant(0.25), net.constant(-3, np.int8)]
    codes = net.constant(net.random.integers(-127, 128, (2, 6, 1, 1)), np.int8)
    weights = net("DequantizeLinear", codes, net.constant([0.01, 0.02]), axis=0)
    rounded = net("DequantizeLinear", net("QuantizeLinear", x, *quant), *quant)
    return net.case(
        net("Conv", rounded, weights),
        net("QuantizeLinear", net("Cast", pixels, to=TensorProto.FLOAT), net.constant(2)),
        net("DequantizeLinear", net.input(9, dtype=np.uint8), quant[0], net.constant(7, np.uint8)),
    )


@in_opsets(19)
def resampling(net: OnnxModel) -> Case:
    x, sizes = image(net), net.integers([2, 6, 8, 4])
    resize = partial(net, "Resize", x, "")
    grid = net.given(net.random.uniform(-1.2, 1.2, (2, 3, 4, 2)), np.float32)
    return net.case(
        resize("", sizes, mode="cubic"),
        resize("", sizes, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
        resize("", sizes, mode="cubic", coordinate_transformation_mode="align_corners"),
        resize(net.constant([1, 1, 1.7, 0.6]), mode="cubic"),
        resize("", net.integers([2, 6, 3, 4]), mode="linear", antialias=1),
        net("GridSample", x, grid),
        net("GridSample", x, grid, mode="nearest", padding_mode="border", align_corners=1),
        net("Col2Im", net.input(1, 8, 6), net.integers([3, 4]), net.integers([2, 2])),
    )
