"""Random ONNX graphs. A layer is drawn blindly, and stays if ONNX Runtime can run it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from .case import Array, Case
from .onnx_model import INVALID_FOR_ONNXRUNTIME, OnnxModel, run_onnxruntime

UNARY = "Relu Sigmoid Tanh Erf Abs Neg Sin Softplus HardSwish LeakyRelu Gelu Elu Identity"
REDUCTIONS = "Sum Mean Max Min L1 L2 LogSumExp"
MAX_ELEMENTS, MAX_MAGNITUDE = 4000, 100


class RandomGraph(OnnxModel):
    """Each kind of layer is a method that takes a float tensor and its shape, and gives another."""

    def __init__(self, seed: int) -> None:
        super().__init__(opset=21)
        self.random = np.random.default_rng(seed)
        self.values: dict[str, Array] = {}

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def number(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def axis(self, shape: list[int]) -> int:
        return self.number(-len(shape), len(shape) - 1)

    def partner(self, shape: list[int]) -> str:
        """An earlier tensor of this shape, a constant or an input."""
        alike = [name for name, values in self.values.items() if list(values.shape) == shape]
        if alike and self.number(0, 2):
            return str(self.pick(*alike))
        return str(self.pick(self.weights, self.weights, self.input)(*shape))

    def broadcasting(self, shape: list[int]) -> str:
        if self.number(0, 1):
            shape = [self.pick(size, 1) for size in shape[self.number(0, len(shape)) :]]
        return self.partner(shape)

    def unary(self, x: str, _: list[int]) -> str:
        return self(self.pick(*UNARY.split()), x)

    def binary(self, x: str, shape: list[int]) -> str:
        operands = [x, self.broadcasting(shape)][:: self.pick(1, -1)]
        return self(self.pick("Add", "Add", "Mul", "Sub", "Max", "Min"), *operands)

    def choice(self, x: str, shape: list[int]) -> str:
        holds = self(self.pick("Less", "GreaterOrEqual"), x, self.weights(shape[-1]))
        if self.number(0, 1):
            return self("Where", holds, x, self.broadcasting(shape))
        return self("Mul", x, self("Cast", self("Not", holds), to=TensorProto.FLOAT))

    def reduction(self, x: str, shape: list[int]) -> str:
        axes = self.random.permutation(len(shape))[: self.number(1, 2)]
        op = f"Reduce{self.pick(*REDUCTIONS.split())}"
        return self(op, x, self.integers(axes), keepdims=self.number(0, 1))

    def along_axis(self, x: str, shape: list[int]) -> str:
        op, axis = self.pick("Softmax", "LogSoftmax", "CumSum", "TopK"), self.axis(shape)
        if op == "CumSum":
            return self(op, x, self.integers(axis), reverse=self.number(0, 1))
        if op == "TopK":
            return self.several(2, op, x, self.integers([self.number(1, shape[axis])]), axis=axis)[
                0
            ]
        return self(op, x, axis=axis)

    def norm(self, x: str, shape: list[int]) -> str:
        if len(shape) > 2 and self.number(0, 1):
            weights = [self.weights(shape[1]) for _ in range(2)]
            return self("InstanceNormalization", x, *weights, epsilon=0.1)
        axis = self.axis(shape)
        weights = [self.weights(*shape[axis:]) for _ in range(self.number(1, 2))]
        return self("LayerNormalization", x, *weights, axis=axis, epsilon=0.1)

    def product(self, x: str, shape: list[int]) -> str:
        stack = [self.pick(size, 1) for size in shape[self.number(0, len(shape)) : -2]]
        return self("MatMul", x, self.partner([*stack, shape[-1], self.number(1, 9)]))

    def window(self, x: str, shape: list[int]) -> str:
        if len(shape) not in (3, 4):
            return self("Reshape", x, self.integers([1, shape[0], -1, 1]))
        kernel = [self.number(1, min(size, 3)) for size in shape[2:]]
        form = {
            "strides": [self.number(1, 2) for _ in kernel],
            "pads": [self.number(0, size - 1) for size in kernel * 2],
        }
        op = self.pick("Conv", "Conv", "MaxPool", "AveragePool")
        if op != "Conv":
            return self(op, x, kernel_shape=kernel, **form)
        group = self.pick(1, shape[1])
        return self.conv(
            x, group * self.number(1, 4), shape[1] // group, *kernel, group=group, **form
        )

    def decomposed_norm(self, x: str, shape: list[int]) -> str:
        """A layer or RMS norm as exporters write it, or something that only looks like one."""
        axes = [self.integers([self.pick(-1, -1, -1, self.axis(shape))]) for _ in range(2)]
        if self.number(0, 2):
            x = self("Sub", x, self("ReduceMean", x, axes[0]))
        square = self("Pow", x, self.constant(2)) if self.number(0, 1) else self("Mul", x, x)
        root = self("Sqrt", self("Add", self("ReduceMean", square, axes[1]), self.constant(0.1)))
        y = self("Div", x, root) if self.number(0, 1) else self("Mul", self("Reciprocal", root), x)
        for op in ("Mul", "Add")[: self.number(0, 2)]:
            y = self(op, y, self.weights(shape[-1]) if self.number(0, 2) else self.partner(shape))
        return y

    def decomposed_gelu(self, x: str, _: list[int]) -> str:
        inner = self("Div", x, self.constant(self.pick(2**0.5, 2**0.5, 1.41)))
        factors = [x, self("Add", self("Erf", inner), self.constant(1)), self.constant(0.5)]
        a, b, c = self.random.permutation(factors).tolist()
        return self("Mul", self("Mul", a, b), c)

    def decomposed_attention(self, x: str, shape: list[int]) -> str:
        stack, count = [self.pick(size, size, 1) for size in shape[:-2]], self.number(1, 5)
        scores = self("MatMul", x, self.partner([*stack, shape[-1], count]))
        scores = self(self.pick("Mul", "Div"), scores, self.constant(self.pick(0.3, 2, -1)))
        if self.number(0, 1):
            scores = self("Add", scores, self.broadcasting([*shape[:-1], count]))
        if self.number(0, 1):
            visible = self.given(self.random.integers(2, size=[*shape[-2:-1], count]), np.bool_)
            scores = self("Where", visible, scores, self.constant(self.pick(-1e4, -3e38)))
        shares = self("Softmax", scores, axis=self.pick(-1, -1, -1, 0))
        return self("MatMul", shares, self.partner([*stack, count, self.number(1, 5)]))

    def transpose(self, x: str, shape: list[int]) -> str:
        return self("Transpose", x, perm=self.random.permutation(len(shape)).tolist())

    def reshape(self, x: str, shape: list[int]) -> str:
        sizes = [1] * self.number(1, 5)
        for size in shape:
            for factor in (2, size // 2) if size % 2 == 0 else (size,):
                sizes[self.axis(sizes)] *= factor
        sizes[self.axis(sizes)] = -1
        return self("Reshape", x, self.integers(sizes))

    def part(self, x: str, shape: list[int]) -> str:
        axis = self.axis(shape)
        ends = [self.number(-shape[axis] - 1, shape[axis] + 1) for _ in range(2)]
        step = self.pick(1, 1, 2, -1, -2)
        return self("Slice", x, *[self.integers([number]) for number in (*ends, axis, step)])

    def growth(self, x: str, shape: list[int]) -> str:
        op, axis = self.pick("Concat", "Concat", "Pad", "Tile", "Expand"), self.axis(shape)
        if op == "Concat":
            return self(op, x, self.partner(shape), axis=axis)
        if op == "Pad":
            pads = self.integers([self.number(0, min(2, shape[axis] - 1)) for _ in range(2)])
            mode = self.pick("constant", "reflect", "edge")
            return self(op, x, pads, "", self.integers([axis]), mode=mode)
        counts = [self.number(1, 2) if op == "Tile" or size == 1 else 1 for size in shape]
        return self(op, x, self.integers(counts))

    def gather(self, x: str, shape: list[int]) -> str:
        op, axis = self.pick("Gather", "GatherElements"), self.axis(shape)
        sizes = shape if op == "GatherElements" else self.pick([], [3], [2, 2])
        places = self.random.integers(-shape[axis], shape[axis], sizes)
        return self(op, x, self.pick(self.given, self.integers)(places), axis=axis)

    def evaluate(self, nodes: list[onnx.NodeProto], output: str) -> Array:
        known = {**self.inputs, **self.values}
        known.update((t.name, numpy_helper.to_array(t)) for t in self.graph.initializer)
        read = {name for node in nodes for name in node.input if name in known}
        alone = OnnxModel(self.opset)
        alone.graph.node.extend(nodes)
        alone.graph.initializer.extend(numpy_helper.from_array(known[name], name) for name in read)
        return run_onnxruntime(alone.case(output))[output]

    def try_layer(self, add: Callable[[str, list[int]], str]) -> None:
        first = len(self.graph.node)
        x = self.pick(*list(self.values)[-3:])
        y = add(x, list(self.values[x].shape))
        try:
            values = self.evaluate(self.graph.node[first:], y)
        except INVALID_FOR_ONNXRUNTIME:
            values = np.empty(0)
        if values.ndim and 0 < values.size <= MAX_ELEMENTS and np.abs(values).max() < MAX_MAGNITUDE:
            self.values[y] = values
        else:
            del self.graph.node[first:]


def random_case(seed: int, layers: int = 14) -> Case:
    """Its nodes are in any order, and some are dead."""
    net = RandomGraph(seed)
    x = net.input(*[net.number(1, 6) for _ in range(net.number(2, 4))])
    net.values[x] = net.inputs[x]
    kinds = [net.unary, net.binary, net.binary, net.choice, net.reduction, net.along_axis]
    kinds += [net.norm, net.product, net.window, net.window, net.transpose, net.transpose]
    kinds += [net.reshape, net.part, net.growth, net.gather]
    kinds += [net.decomposed_norm, net.decomposed_gelu, net.decomposed_attention]
    for _ in range(layers):
        net.try_layer(net.pick(*kinds))
    read = {name for node in net.graph.node for name in node.input}
    *earlier, last = net.values
    outputs = [name for name in earlier if net.random.random() < (0.1 if name in read else 0.8)]
    net.graph.node.sort(key=lambda _: net.random.random())
    return net.case(*outputs, last)
