"""What a file may hold, whatever its operators."""

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from ..case import Case
from ..onnx_model import OnnxModel
from .registry import image, in_opsets


@in_opsets(13)
def nodes_in_reverse(net: OnnxModel) -> Case:
    x = image(net)
    y = net("Add", net("Relu", x), net.conv(net("Tanh", x), 6, 6, 1, 1))
    net.graph.node.reverse()
    return net.case(y)


@in_opsets(13)
def empty_tensors(net: OnnxModel) -> Case:
    x, ints = net.input(2, 3, 4), net.integers
    nothing = net("Relu", net("Slice", x, ints([2]), ints([2]), ints([1])))
    cache = net("Transpose", net.input(2, 4, 0), perm=[0, 2, 1])
    return net.case(
        net("Concat", cache, x, nothing, axis=1),
        net("Add", x, net("ReduceSum", nothing, ints([1]))),
        net("Add", net("MatMul", net("Transpose", nothing, perm=[0, 2, 1]), cache), net.input(4)),
    )


@in_opsets(17, tolerance=2**-9)
def f16_inside_casts(net: OnnxModel) -> Case:
    def halves(*shape: int) -> str:
        return net.constant(net.random.uniform(-0.5, 0.5, shape), np.float16)

    x = net("Cast", net.input(1, 3, 5, 6), to=TensorProto.FLOAT16)
    x = net("LayerNormalization", net("Conv", x, halves(4, 3, 1, 1)), halves(6), halves(6))
    return net.case(net("Cast", net("MatMul", x, halves(6, 2)), to=TensorProto.FLOAT))


@in_opsets(13)
def branch_by_shape(net: OnnxModel) -> Case:
    x = net.input(2, 3)
    branches = {
        name: helper.make_graph(
            [helper.make_node(op, [x], [op])], op, [], [ValueInfoProto(name=op)]
        )
        for name, op in (("then_branch", "Relu"), ("else_branch", "Tanh"))
    }
    is_single = net("Equal", net("Gather", net("Shape", x), net.integers(0)), net.integers(1))
    return net.case(net("If", is_single, **branches))
