"""`ck` jobs against ck-nntest's recipes, worked out with glibc's rand() and NumPy."""

import ctypes
import math
import platform
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.ck import shape_jobs
from support.numpy_layers import conv, depthwise, softmax, to_nchw, to_nhwc, windows

QUICK = {"device": "cpu", "keep": True, "measure": {"runs": 1, "warmup": 0}}
SHAPE = (2, 3, 6, 7)
SHAPE_ENV = {f"IN_SHAPE_{axis}": size for axis, size in zip("NCHW", SHAPE, strict=True)}
both_layouts = pytest.mark.parametrize("layout", ["NCHW", "NHWC"])


class Draws:
    def __init__(self, seed=42):
        if platform.libc_ver()[0] != "glibc":
            pytest.skip("needs glibc's rand()")
        self.libc = ctypes.CDLL(None)
        self.libc.srand(seed)

    def raw(self, shape):
        return np.array([self.libc.rand() for _ in range(math.prod(shape))]).reshape(shape)

    def floats(self, shape):
        return (self.raw(shape) % 2000001 - 1000000).astype(np.float32) / np.float32(1e6)

    def codes(self, shape, high):
        fractions = (self.raw(shape) % 1000001 / 1e6).astype(np.float32)
        return (np.float32(high) * fractions).astype(np.uint8)


def run(daemon, program, fields=None, **variables):
    env = {f"CK_{name}": value for name, value in variables.items()}
    return daemon.run({"ck": {"program": program, "env": env}} | QUICK | (fields or {}))


def dump(daemon, job, expected, name="output"):
    """The raw bytes, as a lab would compare them with its recorded ones."""
    dtype = np.uint8 if job["request"]["dtype"] == "qasymm8" else np.float32
    return np.frombuffer(daemon.tensor_bytes(job, name), dtype).reshape(expected.shape)


def codes_of(job):
    return [warning["code"] for warning in job["result"]["warnings"]]


@both_layouts
@pytest.mark.parametrize(
    "program, method", [("conv", "gemm"), ("directconv", "direct"), ("winogradconv", "winograd")]
)
def test_float_convolutions(daemon, layout, program, method):
    variables = {"CONV_KERNEL": "3", "CONV_PAD": 1, "OUT_SHAPE_C": 4, "SEED": "7"}
    job = run(daemon, f"{program}-armcl-opencl", DATA_LAYOUT=layout, **SHAPE_ENV, **variables)
    x = Draws(7).floats(SHAPE)
    expected = to_nchw(conv(to_nhwc(x), np.full((4, 3, 3, 3), 1.1), pad=1) + 1.1)
    assert_array_equal(dump(daemon, job, x, "input"), x)
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-4)
    assert job["result"]["outputs"][0]["shape"] == [2, 4, 6, 7]
    native = job["result"]["native"]
    assert (native["op"], native["conv_method"]) == ("conv2d", method)
    assert native["layout"] == layout.lower()


@both_layouts
def test_uint8_convolution(daemon, layout):
    variables = {"CONV_KERNEL": 3, "CONV_STRIDE": 2, "CONV_PAD": 1, "OUT_SHAPE_C": 2}
    job = run(daemon, "conv-armcl-opencl-uint8", DATA_LAYOUT=layout, **SHAPE_ENV, **variables)
    x = to_nhwc(Draws().codes(SHAPE, 10)).astype(int)
    sums = conv(x - 10, np.full((2, 3, 3, 3), 1 - 2), stride=2, pad=1) + 1
    expected = to_nchw(np.floor(sums / 2 + 0.5))
    assert_array_equal(dump(daemon, job, expected), expected)


@both_layouts
def test_float_depthwise_draws_and_dumps_in_nhwc(daemon, layout):
    job = run(daemon, "depthwiseconv-armcl-opencl", DATA_LAYOUT=layout, **SHAPE_ENV)
    draws = Draws()
    expected = depthwise(draws.floats((2, 6, 7, 3)), draws.floats((1, 3, 3, 3)))
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-5)


def test_uint8_depthwise(daemon):
    job = run(daemon, "depthwiseconv-armcl-opencl-uint8", DEPTHWISE_PAD=1, **SHAPE_ENV)
    sums = depthwise(to_nhwc(Draws().codes(SHAPE, 30)), np.ones((1, 3, 3, 3)), pad=1)
    expected = to_nchw(np.minimum(np.round(sums / 1.001), 255))
    assert_array_equal(dump(daemon, job, expected), expected)


@pytest.mark.parametrize("exclude", [0, 1])
def test_average_pool(daemon, exclude):
    variables = {"POOL_KERNEL": 3, "POOL_STRIDE": 2, "POOL_PAD": 1, "EXCLUDE_PADDING": exclude}
    for suffix, x in ("", Draws().floats(SHAPE)), ("-uint8", Draws().codes(SHAPE, 255)):
        job = run(daemon, f"avgpool-armcl-opencl{suffix}", **SHAPE_ENV, **variables)
        counts = windows(np.ones_like(to_nhwc(x)), 3, 2, 1).sum((4, 5)) if exclude else 9
        expected = to_nchw(windows(to_nhwc(x), 3, 2, 1).sum((4, 5)) / counts)
        expected = np.floor(expected + 0.5) if suffix else expected
        assert_allclose(dump(daemon, job, expected), expected, atol=1e-6)


def test_fully_connected_keeps_its_constants_and_warns_of_saturation(daemon):
    job = run(daemon, "fullyconnected-armcl-opencl", OUT_SHAPE_C=2, OUT_SHAPE_W=3, **SHAPE_ENV)
    expected = np.repeat(Draws().floats(SHAPE).reshape(2, -1).sum(1, keepdims=True), 6, 1)
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-4)

    job = run(daemon, "fullyconnected-armcl-opencl-uint8", OUT_SHAPE_C=20, **SHAPE_ENV)
    assert daemon.tensor_bytes(job) == b"\xff" * 40
    assert any("saturat" in code for code in codes_of(job))


def test_gemm_draws_a_b_and_c_unless_they_are_given(daemon):
    variables = {"GEMM_M": 3, "GEMM_K": 2, "GEMM_N": 4, "GEMM_ALPHA": "0.5", "GEMM_BETA": 2.0}
    draws = Draws()
    expected = 0.5 * draws.floats((3, 2)) @ draws.floats((2, 4)) + 2 * draws.floats((3, 4))
    job = run(daemon, "gemm-armcl-opencl", **variables)
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-6)

    a = np.arange(6, dtype=np.float32).reshape(3, 2)
    daemon.upload("gemm.A", a.tobytes())
    draws = Draws()
    expected = 0.5 * a @ draws.floats((2, 4)) + 2 * draws.floats((3, 4))
    job = run(daemon, "gemm-armcl-opencl", {"tensors": {"input": {"file": "gemm.A"}}}, **variables)
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-5)


@both_layouts
@pytest.mark.parametrize("output", [(7, 2, 9), (3, 21, 2), (1, 9, 14), (126, 1, 1)])
def test_reshape_keeps_the_flat_nchw_order(daemon, layout, output):
    variables = {f"OUT_SHAPE_{axis}": size for axis, size in zip("CHW", output, strict=True)}
    job = run(daemon, "reshape-armcl-opencl-uint8", DATA_LAYOUT=layout, **SHAPE_ENV, **variables)
    assert daemon.tensor_bytes(job) == Draws().codes(SHAPE, 255).tobytes()
    assert job["result"]["outputs"][0]["shape"] == [2, *output]


def blend(size, positions, clamp):
    """The weight of each input position for each output position."""
    positions = np.minimum(positions, size - 1) if clamp else positions
    return np.maximum(0, 1 - abs(positions[:, None] - np.arange(size)))


@both_layouts
def test_resize(daemon, layout):
    variables = {"OUT_SHAPE_H": 9, "OUT_SHAPE_W": 11, "DATA_LAYOUT": layout, **SHAPE_ENV}
    rows, columns = np.arange(9), np.arange(11)
    job = run(daemon, "resizebilinear-armcl-opencl", **variables)
    down, across = blend(6, rows * 6 / 9, True), blend(7, columns * 7 / 11, True)
    expected = down @ Draws().floats(SHAPE) @ across.T
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-5)

    job = run(daemon, "resizebilinear-armcl-opencl-uint8", RB_BORDER_VALUE=200, **variables)
    down = blend(6, (rows + 0.5) * 6 / 9 - 0.5, False)
    across = blend(7, (columns + 0.5) * 7 / 11 - 0.5, False)
    expected = down @ (Draws().codes(SHAPE, 255) - 200.0) @ across.T + 200
    assert_allclose(dump(daemon, job, expected), expected, atol=1)


def test_softmax(daemon):
    job = run(daemon, "softmax-armcl-opencl", IN_SHAPE_N=2, IN_SHAPE_C=10)
    expected = softmax(Draws().floats((2, 10)))
    assert_allclose(dump(daemon, job, expected), expected, atol=1e-6)

    job = run(daemon, "softmax-armcl-opencl-uint8", IN_SHAPE_C=10, BETA="2.0")
    expected = 256 * softmax(2 * (2 / 255) * Draws().codes((1, 10), 255).astype(float))
    assert_allclose(dump(daemon, job, expected), expected, atol=0.51)
    assert job["result"]["native"]["tensors"]["input"]["zero_point"] == 127


def test_a_recorded_output_is_checked_with_the_threshold(daemon):
    daemon.upload("recorded.bin", (softmax(Draws().floats((1, 3))) + 0.01).tobytes())
    request = QUICK | {"tensors": {"output": {"file": "recorded.bin"}}}
    for env, state in ({}, "failed"), ({"CK_ABS_DIFF_THRESHOLD": "0.02"}, "done"):
        job = daemon.finish(request | {"ck": {"program": "softmax-armcl-opencl", "env": env}})
        assert job["state"] == state


def test_lstm_stacks_its_layers(daemon):
    sizes = {"LAYERS": 2, "INPUT_WIDTH": 5, "HIDDEN_WIDTH": 4, "LOGIT_COUNT": 3, "BATCH_SIZE": 2}
    job = run(daemon, "lstm", **{f"LSTM_{name}": size for name, size in sizes.items()})
    assert job["result"]["outputs"][0]["shape"] == [3, 2, 4]
    assert [layer["op"] for layer in job["result"]["layers"]].count("lstm") == 2


def test_the_graph_program_takes_its_input_from_the_seed_and_bounds(daemon):
    variables = {"NETWORK": "LeNet", "BATCH_SIZE": 2, "LOWER_BOUND": "-3", "UPPER_BOUND": -1}
    jobs = [run(daemon, "benchmark-armcl-opencl", SEED=seed, **variables) for seed in (1, 2)]
    first, second = (daemon.tensor(job, "input") for job in jobs)
    assert first.shape == (2, 1, 28, 28)
    assert -3 <= first.min() < -2.9 and -1.1 < first.max() <= -1
    assert not np.array_equal(first, second)

    job = run(
        daemon, "benchmark-armcl-opencl", DATATYPE="QASYMM8", CONVOLUTION_METHOD=1, **variables
    )
    assert (job["request"]["dtype"], job["request"]["conv_method"]) == ("qasymm8", "direct")
    assert daemon.tensor(job, "input").max() == 170


def test_only_unknown_variables_get_a_warning(daemon):
    harmless = {"OUT_RAW_DATA": "tmp-ck-output.bin", "ENV_LIB_ARMCL": "/opt", "PRINT_IN_TENSOR": 1}
    assert "unknown_variable" not in codes_of(run(daemon, "softmax-armcl-opencl", **harmless))
    job = run(daemon, "softmax-armcl-opencl", IN_SHAP_C=9)
    (warning,) = (w for w in job["result"]["warnings"] if w["code"] == "unknown_variable")
    assert "CK_IN_SHAP_C" in warning["detail"] and "CK_IN_SHAPE_C" in warning["detail"]


def test_every_published_shape_is_accepted(daemon, testdata):
    jobs = shape_jobs(testdata / "data/nntest-shapes.json", every_method=True)
    assert len({job["tags"][0] for job in jobs}) == 461
    suite = daemon.post("/v1/suites", {"jobs": jobs, "dry_run": True}).expect(200)
    assert suite["total"] == len(jobs)


def test_a_sample_of_the_published_shapes_passes_on_opencl(daemon, testdata):
    def is_small(env):
        sizes = [size for name, size in env.items() if "SHAPE" in name or "CONV_KERNEL" in name]
        return sizes and math.prod(sizes) < 5e6

    by_program = {}
    for job in shape_jobs(testdata / "data/nntest-shapes.json"):
        if is_small(job["ck"]["env"]):
            by_program.setdefault(job["ck"]["program"], []).append(job)
    chooser = random.Random(1)
    for jobs in by_program.values():
        job = daemon.run(chooser.choice(jobs) | QUICK | {"device": "cl0", "tune": "off"})
        assert job["result"]["verify"]["status"] == "passed"
    assert len(by_program) == 14
