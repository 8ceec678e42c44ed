"""Layers that work along axes, and matrix products."""

from itertools import product
from typing import Any

import numpy as np

from ..case import Case
from ..tflite import TfliteModel, strides
from .registry import in_every_type, in_types

AXES = [[0], [-1], [1, 3], [3, 0, 3], [0, 1, 2, 3], []]


@in_types("float32", "int32", "int64", "int8", "uint8")
def reductions_over_any_axes(net: TfliteModel) -> Case:
    x = net.input(2, 3, 4, 5)
    outputs = []
    for count, axes in enumerate(AXES):
        inputs, keep = [x, net.integers(axes)], count % 2 == 0
        if net.dtype != np.int8:  # the reference kernel of LiteRT 1.2 sums these wrongly
            outputs.append(net.compute("SUM", inputs, "Reducer", (-30, 40), keep_dims=keep))
        outputs += [
            net.compute("MEAN", inputs, "Reducer", (-3, 4), keep_dims=keep),
            net.move("REDUCE_MAX", inputs, "Reducer", keep_dims=keep),
            net.move("REDUCE_MIN", inputs, "Reducer", keep_dims=keep),
        ]
    return net.case(*outputs)


@in_types("float32", "int32", "int64")
def running_sums_and_products(net: TfliteModel) -> Case:
    x = net.input(2, 3, 4)
    return net.case(
        *[net.compute("REDUCE_PROD", [x, net.integers(a)], "Reducer") for a in ([1], [0, 2])],
        *[
            net.compute("CUMSUM", [x, net.integers(axis)], "Cumsum", exclusive=skip, reverse=back)
            for axis, skip, back in product((0, 1, -1), (False, True), (False, True))
        ],
    )


@in_types("float32", "int32", "int8", "uint8")
def searching(net: TfliteModel) -> Case:
    x = net.input(2, 3, 40)
    found = []
    for k in (1, 7, 40):
        found += [net.like(x), net.tensor([], np.int32, None)]
        net.layer("TOPK_V2", [x, net.integers(k)], found[-2:], "")
    return net.case(
        *found,
        net.compute("ARG_MIN", [x, net.integers(-1)], "ArgMin", dtype=np.int64, output_type=4),
        net.compute("ARG_MIN", [x, net.integers([0])], "ArgMin", dtype=np.int32, output_type=2),
    )


@in_types("float32")
def normalizing(net: TfliteModel) -> Case:
    x = net.input(2, 3, 9)
    window = {"filter_height": 3, "filter_width": 2, **strides(2, 1)}
    return net.case(
        net.compute("LOG_SOFTMAX", [x]),
        net.compute("L2_NORMALIZATION", [x], "L2Norm"),
        net.move("L2_POOL_2D", [net.input(1, 5, 4, 3)], "Pool2D", **window),
    )


@in_types("float32", "int8")
def batched_products(net: TfliteModel) -> Case:
    def multiplied(x: int, y: int, **options: Any) -> int:
        return net.compute("BATCH_MATMUL", [x, y], "BatchMatMul", (-30, 40), **options)

    x = net.input(2, 1, 4, 5)
    return net.case(
        multiplied(x, net.input(3, 5, 6)),
        multiplied(x, net.input(2, 3, 6, 5), adj_y=True),
        multiplied(x, net.input(4, 2), adj_x=True),
        multiplied(x, net.operand(3, 1, 1, 7, 4), adj_x=True, adj_y=True),
        multiplied(x, net.operand(5, 3)),
    )


@in_types("int8")
def products_that_keep_their_sums(net: TfliteModel) -> Case:
    inputs = [net.input(2, 4, 5), net.input(2, 5, 3)]
    return net.case(net.compute("BATCH_MATMUL", inputs, "BatchMatMul", dtype=np.int32))


@in_types("int8")
def normalizing_codes(net: TfliteModel) -> Case:
    x = net.input(30, 20)
    return net.case(
        net.compute("LOG_SOFTMAX", [x], span=(-15.9375, 0.0625)),
        net.compute("L2_NORMALIZATION", [x], "L2Norm", (-1, 1)),
    )


@in_every_type
def sequences_by_batch(net: TfliteModel) -> Case:
    block = net.integers([3])
    spread = net.move("SPACE_TO_BATCH_ND", [net.input(2, 7, 4), block, net.integers([[2, 3]])])
    return net.case(spread, net.move("BATCH_TO_SPACE_ND", [spread, block, net.integers([[1, 2]])]))
