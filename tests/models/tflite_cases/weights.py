"""Weights that are sparse, or are codes under a float input."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..case import Array, Case
from ..tflite import RELU, SAME, VALID, TfliteModel, strides
from .registry import in_types


def codes(net: TfliteModel, *shape: int, axis: int | None = None, bits: int = 8) -> int:
    """Symmetric weights, with a scale for each index of `axis`."""
    limit = (1 << bits - 1) - 1
    values = net.random.integers(-limit, limit + 1, shape).astype(np.int8)
    scales = net.random.uniform(0.1, 0.3, 1 if axis is None else shape[axis]) / limit
    index = net.constant(values, (scales, 0))
    net.graph.tensors[index].quantization.quantizedDimension = axis or 0
    if bits == 4:
        nibbles = values.view(np.uint8).ravel() & 15
        net.graph.tensors[index].type = schema.TensorType.INT4
        net.model.buffers[-1].data = nibbles[::2] | nibbles[1::2] << 4
    return index


@in_types("float32")
def dynamic_range_convolutions(net: TfliteModel) -> Case:
    x = net.input(2, 7, 6, 4)

    def conv(axis: int | None, **options: Any) -> int:
        inputs = [x, codes(net, 5, 3, 3, 4, axis=axis), net.operand(5)]
        return net.compute("CONV_2D", inputs, "Conv2D", **options)

    depthwise = [x, codes(net, 1, 3, 3, 8, axis=3), net.operand(8)]
    transposed = [net.integers([2, 14, 12, 3]), codes(net, 3, 3, 3, 4, axis=0), x, net.operand(3)]
    return net.case(
        conv(0, padding=SAME, fused_activation_function=RELU, **strides(2, 1)),
        conv(0, padding=VALID, dilation_h_factor=2, **strides(1, 1)),
        conv(None, padding=SAME, **strides(1, 2)),
        net.compute(
            "DEPTHWISE_CONV_2D", depthwise, "DepthwiseConv2D", depth_multiplier=2, **strides(2, 2)
        ),
        net.compute("TRANSPOSE_CONV", transposed, "TransposeConv", **strides(2, 2)),
    )


@in_types("float32")
def dynamic_range_products(net: TfliteModel) -> Case:
    x = net.input(2, 3, 16)
    outputs = []
    for asymmetric in (False, True):
        way: dict[str, Any] = {"asymmetric_quantize_inputs": asymmetric}
        for axis, bits in [(None, 8), (0, 8), (0, 4)]:
            inputs = [x, codes(net, 6, 16, axis=axis, bits=bits), net.operand(6)]
            outputs.append(net.compute("FULLY_CONNECTED", inputs, "FullyConnected", **way))
        outputs.append(net.compute("BATCH_MATMUL", [x, codes(net, 16, 5)], "BatchMatMul", **way))
    return net.case(*outputs)


@in_types("float32")
def embeddings_in_codes(net: TfliteModel) -> Case:
    ids = net.indices(9, 12)
    tables = [codes(net, 9, 6, axis=axis, bits=bits) for axis in (None, 0) for bits in (8, 4)]
    return net.case(*[net.compute("EMBEDDING_LOOKUP", [ids, table]) for table in tables])


@in_types("float32")
def weights_in_blocks(net: TfliteModel) -> Case:
    halves = net.random.uniform(0.01, 0.1, (8, 2)).astype(np.float16)
    scales, weights = net.constant(halves), codes(net, 8, 64, bits=4)
    packed = net.model.buffers[-1].data
    nibbles = np.stack([packed << 4, packed], axis=-1).view(np.int8) >> 4
    reals = nibbles.reshape(8, 64) * halves.astype(np.float32).repeat(32, axis=1)
    quantization = net.graph.tensors[weights].quantization = schema.QuantizationParametersT()
    quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    quantization.details = schema.BlockwiseQuantizationT()
    quantization.details.scales, quantization.details.blockSize = scales, 32
    quantization.details.zeroPoints = -1
    # Rows of whole 32nds from -4 up to just under 4 lose nothing when they are rounded to 8 bits.
    rows = (np.c_[[[-128, 127]] * 3, net.random.integers(-128, 128, (3, 62))] / 32).astype("f4")
    ids = np.array([7, 0, 3, 3], np.int32)
    product = net.compute("FULLY_CONNECTED", [net.given(rows), weights, -1], "FullyConnected")
    picked = net.compute("EMBEDDING_LOOKUP", [net.given(ids), weights])
    return net.computed_case({product: rows @ reals.T, picked: reals[ids]})


def sparse_level(size: int, kept: Array | None = None, kind: str = "Int32") -> Any:
    """A dense level, or one that lists the true elements of each of the rows of `kept`."""
    level = schema.DimensionMetadataT()
    level.denseSize = size
    if kept is not None:
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = getattr(schema.SparseIndexVector, f"{kind}Vector")
        level.arrayIndicesType = level.arraySegmentsType
        level.arraySegments, level.arrayIndices = (
            getattr(schema, f"{kind}VectorT")() for _ in range(2)
        )
        level.arraySegments.values = [0, *kept.sum(axis=1).cumsum().tolist()]
        level.arrayIndices.values = kept.nonzero()[1].tolist()
    return level


def sparse_matrix(net: TfliteModel, block: int, kind: str, dtype: str = "float32") -> int:
    """[6,8], with about half of its blocks of 1 by `block` elements."""
    kept = net.draw([6, 8 // block], bool, 1)
    index = net.constant(net.draw([int(kept.sum()) * block], dtype, 1))
    tensor = net.graph.tensors[index]
    tensor.shape, tensor.sparsity = [6, 8], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder = [0, 1]
    tensor.sparsity.dimMetadata = [sparse_level(6), sparse_level(0, kept, kind)]
    if block > 1:
        tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = [0, 1, 2], [1]
        tensor.sparsity.dimMetadata.append(sparse_level(block))
    return index


@in_types("float32")
def sparse_weights(net: TfliteModel) -> Case:
    x = net.input(3, 8)
    halves = net.move("DENSIFY", [sparse_matrix(net, 2, "Uint8", "float16")])
    matrices = [
        net.compute("DEQUANTIZE", [halves]),
        net.move("DENSIFY", [sparse_matrix(net, 1, "Uint16")]),
        sparse_matrix(net, 4, "Int32"),
    ]
    return net.case(
        *[
            net.compute("FULLY_CONNECTED", [x, w, net.operand(6)], "FullyConnected")
            for w in matrices
        ]
    )


@in_types("float32")
def mediapipe_transposed_convolution(net: TfliteModel) -> Case:
    x = net.input(1, 4, 5, 3)
    outputs = []
    for kernel, padding, size in [(2, 1, [8, 10]), (3, 2, [9, 11]), (4, 1, [8, 10])]:
        inputs = [x, *net.weights(x, 2, kernel, kernel, 3)]
        outputs.append(net.compute("Convolution2DTransposeBias", inputs))
        net.graph.tensors[outputs[-1]].shape = [1, *size, 2]
        net.graph.operators[-1].customOptions = np.array([padding, 2, 2], np.int32).view(np.uint8)
    return net.case(*outputs)
