"""Layers on codes: dynamic quantization, packed weights and the QOperator form."""

import numpy as np
from onnx import TensorProto, helper

from ..case import Case
from ..onnx_model import OnnxModel
from .registry import in_opsets

INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, (TensorProto.INT4, TensorProto.UINT4))

# Of codes as floats, the largest of which is 128 or more: they may differ by 1, and not by 2.
ONE_CODE = 1 / 128


def scales(net: OnnxModel, *shape: int) -> str:
    return net.constant(net.random.uniform(0.002, 0.004, shape))


@in_opsets(13)
def dynamic_quantization(net: OnnxModel) -> Case:
    """Signed weights have 7 bits, since ONNX Runtime's sums may saturate on x86-64 with 8."""
    x = net.input(1, 3, 5, 6)
    codes, scale, zero = net.several(3, "DynamicQuantizeLinear", x)
    signed = net.codes(6, 4, dtype=np.int8, bits=7)
    sums = net("MatMulInteger", codes, signed, zero)
    return net.case(
        codes,
        net("Mul", net("Cast", sums, to=TensorProto.FLOAT), net("Mul", scale, scales(net, 4))),
        net("MatMulInteger", codes, net.codes(6, 4), zero, net.codes(4)),
        net("ConvInteger", codes, net.codes(4, 3, 3, 3), zero, net.codes(), pads=[1] * 4),
        net("ConvInteger", codes, net.codes(3, 1, 2, 2), zero, group=3, strides=[2, 1]),
        net("com.microsoft.DynamicQuantizeMatMul", x, signed, scales(net, 4), "", net.weights(4)),
        net("com.microsoft.MatMulIntegerToFloat", codes, signed, scale, scales(net, 4), zero),
    )


@in_opsets(21)
def packed_weights(net: OnnxModel) -> Case:
    x, rows = net.input(2, 3, 40), net.given([[4, 0, 2]])
    outputs = []
    for bits in (4, 8):
        weights = [net.codes(5, 3, 2 * bits), scales(net, 5, 3)]
        for more in ([], [net.codes(5, (3 * bits + 7) // 8), "", net.weights(5)]):
            form = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
            outputs.append(net("com.microsoft.MatMulNBits", x, *weights, *more, **form))
    for dtype, bits in ((INT4, 4), (UINT4, 4), (np.int8, 8), (np.uint8, 8)):
        codes, zeros = (net.codes(count, 5, dtype=dtype, bits=bits) for count in (40, 3))
        matrix = net("DequantizeLinear", codes, scales(net, 3, 5), zeros, axis=0, block_size=16)
        outputs.append(net("MatMul", x, matrix))
    table = [net.codes(5, 32, dtype=INT4, bits=4), scales(net, 5, 2)]
    return net.case(
        *outputs,
        net("Gather", net("DequantizeLinear", *table, axis=1, block_size=16), rows),
        net("com.microsoft.GatherBlockQuantized", table[0], rows, table[1], block_size=16),
    )


@in_opsets(13, tolerance=ONE_CODE)
def quantized_operators(net: OnnxModel) -> Case:
    def quant(scale: float, zero: int = 128) -> list[str]:
        return [net.constant(scale), net.constant(zero, np.uint8)]

    def weights(*shape: int) -> list[str]:
        return [net.codes(*shape, dtype=np.int8, bits=7), scales(net), net.constant(0, np.int8)]

    def runtime(op: str, *inputs: str, **attributes: object) -> str:
        return net(f"com.microsoft.{op}", *inputs, **attributes)

    x, y = ([net.input(1, 4, 5, 6, dtype=np.uint8), *quant(0.03, zero)] for zero in (120, 131))
    rows = [net.input(3, 6, dtype=np.uint8), *quant(0.02)]
    bias, wide = net.codes(5, dtype=np.int32, bits=12), quant(0.05)
    outputs = [
        net("QLinearConv", *x, *weights(5, 4, 3, 3), *wide, bias, pads=[1] * 4),
        net("QLinearMatMul", *x, *weights(6, 5), *wide),
        runtime("QGemm", *rows, *weights(5, 6), bias, *wide, transB=1),
        runtime("QLinearAdd", *x, *y, *wide),
        runtime("QLinearMul", *x, *y, *wide),
        runtime("QLinearWhere", net.given([0, 1, 1, 0, 1, 0], np.bool_), *x, *y, *wide),
        runtime("QLinearConcat", *wide, *x, *y, axis=1),
        runtime("QLinearAveragePool", *x, *wide, kernel_shape=[2, 2]),
        runtime("QLinearGlobalAveragePool", *x, *quant(0.01, 160)),
        runtime("QLinearLeakyRelu", *x, *wide, alpha=0.2),
        runtime("QLinearSigmoid", *x, *quant(1 / 256, 0)),
        runtime("QLinearSoftmax", *x, *quant(1 / 256, 0), axis=-1, opset=13),
        runtime("QuantizeLinear", runtime("DequantizeLinear", *x), *wide),
    ]
    return net.case(*[net("Cast", codes, to=TensorProto.FLOAT) for codes in outputs])


@in_opsets(13, tolerance=0.02)
def quantized_lstm(net: OnnxModel) -> Case:
    """ONNX Runtime rounds the input and each state to 8 bits, and we do not."""
    weights = [net.codes(1, count, 16, dtype=np.int8, bits=7) for count in (3, 4)]
    quant = [scales(net, 1), net.constant([0], np.int8)]
    inputs = [net.input(5, 2, 3), *weights, net.weights(1, 32), *[""] * 4, *quant, *quant]
    return net.case(net("com.microsoft.DynamicQuantizeLSTM", *inputs, hidden_size=4))
