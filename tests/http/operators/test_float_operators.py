"""The float reference against ONNX Runtime and NumPy."""

import numpy as np
import pytest
from support.layer_jobs import run_layer
from support.layer_oracles import onnx_layer


@pytest.fixture(params=[np.float32, np.float16])
def draw(request):
    generator = np.random.default_rng(1)
    return lambda *shape: generator.normal(size=shape).astype(request.param)


def check(actual, expected):
    """f16 may be off by its one final rounding."""
    assert actual.shape == expected.shape
    relative = 2**-11 if actual.dtype == np.float16 else 1e-6
    np.testing.assert_allclose(actual, expected, rtol=relative, atol=3e-5)


def wide(values):
    return values.astype(np.float32)


def nchw(values):
    return np.ascontiguousarray(wide(values).transpose(0, 3, 1, 2))


def nhwc(values):
    return values.transpose(0, 2, 3, 1)


def window(params):
    top, bottom, left, right = params["pad"]
    attributes = {"kernel_shape": params["kernel"], "strides": params["stride"]}
    return {**attributes, "pads": [top, left, bottom, right]}


WINDOWS = [
    {"kernel": [1, 1], "stride": [1, 1], "pad": [0, 0, 0, 0], "dilation": [1, 1]},
    {"kernel": [3, 2], "stride": [2, 3], "pad": [2, 0, 1, 3], "dilation": [1, 1]},
    {"kernel": [2, 3], "stride": [1, 2], "pad": [1, 2, 3, 0], "dilation": [3, 2]},
]


@pytest.mark.parametrize("params", WINDOWS)
@pytest.mark.parametrize(("channels", "filters", "groups"), [(3, 5, 1), (47, 67, 1), (6, 9, 3)])
def test_conv2d(daemon, draw, params, channels, filters, groups):
    x, bias = draw(2, 9, 7, channels), draw(filters)
    weights = draw(filters, *params["kernel"], channels // groups)
    attributes = {**window(params), "dilations": params["dilation"], "group": groups}
    expected = onnx_layer("Conv", [nchw(x), nchw(weights), wide(bias)], **attributes)
    params = {**params, "filters": filters, "groups": groups, "activation": "relu6"}
    actual = run_layer(daemon, "conv2d", params, input=x, weights=weights, bias=bias)
    check(actual, nhwc(expected).clip(0, 6))


@pytest.mark.parametrize("params", WINDOWS[1:])
@pytest.mark.parametrize(("channels", "multiplier"), [(259, 1), (3, 2), (87, 3)])
def test_depthwise_conv2d(daemon, draw, params, channels, multiplier):
    x, weights = draw(2, 5, 6, channels), draw(1, *params["kernel"], channels * multiplier)
    attributes = {**window(params), "dilations": params["dilation"], "group": channels}
    expected = onnx_layer("Conv", [nchw(x), wide(weights).transpose(3, 0, 1, 2)], **attributes)
    params = {**params, "multiplier": multiplier, "bias": False}
    check(run_layer(daemon, "depthwise_conv2d", params, input=x, weights=weights), nhwc(expected))


@pytest.mark.parametrize("params", WINDOWS)
@pytest.mark.parametrize("groups", [1, 2])
def test_transpose_conv2d(daemon, draw, params, groups):
    x, weights, bias = draw(2, 5, 4, 6), draw(4, *params["kernel"], 6 // groups), draw(4)
    by_input = np.concatenate([part.transpose(3, 0, 1, 2) for part in np.split(weights, groups)])
    expected = onnx_layer(
        "ConvTranspose",
        [nchw(x), wide(by_input), wide(bias)],
        **window(params),
        dilations=params["dilation"],
        group=groups,
        output_padding=[0, params["stride"][1] - 1],
    )
    params = {**params, "filters": 4, "groups": groups, "size": list(expected.shape[2:])}
    actual = run_layer(daemon, "transpose_conv2d", params, input=x, weights=weights, bias=bias)
    check(actual, nhwc(expected))


def test_fully_connected_flattens_each_item(daemon, draw):
    x, weights, bias = draw(3, 5, 5, 11), draw(70, 275), draw(70)
    actual = run_layer(
        daemon, "fully_connected", {"units": 70}, input=x, weights=weights, bias=bias
    )
    check(actual, x.reshape(3, -1).astype(float) @ weights.T + bias)


def test_gemm(daemon, draw):
    a, b, c = draw(66, 259), draw(259, 65), draw(66, 65)
    params = {"n": 65, "alpha": 0.5, "beta": -2}
    actual = run_layer(daemon, "gemm", params, input=a, weights=b, input2=c)
    check(actual, 0.5 * a.astype(float) @ b - 2.0 * c)


@pytest.mark.parametrize(
    ("first", "second"), [((3, 4), (4, 5)), ((2, 1, 3, 4), (3, 4, 5)), ((3, 4), (2, 4, 5))]
)
def test_matmul(daemon, draw, first, second):
    a, b = draw(*first), draw(*second)
    check(run_layer(daemon, "matmul", {"n": 5}, input=a, input2=b), a.astype(float) @ b)


def test_lstm(daemon, draw):
    x, weights, recurrent, bias = draw(6, 3, 5), draw(28, 5), draw(28, 7), draw(28)

    def in_onnx_order(gates):
        i, f, g, o = np.split(wide(gates), 4)
        return np.concatenate([i, o, f, g])[np.newaxis]

    both_biases = np.pad(in_onnx_order(bias), [(0, 0), (0, 28)])
    inputs = [wide(x), in_onnx_order(weights), in_onnx_order(recurrent), both_biases]
    tensors = {"input": x, "weights": weights, "bias": bias, "recurrent_weights": recurrent}
    actual = run_layer(daemon, "lstm", {"units": 7}, **tensors)
    check(actual, onnx_layer("LSTM", inputs, hidden_size=7)[:, 0])


@pytest.mark.parametrize("ceil", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": [3, 3], "stride": [2, 2], "pad": [0, 0, 0, 0]},
        {"kernel": [3, 2], "stride": [2, 2], "pad": [1, 1, 1, 1]},
        {"kernel": [2, 4], "stride": [3, 3], "pad": [1, 0, 0, 2]},
    ],
)
def test_pooling(daemon, draw, params, ceil):
    x, attributes = draw(2, 8, 7, 3), {**window(params), "ceil_mode": ceil}
    for count_pad in (False, True):
        average = onnx_layer("AveragePool", [nchw(x)], **attributes, count_include_pad=count_pad)
        given = {**params, "ceil": ceil, "count_pad": count_pad}
        check(run_layer(daemon, "avg_pool2d", given, input=x), nhwc(average))
    for dilation in ([1, 1], [2, 2]):
        largest = onnx_layer("MaxPool", [nchw(x)], **attributes, dilations=dilation)
        given = {**params, "ceil": ceil, "dilation": dilation}
        check(run_layer(daemon, "max_pool2d", given, input=x), nhwc(largest))


@pytest.mark.parametrize("shape", [(7,), (3, 600), (2, 3, 4, 5)])
def test_softmax(daemon, draw, shape):
    x = draw(*shape) * 50
    check(run_layer(daemon, "softmax", {"beta": 2}, input=x), onnx_layer("Softmax", [wide(x) * 2]))


@pytest.mark.parametrize("size", [1, 5, 9])
def test_lrn(daemon, draw, size):
    x = draw(1, 2, 3, 260)
    expected = onnx_layer("LRN", [nchw(x)], size=size, alpha=0.3, beta=0.6, bias=2.0)
    params = {"window": size, "alpha": 0.3, "beta": 0.6, "kappa": 2}
    check(run_layer(daemon, "lrn", params, input=x), nhwc(expected))


def onnx_resize(x, sampling, params, **attributes):
    if "size" in params:
        target = [None, np.array([x.shape[0], x.shape[3], *params["size"]])]
    else:
        target = [np.array([1, 1, params["zoom_h"], params["zoom_w"]], np.float32)]
    inputs = [nchw(x), None, *target]
    return nhwc(onnx_layer("Resize", inputs, coordinate_transformation_mode=sampling, **attributes))


@pytest.mark.parametrize(
    ("sampling", "params"),
    [
        ("half_pixel", {"size": [11, 3]}),
        ("half_pixel", {"zoom_h": 1.7, "zoom_w": 0.6}),
        ("align_corners", {"size": [9, 1]}),
        ("asymmetric", {"size": [10, 4]}),
        ("asymmetric", {"zoom_h": 1.5, "zoom_w": 2.5}),
    ],
)
def test_resize(daemon, draw, sampling, params):
    x, params = draw(2, 5, 7, 3), {**params, "sampling": sampling}
    expected = onnx_resize(x, sampling, params, mode="linear")
    check(run_layer(daemon, "resize_bilinear", params, input=x), expected)
    for ours, theirs in [
        ("floor", "floor"),
        ("ceil", "ceil"),
        ("half_down", "round_prefer_floor"),
        ("half_up", "round_prefer_ceil"),
    ]:
        expected = onnx_resize(x, sampling, params, mode="nearest", nearest_mode=theirs)
        check(run_layer(daemon, "resize_nearest", {**params, "rounding": ours}, input=x), expected)


@pytest.mark.parametrize(
    ("border", "expected"),
    [
        ("replicate", [8, 10, 14, 16]),
        ("undefined", [8, 10, 14, 16]),
        ("constant", [31, 10, 14, 37]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int8])
def test_resize_borders(daemon, dtype, border, expected):
    x = np.array([8, 16], dtype).reshape(1, 1, 2, 1)
    params = {"size": [1, 4], "border": border, "border_value": 100}
    assert run_layer(daemon, "resize_bilinear", params, input=x).ravel().tolist() == expected


BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


@pytest.mark.parametrize("op", BINARY)
def test_binary_operators_broadcast(daemon, draw, op):
    for first, second in [((2, 300), (2, 300)), ((2, 1, 4, 3), (5, 1, 3)), ((1,), (2, 3, 1, 2, 2))]:
        a, b = draw(*first), draw(*second)
        actual = run_layer(daemon, op, {"activation": "relu6"}, input=a, input2=b)
        check(actual, BINARY[op](wide(a), wide(b)).clip(0, 6))


def test_prelu(daemon, draw):
    x, slopes = draw(2, 3, 4, 5), draw(5)
    expected = onnx_layer("PRelu", [wide(x), wide(slopes)])
    check(run_layer(daemon, "prelu", {}, input=x, weights=slopes), expected)


@pytest.mark.parametrize(
    ("op", "params", "expected"),
    [
        ("relu", {}, lambda x: x.clip(0, None)),
        ("relu6", {}, lambda x: x.clip(0, 6)),
        ("clip", {"low": -2}, lambda x: x.clip(-2, None)),
        ("leaky_relu", {}, lambda x: onnx_layer("LeakyRelu", [x])),
        ("logistic", {}, lambda x: onnx_layer("Sigmoid", [x])),
        ("exp", {}, np.exp),
        ("tanh", {}, np.tanh),
        ("hard_sigmoid", {}, lambda x: onnx_layer("HardSigmoid", [x])),
        ("hard_swish", {}, lambda x: onnx_layer("HardSwish", [x])),
    ],
)
def test_unary_operators(daemon, draw, op, params, expected):
    x = draw(3, 100) * 3
    check(run_layer(daemon, op, params, input=x), expected(wide(x)))


@pytest.mark.parametrize("axes", [[1, 2], [0, -1], [3], [0, 1, 2, 3]])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_mean(daemon, draw, axes, keep_dims):
    x = draw(2, 3, 2, 260)
    actual = run_layer(daemon, "mean", {"axes": axes, "keep_dims": keep_dims}, input=x)
    check(actual, np.atleast_1d(x.astype(float).mean(tuple(axes), keepdims=keep_dims)))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("last", [False, True])
def test_arg_max_with_ties(daemon, draw, axis, last):
    x = draw(3, 4, 300).round()
    expected = onnx_layer("ArgMax", [wide(x)], axis=axis, keepdims=0, select_last_index=last)
    params = {"axis": axis, "last_on_tie": last, "to": "i64"}
    actual = run_layer(daemon, "arg_max", params, input=x)
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_moving_elements(daemon, draw):
    x, other = draw(2, 3, 4, 5), draw(2, 3, 7, 5)
    check(run_layer(daemon, "reshape", {"shape": [6, 20]}, input=x), x.reshape(6, 20))
    check(run_layer(daemon, "permute", {"perm": [2, 0, 3, 1]}, input=x), x.transpose(2, 0, 3, 1))
    check(run_layer(daemon, "permute", {}, input=x), x.T)
    joined = run_layer(daemon, "concat", {"axis": -2}, input=x, input2=other)
    check(joined, np.concatenate([x, other], 2))
    params = {"begin": [1, -1, 1, 4], "step": [2_000_000_000, -1, 2, -3]}
    check(run_layer(daemon, "slice", params, input=x), x[1:, ::-1, 1::2, 4::-3])
    check(run_layer(daemon, "slice", {"shape": [1, 2, 2, 5]}, input=x), x[:1, :2, :2])


@pytest.mark.parametrize("fill", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(daemon, draw, fill):
    x, before, after = draw(1, 3, 4, 2), [1, 2, 0, 5], [1, 7, 3, 0]
    extra = {"constant_values": 1.5} if fill == "constant" else {}
    expected = np.pad(x, list(zip(before, after, strict=True)), fill, **extra)
    params = {"before": before, "after": after, "fill": fill, "fill_value": 1.5}
    check(run_layer(daemon, "pad", params, input=x), expected)
