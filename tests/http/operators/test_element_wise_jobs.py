"""The element-wise functions, comparisons, logic and casts as operator jobs, against NumPy."""

import itertools
import math

import numpy as np
import pytest
from support.generated_jobs import NUMPY_TYPES, assert_matches, run_generated

SHAPE = [2, 3, 5, 7]
PAIR = ("input", "input2")
BROADCAST = {"input2": {"shape": [5, 1]}}
FLOATS, INTEGERS = ("f32", "f16"), ("i32", "i64")

erf = np.vectorize(math.erf)

WITH_8_BIT_FORM = {
    "gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "softplus": lambda x: np.logaddexp(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "neg": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "square": np.square,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "erf": erf,
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
}
UNARY = WITH_8_BIT_FORM | {
    "log": np.log,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "reciprocal": np.reciprocal,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
BINARY = {"fmod": np.fmod, "mod": np.mod, "squared_difference": lambda x, y: (x - y) ** 2}
ON_INTEGERS = BINARY | {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda x, y: np.trunc(x / y),
    "maximum": np.maximum,
    "minimum": np.minimum,
}
COMPARISONS = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
}
LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@pytest.fixture
def run(daemon):
    def run_op(op, dtype, operands=("input",), **fields):
        return run_generated(daemon, {"op": op, "dtype": dtype, "input": SHAPE, **fields}, operands)

    return run_op


def given(values, dtype):
    values = np.array(values, NUMPY_TYPES[dtype])
    return {"values": values.ravel().tolist(), "shape": list(values.shape)}


@pytest.mark.parametrize("op", UNARY)
def test_a_function_of_floats(run, op):
    for dtype in FLOATS:
        ran = run(op, dtype)
        assert_matches(ran.output, UNARY[op](*ran.operands), dtype)


@pytest.mark.parametrize("op", WITH_8_BIT_FORM)
def test_a_function_of_codes_gives_the_nearest_code(run, op):
    for dtype, zero in [("qasymm8", 120), ("qasymm8_signed", -9)]:
        ran = run(
            op, dtype, input=[1, 8, 8, 8], tensors={"input": {"scale": 1 / 32, "zero_point": zero}}
        )
        output, limits = ran.job["result"]["outputs"][0], np.iinfo(ran.output.dtype)
        real = WITH_8_BIT_FORM[op]((ran.operands[0].astype(np.float64) - zero) / 32)
        codes = np.clip(real / output["scale"] + output["zero_point"], limits.min, limits.max)
        assert np.abs(ran.output - codes).max() <= 0.501
        assert np.ptp(codes) > 100


@pytest.mark.parametrize("op", ["neg", "abs", "sign", "square"])
def test_a_function_of_integers(run, op):
    for dtype in INTEGERS:
        ran = run(op, dtype, tensors={"input": {"range": [-(2**30), 2**30]}})
        assert_matches(ran.output, UNARY[op](*ran.operands), dtype)


@pytest.mark.parametrize(("op", "oracle"), [*BINARY.items(), ("pow", np.power)])
def test_a_function_of_two_floats(run, op, oracle):
    for dtype in FLOATS:
        ran = run(op, dtype, PAIR, tensors=BROADCAST)
        assert_matches(ran.output, oracle(*ran.operands), dtype)


@pytest.mark.parametrize("op", ON_INTEGERS)
def test_a_function_of_two_integers(run, op):
    signed = {"input": {"range": [-99, 99]}, "input2": given([-7, -2, -1, 1, 3, 8, 50], "i32")}
    for dtype, tensors in itertools.product(INTEGERS, [BROADCAST, signed]):
        ran = run(op, dtype, PAIR, tensors=tensors)
        with np.errstate(all="raise"):  # a generated divisor is never 0
            assert_matches(ran.output, ON_INTEGERS[op](*ran.operands), dtype)


@pytest.mark.parametrize("device", ["cpu", "cl0"])
@pytest.mark.parametrize("op", ["div", "mod"])
def test_integer_division_never_traps(run, op, device):
    tensors = {"input": {"values": [5, -(2**31)]}, "input2": {"values": [0, -1]}}
    ran = run(op, "i32", input=[2], tensors=tensors, device=device)
    assert ran.output.tolist() == {"div": [0, -(2**31)], "mod": [0, 0]}[op]


@pytest.mark.parametrize("op", COMPARISONS)
def test_a_comparison(run, op):
    for dtype in (*FLOATS, *INTEGERS, "bool"):
        tensors = {"input": given([-1, 0, 1], dtype), "input2": given([[0], [1]], dtype)}
        for fields in ({"input": [3], "tensors": tensors}, {"tensors": BROADCAST}):
            ran = run(op, dtype, PAIR, **fields)
            assert_matches(ran.output, COMPARISONS[op](*ran.operands), "bool")


@pytest.mark.parametrize("op", LOGIC)
def test_logic(run, op):
    for asked, dtype in [(None, "bool"), ("bool", "bool"), ("i32", "i32"), ("i64", "i64")]:
        ran = run(op, asked, PAIR, tensors=BROADCAST)
        assert ran.job["request"]["dtype"] == dtype
        assert_matches(ran.output, LOGIC[op](*ran.operands), dtype)


def test_not(run):
    ran = run("not", None)
    assert_matches(ran.output, ~ran.operands[0], "bool")
    assert 0.3 < ran.output.mean() < 0.7


def test_is_nan_finds_what_a_layer_made(daemon):
    graph = {"inputs": [{"name": "x", "shape": [9]}], "layers": [{"op": "neg"}]}
    graph["layers"] += [{"op": "sqrt"}, {"op": "is_nan"}]
    ran = run_generated(daemon, {"graph": graph})
    assert_matches(ran.output, ran.operands[0] > 0, "bool")


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, "bool"])
def test_where(run, dtype):
    tensors = BROADCAST | {"condition": {"shape": [3, 1, 7]}}
    ran = run("where", dtype, ("condition", *PAIR), tensors=tensors)
    assert 0 < ran.operands[0].mean() < 1
    assert_matches(ran.output, np.where(*ran.operands), dtype)


@pytest.mark.parametrize("source", NUMPY_TYPES)
def test_casts_between_all_types(run, source):
    for target, numpy_type in NUMPY_TYPES.items():
        # NumPy does not define the cast of a float that the target cannot hold.
        floats = [0, 0.75, 1.5, 2.5, 127.9, -0.5 if target == "qasymm8" else -100.7]
        values = (
            floats
            if source in FLOATS
            else np.array([0, 1, -1, 200, -129, 2047]).astype(NUMPY_TYPES[source])
        )
        tensors = {"input": given(values, source)}
        ran = run("cast", source, input=[6], params={"to": target}, tensors=tensors)
        assert_matches(ran.output, ran.operands[0].astype(numpy_type), target)


@pytest.mark.parametrize(
    ("op", "dtype", "oracle", "result"),
    [
        ("less", "f16", np.less, "bool"),
        ("xor", "bool", np.not_equal, "bool"),
        ("mod", "i64", np.mod, "i64"),
    ],
)
def test_on_opencl_with_channels_first(run, op, dtype, oracle, result):
    ran = run(op, dtype, PAIR, device="cl0", layout="nchw")
    assert_matches(ran.output, oracle(*ran.operands), result)


def test_all_of_them_are_layers_of_a_graph(daemon):
    """Each input lies in the domain of its readers, and the bools have no declared type."""
    ranges = {"x": [0.1, 0.9], "y": [0.1, 0.9], "z": [1.5, 2.5]}
    inputs = [{"name": name, "shape": SHAPE, "range": ends} for name, ends in ranges.items()]
    inputs += [{"name": name, "shape": SHAPE} for name in "pq"]
    layers = {op: ("z" if op == "acosh" else "x", oracle) for op, oracle in UNARY.items()}
    layers |= {op: ("xy", oracle) for op, oracle in (BINARY | COMPARISONS).items()}
    layers |= {op: ("pq", oracle) for op, oracle in LOGIC.items()}
    layers |= {"pow": ("zx", np.power), "not": ("p", np.logical_not)}
    layers["where"] = ("xyq", lambda x, y, q: np.where(q, x, y))
    nodes = [{"name": op, "op": op, "inputs": list(reads)} for op, (reads, _) in layers.items()]
    graph = {"inputs": inputs, "layers": nodes, "outputs": list(layers)}
    ran = run_generated(daemon, {"graph": graph, "dtype": "f32"}, "xyzpq")
    arrays = dict(zip("xyzpq", ran.operands, strict=True))
    for op, (reads, oracle) in layers.items():
        expected = oracle(*(arrays[name] for name in reads))
        assert_matches(
            daemon.tensor(ran.job, op), expected, "bool" if expected.dtype == bool else "f32"
        )
