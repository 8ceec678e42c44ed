"""Layers that pick by indices or follow from shapes, and files in an unusual order."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..case import Case
from ..tflite import TfliteModel
from .registry import in_types


@in_types("float32", "uint8", "int8")
def gathering(net: TfliteModel) -> Case:
    x, table = net.input(2, 3, 4, 5), net.operand(11, 6, bound=9)
    rows = net.like(table)
    net.layer("EMBEDDING_LOOKUP", [net.indices(11, 7), table], [rows], "")
    return net.case(
        rows,
        net.move("GATHER", [table, net.indices(11, 2, 3, dtype=np.int64)], "Gather"),
        net.move("GATHER", [x, net.indices(5, 7)], "Gather", axis=-1),
        net.move("GATHER", [x, net.integers([[3, 0], [0, 1]])], "Gather", axis=2),
        net.move("GATHER", [x, net.indices(4, 2, 6)], "Gather", axis=2, batch_dims=1),
        net.move("GATHER", [x, net.indices(4, 2, 3, 2)], "Gather", axis=2, batch_dims=-1),
        *[net.move("GATHER_ND", [x, net.indices(2, 3, 2, depth)]) for depth in (1, 2, 4)],
    )


@in_types("float32", "int32", "int8", "bool")
def spreading_and_windows(net: TfliteModel) -> Case:
    x = net.input(3, 1, 6)
    start = net.given(np.array([1, 0, 2], np.int32))
    outside = net.given(np.array([-4, 7, 5], np.int32))
    return net.case(
        net.move("BROADCAST_TO", [x, net.integers([2, 3, 4, 6])]),
        net.move("REVERSE_V2", [x, net.integers([-1])]),
        net.move("SLICE", [x, start, net.integers([2, 1, 3])]),
        *[net.move("DYNAMIC_UPDATE_SLICE", [x, net.input(2, 1, 3), at]) for at in (start, outside)],
    )


@in_types("float32", "int32", "int8")
def scattering(net: TfliteModel) -> Case:
    def scattered(indices: int, *shape: int) -> int:
        updates = net.input(*shape)
        result = net.like(updates)
        net.layer("SCATTER_ND", [indices, updates, net.integers([3, 4, 2])], [result], "")
        return result

    return net.case(
        scattered(net.indices(3, 2, 5, 2), 2, 5, 2), scattered(net.integers([[2]]), 1, 4, 2)
    )


@in_types("float32", "int32", "int8")
def computed_fill_and_offsets(net: TfliteModel) -> Case:
    x, amounts = net.input(3, 7), net.integers([[1, 0], [2, 3]])
    fills = [net.input(1), *[net.integers([2**30 + 1])] * (net.dtype == np.int32)]
    bounds = [net.integers(terms) for terms in ([1, -2], [2, -3], [1, -1])]
    return net.case(
        *[net.move("PADV2", [x, amounts, fill]) for fill in fills],
        net.move("STRIDED_SLICE", [x, *bounds], "StridedSlice", offset=True),
    )


@in_types("float32", "int32")
def one_hot(net: TfliteModel) -> Case:
    on, off = (net.constant(np.array(value, net.dtype)) for value in (5, -2))
    inputs = [net.input(3, 4, dtype=np.int32), net.integers(4), on, off]
    return net.case(*[net.compute("ONE_HOT", inputs, "OneHot", axis=axis) for axis in (-1, 0, 1)])


@in_types("float32")
def from_shapes(net: TfliteModel) -> Case:
    x = net.input(2, 1, 4)
    shape = net.compute("SHAPE", [x], "Shape", dtype=np.int32, out_type=2)
    common = net.move("BROADCAST_ARGS", [shape, net.integers([3, 1])])
    rank = net.compute("RANK", [x], dtype=np.int32)
    backwards = net.move("RANGE", [rank, net.integers(-1), net.integers(-1)])
    mask = net.constant(np.array([[[False, True, True, False]], [[True, False, False, False]]]))
    return net.case(
        net.compute("ADD", [x, net.compute("FILL", [common, net.input()])], "Add"),
        net.compute("MAXIMUM", [x, net.move("ZEROS_LIKE", [x])]),
        net.move("GATHER", [x, backwards], "Gather", axis=2),
        net.move("GATHER_ND", [x, net.compute("WHERE", [mask], dtype=np.int64)]),
    )


@in_types("float32")
def composite(net: TfliteModel) -> Case:
    inner = TfliteModel()
    inner.model = net.model
    difference = inner.compute("SUB", [inner.input(2, 5), inner.input(2, 5)], "Sub")
    inner.graph.outputs = [inner.compute("MUL", [difference, inner.operand(5)], "Mul")]
    net.model.subgraphs.append(inner.graph)
    x, y = net.input(2, 5), net.input(2, 5)
    for _ in range(2):
        y = net.compute("STABLEHLO_COMPOSITE", [x, y])
        net.graph.tensors[y].shape = [2, 5]
        layer = net.graph.operators[-1]
        layer.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        layer.builtinOptions2 = schema.StableHLOCompositeOptionsT()
        layer.builtinOptions2.name = "test.scaled_difference"
        layer.builtinOptions2.decompositionSubgraphIndex = 1
        layer.builtinOptions2.compositeAttributes = [0, 0, 1, 0, 0, 36, 1]  # an empty map
    return net.case(y)
