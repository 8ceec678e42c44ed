"""Random TFLite graphs, in which layers read each other's transposed, cut and broadcast results."""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .case import Case
from .tflite import TfliteModel, strides

MAX_ELEMENTS = 2000


class Known(NamedTuple):
    tensor: int
    shape: list[int]


class RandomGraph:
    """Each method of STEPS adds layers after `x`, and gives None if its shape does not suit."""

    def __init__(self, dtype: str, seed: int) -> None:
        self.net = TfliteModel(dtype, seed)
        self.random = random.Random(seed)
        self.is_float = dtype == "float32"
        self.known = [self.fresh(self.sizes(rank)) for rank in (4, self.random.randint(1, 3))]

    def sizes(self, count: int) -> list[int]:
        return [self.random.choice([1, 2, 3, 4, 5, 8]) for _ in range(count)]

    def flip(self) -> bool:
        return self.random.random() < 0.5

    def fresh(self, shape: list[int]) -> Known:
        return Known(self.net.input(*shape), shape)

    def axis(self, x: Known) -> int:
        return self.random.randrange(-len(x.shape), len(x.shape))

    def partner(self, x: Known) -> int:
        """Something that broadcasts to x's shape: an earlier result, an input or a constant."""
        fitting = [
            y.tensor
            for y in self.known
            if y is not x
            and len(y.shape) <= len(x.shape)
            and all(a in (1, b) for a, b in zip(y.shape[::-1], x.shape[::-1], strict=False))
        ]
        if fitting and self.flip():
            return self.random.choice(fitting)
        shape = [self.random.choice([1, size]) for size in x.shape[self.axis(x) :]]
        return self.net.input(*shape) if self.flip() else self.net.operand(*shape)

    def function(self, x: Known) -> Known:
        spans = {"TANH": (-1, 1), "LOGISTIC": (0, 1), "ABS": (0, 7), "RELU6": (0, 6)}
        if self.is_float:
            spans |= dict.fromkeys(["GELU", "ELU", "NEG", "SIN", "HARD_SWISH"], (0, 0))
        name = self.random.choice(list(spans))
        return Known(self.net.compute(name, [x.tensor], span=spans[name]), x.shape)

    def arithmetic(self, x: Known) -> Known:
        name = self.random.choice(["ADD", "SUB", "MUL"])
        inputs = self.random.sample([x.tensor, self.partner(x)], 2)
        fused: dict[str, Any] = {"fused_activation_function": self.random.choice([0, 0, 1, 3])}
        return Known(self.net.compute(name, inputs, name.title(), **fused), x.shape)

    def select(self, x: Known) -> Known | None:
        if math.prod(x.shape) == 1:  # LiteRT would not broadcast
            return None
        name = self.random.choice(["LESS", "GREATER_EQUAL"])
        truths = self.net.compute(name, [x.tensor, self.net.input(x.shape[-1])], dtype=bool)
        chosen = self.net.like(x.tensor)
        self.net.layer("SELECT_V2", [truths, x.tensor, self.partner(x)], [chosen], "")
        return Known(chosen, x.shape)

    def transpose(self, x: Known) -> Known:
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        moved = self.net.move("TRANSPOSE", [x.tensor, self.net.integers(order)])
        return Known(moved, [x.shape[axis] for axis in order])

    def reshape(self, x: Known) -> Known:
        left, shape = math.prod(x.shape), []
        for _ in range(self.random.choice([0, 1, 2, 3, 3, 3, 4])):
            shape.append(self.random.choice([n for n in range(1, 13) if left % n == 0]))
            left //= shape[-1]
        target = self.net.integers([*shape, -1])
        return Known(self.net.move("RESHAPE", [x.tensor, target]), [*shape, left])

    def slice(self, x: Known) -> Known:
        begin = [self.random.randrange(size) for size in x.shape]
        steps = [self.random.choice([1, 1, 2, -1]) for _ in x.shape]
        begin = [at // 3 if step > 0 else at for at, step in zip(begin, steps, strict=True)]
        inputs = [x.tensor, *map(self.net.integers, (begin, begin, steps))]
        part = self.net.move("STRIDED_SLICE", inputs, "StridedSlice", end_mask=31)
        terms = zip(x.shape, begin, steps, strict=True)
        return Known(part, [len(range(size)[at::step]) for size, at, step in terms])

    def join(self, x: Known) -> Known:
        axis, shape = self.axis(x), list(x.shape)
        shape[axis] *= 2
        mirrored = self.net.move("REVERSE_V2", [x.tensor, self.net.integers([self.axis(x)])])
        both = self.net.move("CONCATENATION", [mirrored, x.tensor], "Concatenation", axis=axis)
        return Known(both, shape)

    def pad(self, x: Known) -> Known:
        amounts = [[self.random.choice([0, 0, 1, 2]) for _ in range(2)] for _ in x.shape]
        shape = [size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]
        return Known(self.net.move("PAD", [x.tensor, self.net.integers(amounts)]), shape)

    def broadcast(self, x: Known) -> Known:
        shape = [*[2] * (len(x.shape) < 4), *[3 if size == 1 else size for size in x.shape]]
        return Known(self.net.move("BROADCAST_TO", [x.tensor, self.net.integers(shape)]), shape)

    def gather(self, x: Known) -> Known:
        axis = self.axis(x) % len(x.shape)
        counts = self.sizes(self.random.randint(1, 1 + (len(x.shape) < 4)))
        indices = self.net.random.integers(0, x.shape[axis], counts).astype(np.int32)
        inputs = [x.tensor, self.net.given(indices) if self.flip() else self.net.constant(indices)]
        shape = [*x.shape[:axis], *counts, *x.shape[axis + 1 :]]
        return Known(self.net.move("GATHER", inputs, "Gather", axis=axis), shape)

    def reduce(self, x: Known) -> Known:
        axes = {self.axis(x) % len(x.shape) for _ in range(2)}
        keep = self.flip() or len(axes) == len(x.shape)
        # The reference kernel of LiteRT 1.2 sums int8 wrongly.
        name = self.random.choice(["MEAN", "REDUCE_MAX", "REDUCE_MIN", *["SUM"] * self.is_float])
        add: Callable[..., int] = self.net.move if "_" in name else self.net.compute
        result = add(name, [x.tensor, self.net.integers(sorted(axes))], "Reducer", keep_dims=keep)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
        return Known(result, shape)

    def running_sum(self, x: Known) -> Known | None:
        if not self.is_float:
            return None
        way: dict[str, Any] = {"exclusive": self.flip(), "reverse": self.flip()}
        inputs = [x.tensor, self.net.integers(self.axis(x))]
        return Known(self.net.compute("CUMSUM", inputs, "Cumsum", **way), x.shape)

    def top(self, x: Known) -> Known:
        k = self.random.randint(1, x.shape[-1])
        outputs = [self.net.like(x.tensor), self.net.tensor([], np.int32, None)]
        self.net.layer("TOPK_V2", [x.tensor, self.net.integers(k)], outputs, "")
        return Known(outputs[0], [*x.shape[:-1], k])

    def softmax(self, x: Known) -> Known:
        return Known(self.net.compute("SOFTMAX", [x.tensor], "Softmax", (0, 1), beta=1), x.shape)

    def dense(self, x: Known) -> Known:
        (units,) = self.sizes(1)
        inputs = [x.tensor, *self.net.weights(x.tensor, units, x.shape[-1])]
        result = self.net.compute("FULLY_CONNECTED", inputs, "FullyConnected", keep_num_dims=True)
        return Known(result, [*x.shape[:-1], units])

    def product(self, x: Known) -> Known | None:
        if len(x.shape) < 2:
            return None
        way: dict[str, Any] = {"adj_x": self.flip(), "adj_y": self.flip()}
        rows, terms = x.shape[-2:][:: -1 if way["adj_x"] else 1]
        (columns,) = self.sizes(1)
        # LiteRT 1.2 leaves part of the result unwritten if it broadcasts y over a transposed x.
        batches = [size if way["adj_x"] or self.flip() else 1 for size in x.shape[:-2]]
        shape = [*batches, *[terms, columns][:: -1 if way["adj_y"] else 1]]
        y = self.net.input(*shape, bound=1) if self.flip() else self.net.operand(*shape)
        result = self.net.compute("BATCH_MATMUL", [x.tensor, y], "BatchMatMul", **way)
        return Known(result, [*x.shape[:-2], rows, columns])

    def window(self, x: Known) -> Known | None:
        if len(x.shape) != 4:
            return None
        n, h, w, c = x.shape
        stride, kernel = self.random.randint(1, 2), self.random.randint(1, 3)
        if self.flip():
            (filters,) = self.sizes(1)
            result, c = self.net.conv(x.tensor, filters, kernel, kernel, c, stride=stride), filters
        else:
            name = self.random.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
            size = {"filter_height": kernel, "filter_width": 2, **strides(stride, stride)}
            result = self.net.move(name, [x.tensor], "Pool2D", **size)
        return Known(result, [n, -(-h // stride), -(-w // stride), c])


STEPS: list[Callable[[RandomGraph, Known], Known | None]] = [
    *[RandomGraph.function, RandomGraph.arithmetic, RandomGraph.transpose, RandomGraph.window] * 2,
    *(RandomGraph.select, RandomGraph.reshape, RandomGraph.slice, RandomGraph.join),
    *(RandomGraph.pad, RandomGraph.broadcast, RandomGraph.gather, RandomGraph.reduce),
    *(RandomGraph.running_sum, RandomGraph.top, RandomGraph.softmax),
    *(RandomGraph.dense, RandomGraph.product),
]


def random_case(dtype: str, seed: int, steps: int = 16) -> Case:
    """The outputs are the results that no step started from."""
    graph = RandomGraph(dtype, seed)
    unread: list[Known] = []
    for _ in range(steps):
        small = [x for x in graph.known if math.prod(x.shape) <= MAX_ELEMENTS]
        x = graph.random.choice(small[-3:])
        if result := graph.random.choice(STEPS)(graph, x):
            graph.known.append(result)
            unread = [*(y for y in unread if y is not x), result]
    return graph.net.case(*[y.tensor for y in unread])
