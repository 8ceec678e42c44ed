"""The 8-bit reference: bit for bit against LiteRT's reference kernels, and within one code of the
true value where the arithmetic is our own.

Each test repeats with fresh scales; NNBENCH_TEST_ROUNDS says how often.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
from support.layer_jobs import Codes, run_layer
from support.layer_oracles import litert_layer, onnx_layer

ROUNDS = range(int(os.environ.get("NNBENCH_TEST_ROUNDS", "3")))
SAME, VALID = 0, 1
RELU6 = 3


class Drawer:
    def __init__(self, dtype):
        self.dtype, self.range = dtype, np.iinfo(dtype)
        self.generator = np.random.default_rng(2)

    def scale(self, typical):
        return float(np.float32(typical * 2 ** self.generator.uniform(-1.5, 1.5)))

    def codes(self, *shape, scale=0.05):
        values = self.generator.integers(self.range.min, self.range.max + 1, shape, self.dtype)
        zero_point = int(self.generator.integers(self.range.min + 64, self.range.max - 64))
        return Codes(self.scale(scale), zero_point, values)

    def every_code(self, scale=0.05):
        values = np.arange(self.range.min, self.range.max + 1).astype(self.dtype)
        return replace(self.codes(1, scale=scale), values=values)

    def layer(self, input_shape, weights_shape, channels, per_channel):
        """An input, weights, and the bias that suits them."""
        x, weights = self.codes(*input_shape), self.codes(*weights_shape, scale=0.002)
        if self.dtype == np.int8:
            weights = replace(weights, zero_point=0, values=weights.values.clip(-127, 127))
            if per_channel:
                weights.scale = [self.scale(0.002) for _ in range(channels)]
        bias = self.generator.integers(-5000, 5000, channels, np.int32)
        return x, weights, Codes((x.scale * np.array(weights.scale)).tolist(), 0, bias)


@pytest.fixture(params=[np.uint8, np.int8])
def draw(request):
    return Drawer(request.param)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def real(tensor):
    return tensor.scale * (tensor.values.astype(float) - tensor.zero_point)


def within_one(actual, true_values, output):
    limits = np.iinfo(actual.dtype)
    true_codes = (true_values / output.scale + output.zero_point).clip(limits.min, limits.max)
    assert actual.shape == true_codes.shape
    assert np.abs(actual - true_codes).max() <= 1


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("per_channel", [False, True])
def test_convolutions(daemon, draw, per_channel):
    ours = {"kernel": 3, "stride": [2, 1], "dilation": [1, 2], "pad": "same", "activation": "relu6"}
    theirs = {"padding": SAME, "strideH": 2, "strideW": 1, "dilationWFactor": 2}
    theirs["fusedActivationFunction"] = RELU6
    for _ in ROUNDS:
        (x, w, b), y = draw.layer((2, 6, 7, 31), (5, 3, 3, 31), 5, per_channel), draw.codes(1)
        params = {**ours, "filters": 5}
        same(
            run_layer(daemon, "conv2d", params, input=x, weights=w, bias=b.values, output=y),
            litert_layer("CONV_2D", [x, w, b], y, ("Conv2DOptions", theirs)),
        )
        x, w, b = draw.layer((2, 6, 7, 3), (1, 3, 3, 6), 6, per_channel)
        tensors = {"input": x, "weights": w, "bias": b.values, "output": y}
        options = ("DepthwiseConv2DOptions", {**theirs, "depthMultiplier": 2})
        same(
            run_layer(daemon, "depthwise_conv2d", {**ours, "multiplier": 2}, **tensors),
            litert_layer("DEPTHWISE_CONV_2D", [x, w, b], y, options),
        )


@pytest.mark.parametrize("per_channel", [False, True])
def test_fully_connected(daemon, draw, per_channel):
    for _ in ROUNDS:
        (x, w, b), y = draw.layer((9, 300), (20, 300), 20, per_channel), draw.codes(1, scale=0.2)
        tensors = {"input": x, "weights": w, "bias": b.values, "output": y}
        same(
            run_layer(daemon, "fully_connected", {"units": 20}, **tensors),
            litert_layer("FULLY_CONNECTED", [x, w, b], y, ("FullyConnectedOptions", {})),
        )


@pytest.mark.parametrize(("pad", "size"), [("same", [8, 14]), ("valid", [9, 16])])
def test_transpose_conv2d(daemon, draw, pad, size):
    ours = {"filters": 5, "kernel": [3, 4], "stride": [2, 3], "pad": pad, "size": size}
    theirs = {"padding": SAME if pad == "same" else VALID, "strideH": 2, "strideW": 3}
    for _ in ROUNDS:
        (x, w, b), y = draw.layer((1, 4, 5, 6), (5, 3, 4, 6), 5, True), draw.codes(1)
        inputs = [ints(1, *size, 5), w, x, b]
        same(
            run_layer(
                daemon, "transpose_conv2d", ours, input=x, weights=w, bias=b.values, output=y
            ),
            litert_layer("TRANSPOSE_CONV", inputs, y, ("TransposeConvOptions", theirs)),
        )


def test_matmul(daemon):
    draw = Drawer(np.int8)
    for _ in ROUNDS:
        a, b, y = draw.codes(2, 1, 9, 20), draw.codes(3, 20, 8), draw.codes(1, scale=2)
        same(
            run_layer(daemon, "matmul", {"n": 8}, input=a, input2=b, output=y),
            litert_layer("BATCH_MATMUL", [a, b], y, ("BatchMatMulOptions", {})),
        )


@pytest.mark.parametrize(
    ("op", "builtin"), [("avg_pool2d", "AVERAGE_POOL_2D"), ("max_pool2d", "MAX_POOL_2D")]
)
def test_pooling(daemon, draw, op, builtin):
    x = draw.codes(2, 7, 8, 5)
    ours = {"kernel": [2, 3], "stride": 2, "pad": "same", "activation": "relu6"}
    theirs = {"filterHeight": 2, "filterWidth": 3, "strideH": 2, "strideW": 2, "padding": SAME}
    options = ("Pool2DOptions", {**theirs, "fusedActivationFunction": RELU6})
    same(run_layer(daemon, op, ours, input=x), litert_layer(builtin, [x], x, options))


def test_counted_padding_is_real_zero(daemon, draw):
    x = draw.codes(1, 4, 4, 3)
    padded = np.pad(real(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    actual = run_layer(daemon, "avg_pool2d", {"kernel": 3, "pad": 1, "count_pad": True}, input=x)
    within_one(actual, windows.mean((4, 5)), x)


def test_softmax(daemon, draw):
    y = replace(draw.codes(1), scale=1 / 256, zero_point=draw.range.min)
    for _ in ROUNDS:
        for shape, scale in [((60, 10), 0.03), ((3, 500), 0.2), ((60, 3), 0.001)]:
            x = draw.codes(*shape, scale=scale)
            same(
                run_layer(daemon, "softmax", {"beta": 0.75}, input=x),
                litert_layer("SOFTMAX", [x], y, ("SoftmaxOptions", {"beta": 0.75})),
            )


@pytest.mark.parametrize("classes", [1, 511, 512, 513, 4096, 8192, 20000])
@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1e4])
def test_softmax_over_many_level_classes(daemon, draw, classes, scale):
    x = draw.codes(1, classes, scale=scale)
    powers = np.exp(real(x) - real(x).max())
    actual = run_layer(daemon, "softmax", {}, input=x)
    within_one(actual, powers / powers.sum(), Codes(1 / 256, draw.range.min))


@pytest.mark.parametrize("sampling", ["half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("size", [[13, 3], [1, 30], [24, 14]])
def test_resize(daemon, draw, sampling, size):
    x, params = draw.codes(2, 6, 7, 3), {"size": size, "sampling": sampling}
    theirs = {"alignCorners": sampling == "align_corners"}
    theirs["halfPixelCenters"] = sampling == "half_pixel"
    inputs = [x, ints(*size)]
    same(
        run_layer(daemon, "resize_nearest", params, input=x),
        litert_layer(
            "RESIZE_NEAREST_NEIGHBOR", inputs, x, ("ResizeNearestNeighborOptions", theirs)
        ),
    )
    actual = run_layer(daemon, "resize_bilinear", params, input=x)
    expected = litert_layer("RESIZE_BILINEAR", inputs, x, ("ResizeBilinearOptions", theirs))
    steps_are_powers_of_two = size == [24, 14] and sampling != "align_corners"
    allowed = 0 if draw.dtype == np.int8 or steps_are_powers_of_two else 1
    assert np.abs(actual.astype(int) - expected).max() <= allowed


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
def test_arithmetic(daemon, draw, op):
    options = (f"{op.title()}Options", {})
    for _ in ROUNDS:
        for first, second in [((1000,), (1000,)), ((2, 1, 9, 5), (11, 1, 5))]:
            a, b, y = draw.codes(*first), draw.codes(*second), draw.codes(1, scale=0.1)
            same(
                run_layer(daemon, op, {}, input=a, input2=b, output=y),
                litert_layer(op.upper(), [a, b], y, options),
            )


@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_extremes(daemon, draw, op):
    a, b, y = draw.codes(9, 50), draw.codes(50), draw.codes(1)
    alike = replace(a, values=b.values)
    actual = run_layer(daemon, op, {}, input=a, input2=alike, output=a)
    same(actual, litert_layer(op.upper(), [a, alike], a))
    actual = run_layer(daemon, op, {}, input=a, input2=b, output=y)
    within_one(actual, getattr(np, op)(real(a), real(b)), y)


def test_prelu(daemon, draw):
    for _ in ROUNDS:
        x, slopes, y = draw.codes(2, 9, 8, 7), draw.codes(7, scale=0.005), draw.codes(1)
        same(
            run_layer(daemon, "prelu", {}, input=x, weights=slopes, output=y),
            litert_layer("PRELU", [x, slopes], y),
        )


@pytest.mark.parametrize(
    ("op", "params", "builtin", "options"),
    [
        ("relu", {}, "RELU", None),
        ("relu6", {}, "RELU6", None),
        ("clip", {"low": -1, "high": 1}, "RELU_N1_TO_1", None),
        ("leaky_relu", {"alpha": 0.3}, "LEAKY_RELU", ("LeakyReluOptions", {"alpha": 0.3})),
        ("hard_swish", {}, "HARD_SWISH", None),
    ],
)
def test_activations(daemon, draw, op, params, builtin, options):
    for _ in ROUNDS:
        for scale in (0.003, 0.05, 1):
            x, y = draw.every_code(scale), draw.codes(1, scale=scale)
            actual = run_layer(daemon, op, params, input=x, output=y)
            same(actual, litert_layer(builtin, [x], y, options))


@pytest.mark.parametrize(
    ("op", "scale", "zero"), [("logistic", 1 / 256, 0), ("tanh", 1 / 128, 128)]
)
def test_curves_fix_their_own_quantization(daemon, draw, op, scale, zero):
    y = replace(draw.codes(1), scale=scale, zero_point=draw.range.min + zero)
    for _ in ROUNDS:
        x = draw.every_code(0.03)
        same(run_layer(daemon, op, {}, input=x), litert_layer(op.upper(), [x], y))


@pytest.mark.parametrize("source", [np.uint8, np.int8])
def test_requantize(daemon, draw, source):
    params = {"to": np.dtype(draw.dtype).name}
    for _ in ROUNDS:
        x, y = Drawer(source).every_code(), draw.codes(1)
        actual = run_layer(daemon, "quantize", params, input=x, output=y)
        same(actual, litert_layer("QUANTIZE", [x], y))


def test_quantize_and_dequantize(daemon, draw):
    params = {"to": np.dtype(draw.dtype).name}
    for y in [replace(draw.codes(1), scale=0.25), *(draw.codes(1) for _ in ROUNDS)]:
        halves = (np.arange(-400, 400) * (y.scale / 2)).astype(np.float32)
        actual = run_layer(daemon, "quantize", params, input=halves, output=y)
        same(actual, litert_layer("QUANTIZE", [halves], y))

        quantization = [np.array(y.scale, np.float32), np.array(y.zero_point, draw.dtype)]
        to_even = {**params, "ties_to_even": True}
        actual = run_layer(daemon, "quantize", to_even, input=halves, output=y)
        same(actual, onnx_layer("QuantizeLinear", [halves, *quantization]))

        x = draw.every_code()
        same(run_layer(daemon, "dequantize", {}, input=x), litert_layer("DEQUANTIZE", [x], halves))


@pytest.mark.parametrize("axes", [[1, 2], [3], [0, 2]])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_mean(daemon, draw, axes, keep_dims):
    params = {"axes": axes, "keep_dims": keep_dims}
    options = ("ReducerOptions", {"keepDims": keep_dims})
    for _ in ROUNDS:
        x = draw.codes(4, 6, 7, 10)
        for y in (x, draw.codes(1, scale=0.02)):
            actual = run_layer(daemon, "mean", params, input=x, output=y)
            same(actual, litert_layer("MEAN", [x, ints(*axes)], y, options))


def test_pad_adds_the_zero_point(daemon, draw):
    x = draw.codes(1, 2, 3, 4)
    same(
        run_layer(daemon, "pad", {"before": [0, 1, 2, 0], "after": [0, 0, 1, 3]}, input=x),
        litert_layer("PAD", [x, ints([0, 0], [1, 0], [2, 1], [0, 3])], x),
    )


def test_concat_converts_its_inputs(daemon):
    draw = Drawer(np.uint8)
    for _ in ROUNDS:
        a, b = draw.every_code(), draw.every_code()
        same(
            run_layer(daemon, "concat", {}, input=a, input2=b, output=a),
            litert_layer("CONCATENATION", [a, b], a, ("ConcatenationOptions", {})),
        )


@pytest.mark.parametrize("alpha", [1e-4, 0.1, 30])
def test_lrn(daemon, draw, alpha):
    x = draw.codes(1, 5, 5, 40)
    planes = real(x).astype(np.float32).transpose(0, 3, 1, 2)
    expected = onnx_layer("LRN", [planes], size=5, alpha=float(alpha)).transpose(0, 2, 3, 1)
    y = replace(draw.codes(1), scale=float(np.abs(expected).max() / 150))
    within_one(run_layer(daemon, "lrn", {"alpha": alpha}, input=x, output=y), expected, y)


def test_gemm(daemon, draw):
    a, b, c, y = draw.codes(9, 30), draw.codes(30, 8), draw.codes(9, 8), draw.codes(1, scale=1)
    params = {"n": 8, "alpha": -0.5, "beta": 2}
    actual = run_layer(daemon, "gemm", params, input=a, weights=b, input2=c, output=y)
    within_one(actual, -0.5 * real(a) @ real(b) + 2 * real(c), y)
