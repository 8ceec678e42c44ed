"""The layers that ONNX Runtime's optimizers write."""

import numpy as np

from ..case import Case
from ..onnx_model import OnnxModel
from .registry import image, in_opsets

OWN = "com.microsoft."


@in_opsets(17)
def fused_layers(net: OnnxModel) -> Case:
    x, skip, row = net.input(2, 3, 8), net.input(2, 3, 8), net.weights(8)
    ids = [net.given(net.random.integers(count, size=(2, 3)), np.int32) for count in (9, 2)]
    tables = [net.weights(count, 8) for count in (9, 5, 2)]
    mask = net.given([[1, 1, 1], [1, 1, 0]], np.int32)
    clip = {"activation": "Clip", "activation_params": [-0.5, 1.0]}
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    return net.case(
        net(OWN + "FusedConv", image(net), net.weights(4, 6, 3, 3), net.weights(4), **clip),
        net(OWN + "FusedGemm", net.input(3, 5), net.weights(5, 8), row, **leaky),
        net(OWN + "FusedMatMul", x, skip, transB=1, alpha=0.5),
        *[net(OWN + op, x) for op in ("Gelu", "QuickGelu")],
        *[net(OWN + op, x, row) for op in ("BiasGelu", "FastGelu")],
        *net.several(4, OWN + "SkipLayerNormalization", x, skip, row, net.weights(8), row)[::3],
        net(OWN + "SkipSimplifiedLayerNormalization", x, skip, row, epsilon=0.01),
        *net.several(2, OWN + "EmbedLayerNormalization", *ids, *tables, row, net.weights(8), mask),
    )


@in_opsets(17)
def fused_attention(net: OnnxModel) -> Case:
    x, bias = net.input(2, 3, 8), net.weights(24)
    mask, lengths = net.given([[1, 1, 1], [1, 0, 1]], np.int32), net.given([3, 2], np.int32)
    own = [x, net.weights(8, 24), bias]
    codes = [net.input(2, 3, 8, dtype=np.uint8), net.codes(8, 24, dtype=np.int8, bits=7), bias]
    quant = [net.constant(0.02), net.constant(0.01), mask, net.constant(120, np.uint8)]
    memory, past = net.input(2, 3, 8), [net.input(2, 2, 4, 4) for _ in range(2)]
    tables = [net.weights(9, 2), net.weights(9, 2)]
    return net.case(
        *[net(OWN + "Attention", *own, hidden, num_heads=2) for hidden in (mask, lengths)],
        *net.several(
            2, OWN + "Attention", *own, "", net.input(2, 2, 2, 4, 4), num_heads=2, unidirectional=1
        ),
        net(OWN + "QAttention", *codes, *quant, num_heads=2),
        net(OWN + "MultiHeadAttention", x, memory, memory, bias, mask, num_heads=2),
        *net.several(3, OWN + "MultiHeadAttention", x, x, memory, "", "", "", *past, num_heads=2),
        net(OWN + "RotaryEmbedding", x, net.given([[0, 1, 2], [8, 3, 5]]), *tables),
    )


@in_opsets(17)
def grouped_attention(net: OnnxModel) -> Case:
    tables = [net.weights(9, 8), net.weights(9, 8)]
    outputs = []
    for earlier, new in ((0, 3), (4, 1)):
        inputs = [net.input(1, new, 16 * heads) for heads in (4, 2, 2)]
        inputs += [net.input(1, 2, earlier, 16) for _ in range(2)]
        inputs += [net.given([earlier + new - 1], np.int32), net.constant(earlier + new, np.int32)]
        form = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
        outputs += net.several(3, OWN + "GroupQueryAttention", *inputs, *tables, **form)
    return net.case(*outputs)
