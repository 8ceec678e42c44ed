"""Layers that compute element by element."""

from itertools import permutations

import numpy as np

from ..case import Case
from ..tflite import RELU6, TfliteModel
from .registry import in_types

COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


@in_types("float32")
def functions(net: TfliteModel) -> Case:
    x, positive = net.input(2, 3, 17), net.positive(3, 1)
    halves = net.given(np.arange(-3, 3, 0.25, dtype=np.float32))
    return net.case(
        *[net.compute(name, [x]) for name in ("ELU", "ABS", "SQUARE", "NEG", "SIN", "COS")],
        *[net.compute(name, [halves]) for name in ("SIGN", "FLOOR", "CEIL", "ROUND")],
        *[net.compute(name, [positive]) for name in ("LOG", "SQRT", "RSQRT")],
        *[net.compute("GELU", [x], "Gelu", approximate=way) for way in (False, True)],
        *[net.compute("POW", [positive, y]) for y in (x, net.constant(np.array(-0.5, "f4")))],
        net.compute("POW", [x, net.constant(np.array([3], "f4"))]),
        net.compute("ATAN2", [x, net.input(2, 3, 17)]),
        net.compute("ATAN2", [halves, net.compute("FLOOR", [halves])]),
    )


@in_types("int8")
def functions_of_codes(net: TfliteModel) -> Case:
    x = net.given(np.arange(-128, 128, dtype=np.int8), net.spanning(-3, 4))
    positive = net.given(np.arange(-127, 128, dtype=np.int8), net.spanning(0, 5))
    return net.case(
        net.compute("ABS", [x], span=(0, 4.3)),
        net.compute("EXP", [x], span=(0, 30)),
        net.compute("ELU", [x], span=(-1, 4.2)),
        *[net.compute("GELU", [x], "Gelu", (-0.2, 4), approximate=way) for way in (False, True)],
        *[net.compute(name, [positive], span=(-3, 5)) for name in ("LOG", "RSQRT")],
        net.compute("SQUARED_DIFFERENCE", [x, net.input(9, 1)], span=(0, 40)),
    )


@in_types("int8")
def square_root_of_codes(net: TfliteModel) -> Case:
    steps = np.arange(256)
    x = net.given((steps - 128).astype(np.int8), (1 / 64, -128))
    root = net.compute("SQRT", [x], span=(0, 2))
    return net.computed_case({root: (np.floor(np.sqrt(steps / 64) * 128) - 128).astype(np.int8)})


@in_types("uint8")
def division_of_codes(net: TfliteModel) -> Case:
    # LiteRT's shifts overflow where a quotient is far below one step, so no dividend is near 0.
    x = net.given(np.r_[0:100:3, 130:256:3].astype(np.uint8)[:, None], net.spanning(-3.6, 4.4))
    return net.case(net.compute("DIV", [x, net.positive(1, 64)], "Div"))


@in_types("float32", "int32")
def arithmetic(net: TfliteModel) -> Case:
    x, y = net.input(2, 3, 4, 5, bound=20), net.positive(3, 1, 5)
    negative = net.compute("NEG", [y])
    return net.case(
        *[
            net.compute(name, [x, y], name.title(), fused_activation_function=activation)
            for name in ("ADD", "SUB", "MUL", "DIV")
            for activation in (0, RELU6)
        ],
        *[net.compute(name, [x, z]) for name in ("FLOOR_DIV", "FLOOR_MOD") for z in (y, negative)],
        *[net.compute(name, [x, y]) for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")],
        *[net.compute(name, [x]) for name in ("ABS", "SIGN")],
        net.compute("ADD_N", [x, net.input(2, 3, 4, 5), x]),
    )


@in_types("int32")
def powers_and_bits(net: TfliteModel) -> Case:
    x = net.input(4, 9, bound=6)
    return net.case(
        net.compute("POW", [x, net.indices(9, 9)]),
        net.compute("BITWISE_XOR", [x, net.input(4, 1, bound=1e9)]),
    )


@in_types("float32", "int32", "int64", "uint8", "int8")
def comparing_and_selecting(net: TfliteModel) -> Case:
    x, y = net.input(2, 3, 4, 5), net.input(3, 1, 5, bound=3)
    truths = [net.compute(name, [x, y], dtype=bool) for name in COMPARISONS]
    other = net.input(2, 3, 4, 5)
    selections = [net.like(x) for _ in range(3)]
    net.layer("SELECT", [truths[2], x, other], selections[:1], "")
    net.layer("SELECT", [net.given(np.array([True, False])), x, other], selections[1:2], "")
    net.layer("SELECT_V2", [net.input(4, 1, dtype=bool), x, net.input(5)], selections[2:], "")
    return net.case(*truths, *selections)


@in_types("bool")
def logic(net: TfliteModel) -> Case:
    x, y = net.input(3, 4, 2), net.input(4, 1)
    return net.case(
        *[net.compute(name, [x, y]) for name in ("LOGICAL_AND", "LOGICAL_OR", "EQUAL")],
        net.compute("LOGICAL_NOT", [x]),
        net.compute("REDUCE_ANY", [x, net.integers([2])], "Reducer"),
        net.compute("REDUCE_ALL", [x, net.integers([-1])], "Reducer", keep_dims=True),
    )


@in_types("float32")
def casts(net: TfliteModel) -> Case:
    types = ["float32", "float16", "int32", "int64", "uint8", "int8", "bool"]
    inputs = {name: net.given(np.arange(0, 100, 0.75).astype(name)) for name in types}
    outputs = [net.tensor([], to, None) for _, to in permutations(types, 2)]
    for (source, _), output in zip(permutations(types, 2), outputs, strict=True):
        net.layer("CAST", [inputs[source]], [output], "")
    return net.case(*outputs, net.compute("CAST", [net.input(40, bound=9)], dtype=np.int32))
