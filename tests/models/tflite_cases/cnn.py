"""The layers of convolutional networks."""

from functools import partial
from typing import Any

import numpy as np

from ..case import Case
from ..tflite import RELU, RELU6, RELU_N1_TO_1, SAME, VALID, TfliteModel, strides
from .registry import in_every_type, in_types


@in_every_type
def convolutions(net: TfliteModel) -> Case:
    x = net.input(2, 9, 8, 3)
    uneven = {**strides(2, 1), "dilation_h_factor": 1, "dilation_w_factor": 2}
    return net.case(
        net.conv(x, 5, 3, 3, 3, stride=2, fused_activation_function=RELU6),
        net.conv(x, 4, 1, 1, 3, padding=VALID, fused_activation_function=RELU_N1_TO_1),
        net.compute("CONV_2D", [x, *net.weights(x, 4, 2, 3, 3)], "Conv2D", **uneven),
        net.compute(
            "DEPTHWISE_CONV_2D",
            [x, *net.weights(x, 1, 3, 2, 6, axis=3)],
            "DepthwiseConv2D",
            depth_multiplier=2,
            fused_activation_function=RELU,
            **uneven,
        ),
    )


@in_types("float32", "int8")
def grouped_convolution(net: TfliteModel) -> Case:
    return net.case(net.conv(net.input(1, 5, 5, 6), 9, 3, 3, 2))


@in_every_type
def transposed_convolutions(net: TfliteModel) -> Case:
    x = net.input(1, 4, 5, 3)

    def transposed(kernel: int, height: int, width: int, bias: bool, **options: Any) -> int:
        weights, offsets = net.weights(x, 2, kernel, kernel, 3)
        inputs = [net.integers([1, height, width, 2]), weights, x, *[offsets] * bias]
        return net.compute("TRANSPOSE_CONV", inputs, "TransposeConv", (-3, 4), **options)

    return net.case(
        transposed(3, 8, 10, True, padding=SAME, **strides(2, 2)),
        transposed(4, 7, 15, False, padding=SAME, **strides(2, 3)),
        transposed(3, 10, 11, True, padding=VALID, fused_activation_function=RELU, **strides(2, 2)),
    )


@in_every_type
def fully_connected(net: TfliteModel) -> Case:
    x = net.input(2, 3, 4, 5)
    dense = partial(net.compute, "FULLY_CONNECTED", kind="FullyConnected")
    return net.case(
        dense([x, *net.weights(x, 7, 60, per_channel=False)], fused_activation_function=RELU),
        dense([x, *net.weights(x, 6, 5)], keep_num_dims=True),
        dense([x, net.weights(x, 3, 20, per_channel=False)[0], -1]),
    )


@in_every_type
def pooling(net: TfliteModel) -> Case:
    x = net.input(1, 7, 9, 3)
    window = {"filter_height": 3, "filter_width": 2, **strides(2, 3)}
    return net.case(
        net.move("AVERAGE_POOL_2D", [x], "Pool2D", padding=SAME, **window),
        net.move("MAX_POOL_2D", [x], "Pool2D", padding=VALID, **window),
        net.move("AVERAGE_POOL_2D", [x], "Pool2D", fused_activation_function=RELU, **window),
    )


@in_every_type
def broadcasting(net: TfliteModel) -> Case:
    x, y = net.input(2, 3, 4, 5), net.input(2, 1, 4, 1, bound=2)
    return net.case(
        *[
            net.compute(name, operands, name.title(), fused_activation_function=activation)
            for name in ("ADD", "SUB", "MUL")
            for operands, activation in [([x, y], 0), ([net.operand(5), x], RELU), ([x, x], 0)]
            if name != "SUB" or operands != [x, x]
        ],
        net.compute("MUL", [x, net.operand()], "Mul"),
        net.compute("PRELU", [x, net.operand(1, 1, 5)]),
    )


@in_every_type
def extremes(net: TfliteModel) -> Case:
    x, y = net.input(2, 3, 4), net.input(3, 1)
    return net.case(net.move("MAXIMUM", [x, y]), net.move("MINIMUM", [x, y]))


@in_every_type
def activations(net: TfliteModel) -> Case:
    x = net.input(1, 16, 16, 4, bound=7)
    return net.case(
        net.compute("RELU", [x], span=(0, 6.5)),
        net.compute("RELU6", [x], span=(-1, 7)),
        net.compute("RELU_N1_TO_1", [x], span=(-1.2, 1.3)),
        net.compute("RELU_0_TO_1", [x], span=(0, 1.1)),
        net.compute("LEAKY_RELU", [x], "LeakyRelu", span=(-2, 8), alpha=0.3),
        net.compute("LOGISTIC", [x], span=(0, 1)),
        net.compute("TANH", [x], span=(-1, 1)),
        net.compute("HARD_SWISH", [x], span=(-0.4, 7.5)),
        net.compute("SOFTMAX", [x], "Softmax", span=(0, 1), beta=0.7),
    )


@in_types("float32")
def lrn_division_and_exp(net: TfliteModel) -> Case:
    x = net.input(1, 3, 3, 8)
    window: dict[str, Any] = {"radius": 2, "bias": 1.5, "alpha": 0.1, "beta": 0.6}
    return net.case(
        net.compute("LOCAL_RESPONSE_NORMALIZATION", [x], "LocalResponseNormalization", **window),
        net.compute("DIV", [x, net.operand(8)], "Div"),
        net.compute("EXP", [x]),
    )


@in_every_type
def reductions(net: TfliteModel) -> Case:
    x = net.input(2, 5, 7, 6)
    return net.case(
        net.compute("MEAN", [x, net.integers([1, 2])], "Reducer", (-1, 2), keep_dims=True),
        net.compute("MEAN", [x, net.integers([2, 1])], "Reducer", (-1, 2)),
        net.move("MEAN", [x, net.integers(-1)], "Reducer"),
        net.move("REDUCE_MAX", [x, net.integers([1, 3])], "Reducer"),
        net.compute("ARG_MAX", [x, net.integers(3)], "ArgMax", dtype=np.int64, output_type=4),
        net.compute("ARG_MAX", [x, net.integers([1])], "ArgMax", dtype=np.int32, output_type=2),
    )


SAMPLINGS: list[dict[str, Any]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


@in_types("float32", "int8")  # TFLite's uint8 form works in floats, and is not exact
def bilinear_resizing(net: TfliteModel) -> Case:
    inputs = [net.input(1, 5, 7, 2), net.integers([8, 4])]
    return net.case(
        *[net.move("RESIZE_BILINEAR", inputs, "ResizeBilinear", **way) for way in SAMPLINGS]
    )


@in_every_type
def nearest_resizing(net: TfliteModel) -> Case:
    inputs = [net.input(1, 5, 7, 2), net.integers([12, 4])]
    resize = partial(net.move, "RESIZE_NEAREST_NEIGHBOR", inputs, "ResizeNearestNeighbor")
    return net.case(*[resize(**way) for way in SAMPLINGS])


@in_every_type
def padding(net: TfliteModel) -> Case:
    x = net.input(1, 4, 5, 3)
    amounts = net.integers([[0, 0], [1, 2], [3, 0], [0, 1]])
    fill = net.constant(net.draw([1], net.dtype, 1), net.quants[x])
    return net.case(
        net.move("TILE", [x, net.integers([2, 1, 4, 1])]),
        net.move("PAD", [x, amounts]),
        net.move("PADV2", [x, amounts, fill]),
        *[net.move("MIRROR_PAD", [x, amounts], "MirrorPad", mode=mode) for mode in (0, 1)],
    )


@in_every_type
def joining_and_splitting(net: TfliteModel) -> Case:
    x, y = net.input(2, 3, 4, 6), net.input(2, 3, 4, 6)
    thirds, parts, rows = ([net.like(x) for _ in range(3)] for _ in range(3))
    net.layer("SPLIT", [net.integers(3), x], thirds, "Split", num_splits=3)
    sizes = net.integers([1, -1, 3])
    net.layer("SPLIT_V", [x, sizes, net.integers(-1)], parts, "SplitV", num_splits=3)
    net.layer("UNPACK", [x], rows, "Unpack", num=3, axis=1)
    return net.case(
        net.move("CONCATENATION", [thirds[2], y, parts[1]], "Concatenation", axis=-1),
        net.move("CONCATENATION", [x, y] * 20, "Concatenation", axis=1),
        net.move("PACK", [rows[2], rows[0]], "Pack", values_count=2, axis=2),
        thirds[0],
        parts[2],
    )


@in_types("uint8")
def concatenation_of_unequal_scales(net: TfliteModel) -> Case:
    inputs = [net.input(1, 8, 8, 3), net.input(1, 8, 8, 2, bound=9)]
    return net.case(net.compute("CONCATENATION", inputs, "Concatenation", axis=3))


@in_every_type
def slicing(net: TfliteModel) -> Case:
    x = net.input(2, 5, 6, 4)

    def strided(begin: list[int], end: list[int], steps: list[int], **masks: int) -> int:
        inputs = [x, *map(net.integers, (begin, end, steps))]
        return net.move("STRIDED_SLICE", inputs, "StridedSlice", **masks)

    return net.case(
        strided([0, 1, -5, 0], [2, 99, -1, 3], [1, 2, 1, 2]),
        strided([0, 3, 0, 0], [0, 0, 0, 0], [1, -1, -2, 1], begin_mask=13, end_mask=13),
        strided([1, 0, -2, 0], [2, 5, -1, 4], [1, 1, 1, 1], shrink_axis_mask=5),
        strided([0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2),
        net.move("SLICE", [x, net.integers([1, 0, 2, 1]), net.integers([1, -1, 3, 2])]),
        net.move("GATHER", [x, net.integers([4, 2, 0])], "Gather", axis=2),
    )


@in_every_type
def reshaping(net: TfliteModel) -> Case:
    x = net.input(1, 4, 6, 8)
    moved = net.move("TRANSPOSE", [x, net.integers([0, 3, 1, 2])])
    groups = net.move("RESHAPE", [x, net.integers([1, 4, 6, 2, 4])])
    shuffled = net.move("TRANSPOSE", [groups, net.integers([0, 1, 2, 4, 3])])
    block, edges = net.integers([2, 3]), net.integers([[1, 1], [0, 3]])
    batched = net.move("SPACE_TO_BATCH_ND", [x, block, edges])
    return net.case(
        net.move("RESHAPE", [moved], "Reshape", new_shape=[3, -1]),
        net.move("RESHAPE", [shuffled, net.integers([1, 4, 6, 8])]),
        net.move("SQUEEZE", [moved], "Squeeze", squeeze_dims=[0]),
        net.move("EXPAND_DIMS", [x, net.integers(-1)]),
        net.move("DEPTH_TO_SPACE", [x], "DepthToSpace", block_size=2),
        net.move("SPACE_TO_DEPTH", [x], "SpaceToDepth", block_size=2),
        batched,
        net.move("BATCH_TO_SPACE_ND", [batched, block, net.integers([[0, 1], [2, 0]])]),
    )


@in_types("float32")
def computed_shape(net: TfliteModel) -> Case:
    x = net.input(2, 3, 4, 5)
    shape = net.compute("SHAPE", [x], "Shape", dtype=np.int32, out_type=2)
    bounds = [net.integers([bound]) for bound in (0, 1, 1)]
    batch = net.move("STRIDED_SLICE", [shape, *bounds], "StridedSlice", shrink_axis_mask=1)
    doubled = net.move("MUL", [batch, net.integers(2)], "Mul")
    target = net.move("PACK", [doubled, net.integers(-1)], "Pack", values_count=2)
    return net.case(net.move("RESHAPE", [x, target]))


@in_types("int8")
def wrapped_in_other_types(net: TfliteModel) -> Case:
    codes, reals = net.input(1, 6, 6, 3, dtype=np.uint8), net.input(1, 6, 6, 3, dtype=np.float32)
    inner = [net.compute("QUANTIZE", [x], span=(-3.3, 4.1)) for x in (codes, reals)]
    y = net.conv(net.compute("ADD", inner, "Add"), 4, 3, 3, 3)
    return net.case(
        net.compute("QUANTIZE", [y], dtype=np.uint8, span=(-6, 9)),
        net.compute("DEQUANTIZE", [y], dtype=np.float32),
    )


@in_types("float32")
def stored_in_fewer_bits(net: TfliteModel) -> Case:
    pixels = net.input(1, 6, 6, 3, dtype=np.uint8)
    x = net.compute("CAST", [pixels])
    net.graph.tensors[pixels].quantization = None
    halves = [net.constant(net.draw(shape, np.float16, 1)) for shape in ([4, 3, 3, 3], [4])]
    codes = net.constant(net.draw([4, 3, 3, 3], np.int8, 1), ([0.01, 0.02, 0.03, 0.04], 0))
    weights, bias, others = (net.compute("DEQUANTIZE", [stored]) for stored in [*halves, codes])
    conv = partial(net.compute, "CONV_2D", kind="Conv2D", stride_h=1, stride_w=1)
    return net.case(conv([x, weights, bias]), conv([x, others, bias]))


@in_types("int8")
def buffers_after_the_flatbuffer(net: TfliteModel) -> Case:
    return net.case_with_appended_buffers(net.conv(net.input(1, 5, 5, 3), 4, 3, 3, 3))
