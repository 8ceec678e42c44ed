"""Operator jobs' tensors, JSON graphs, built-in networks, their weights and images."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.numpy_layers import conv, depthwise, softmax, to_nchw, windows

QUICK = {"device": "cpu", "keep": True, "measure": {"runs": 1, "warmup": 0}}
SMALL_MOBILENET = {"model": "mobilenet", "params": {"multiplier": 0.25, "resolution": 64}}


def values(array):
    return {"values": array.ravel().tolist()}


def checksum(job):
    return job["result"]["outputs"][0]["canonical_sha256"]


def codes_of(job):
    return [warning["code"] for warning in job["result"]["warnings"]]


def npz(arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def ppm(pixels):
    height, width, _ = pixels.shape
    return f"P6 {width} {height} 255\n".encode() + pixels.astype(np.uint8).tobytes()


def test_float_values_survive_the_stored_request(daemon):
    x = np.random.default_rng(0).integers(0, 0x7F800000, 500, np.uint32).view(np.float32)
    x[:3] = -0.0, np.finfo(np.float32).max, 1e-45
    job = daemon.run({"op": "reshape", "input": [1, 500], "tensors": {"input": values(x)}} | QUICK)
    again = daemon.run(job["request"])
    assert daemon.tensor_bytes(job) == daemon.tensor_bytes(again) == x.tobytes()
    assert again["request"] == job["request"]


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_values_and_files_give_the_same_tensor(daemon, dtype):
    x = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4) / 4
    daemon.upload("x.npy", x)
    daemon.upload("x.bin", x.tobytes())
    request = {"op": "relu", "dtype": dtype, "layout": "nchw", "input": [1, 2, 3, 4]} | QUICK
    for source in values(x), {"file": "x.npy"}, {"file": "x.bin"}:
        assert_array_equal(daemon.tensor(daemon.run(request | {"tensors": {"input": source}})), x)

    daemon.upload("short.bin", bytes(5))
    problem = daemon.refused(request | {"tensors": {"input": {"file": "short.bin"}}})
    assert problem["pointer"] == "/tensors/input/file" and "short.bin" in problem["detail"]


def test_a_misspelt_model_gets_a_suggestion(daemon):
    problem = daemon.refused({"model": "mobilnet"})
    assert problem["pointer"] == "/model" and '"mobilenet"' in problem["detail"]


def test_concat_takes_inputs_of_their_own_shapes(daemon):
    tensors = {"input2": {"shape": [1, 2, 2, 1]}, "input3": {"shape": [1, 2, 2, 5], "fill": 7}}
    request = {"op": "concat", "input": [1, 2, 2, 3], "batch": 2, "tensors": tensors}
    output = daemon.tensor(daemon.run(request | QUICK))
    assert output.shape == (2, 2, 2, 9) and (output[..., 4:] == 7).all()


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_a_json_graph_agrees_with_numpy(daemon, layout):
    def shown(array):
        return to_nchw(array) if layout == "nchw" else array

    generator = np.random.default_rng(1)
    x, w = generator.normal(size=(1, 5, 6, 4)), generator.normal(size=(1, 3, 3, 4))
    mix, offset = generator.normal(size=(4, 1, 1, 4)), generator.normal(size=(1, 1, 1, 4))
    graph = {
        "inputs": [{"name": "x", "shape": shown(x).shape}, {"name": "w", "shape": w.shape}],
        "constants": [{"name": "offset", "shape": shown(offset).shape, **values(offset)}],
        "layers": [
            {"name": "dw", "op": "depthwise_conv2d", "inputs": ["x", "w"], "params": {"pad": 1}},
            {"name": "mix", "op": "conv2d", "params": {"filters": 4, "kernel": 1, "bias": False}},
            {"name": "sum", "op": "add", "inputs": ["mix", "offset"]},
            {"name": "both", "op": "concat", "inputs": ["sum", "x"]},
        ],
        "outputs": ["both", "dw"],
    }
    tensors = {"x": values(shown(x)), "w": values(w), "dw/bias": {"fill": 1}}
    tensors["mix/weights"] = values(mix)
    job = daemon.run({"graph": graph, "layout": layout, "tensors": tensors} | QUICK)

    filtered = depthwise(x, w, pad=1) + 1
    both = np.concatenate([conv(filtered, mix) + offset, x], axis=3)
    assert_allclose(daemon.tensor(job, "dw"), shown(filtered), atol=1e-4)
    assert_allclose(daemon.tensor(job), shown(both), atol=1e-4)
    assert checksum(daemon.run(job["request"])) == checksum(job)


def test_depthwise_weights_as_an_input_are_permuted_in_nchw(daemon):
    graph = {
        "inputs": [{"name": "x", "shape": [1, 4, 8, 8]}, {"name": "w", "shape": [1, 3, 3, 4]}],
        "layers": [{"name": "dw", "op": "depthwise_conv2d", "inputs": ["x", "w"]}],
    }
    layers = daemon.run({"graph": graph, "layout": "nchw"} | QUICK)["result"]["layers"]
    expected = ["input", "input", "permute", "depthwise_conv2d", "output"]
    assert [layer["op"] for layer in layers] == expected


def test_the_catalogue_agrees_with_the_published_counts(daemon, testdata):
    models = {model["name"]: model for model in daemon.get("/v1/models")["models"]}
    for name, published in json.loads((testdata / "data/networks.json").read_text()).items():
        model = models[name]
        assert published == {
            "input": model["inputs"][0]["shape"],
            "output": model["outputs"][0]["shape"],
            "params": model["work"]["params"],
            "macs": model["work"]["macs"],
        }


def test_an_8_bit_network_depends_on_its_seed_and_not_its_layout(daemon):
    request = SMALL_MOBILENET | {"dtype": "qasymm8"} | QUICK
    first = checksum(daemon.run(request))
    assert checksum(daemon.run(request | {"layout": "nchw"})) == first
    assert checksum(daemon.run(request | {"seed": 43})) != first


@pytest.fixture(scope="module")
def lenet(session_daemon):
    """Uploads weights and a picture, and gives NumPy's class scores for them."""
    generator = np.random.default_rng(2)
    shapes = {"conv1": (20, 5, 5, 1), "conv2": (50, 5, 5, 20), "fc1": (500, 800), "fc2": (10, 500)}
    arrays = {}
    for layer, shape in shapes.items():
        spread = 1.2 / np.sqrt(np.prod(shape[1:]))
        arrays[f"{layer}/weights"] = generator.normal(0, spread, shape).astype(np.float32)
        arrays[f"{layer}/bias"] = generator.normal(0, 0.1, shape[0]).astype(np.float32)
    del arrays["fc2/bias"]
    grey = generator.integers(0, 256, (28, 28, 1))
    session_daemon.upload("lenet.npz", npz(arrays))
    session_daemon.upload("digit.ppm", ppm(np.repeat(grey, 3, axis=2)))
    session_daemon.upload("digits.txt", "".join(f"digit {i}\n" for i in range(10)).encode())

    x = (grey[None] - 128) / 128
    for layer in "conv1", "conv2":
        x = conv(x, arrays[f"{layer}/weights"]) + arrays[f"{layer}/bias"]
        x = windows(x, 2, stride=2).max((4, 5))
    x = np.maximum(x.reshape(1, -1) @ arrays["fc1/weights"].T + arrays["fc1/bias"], 0)
    return softmax(x @ arrays["fc2/weights"].T)[0]


@pytest.mark.parametrize(
    "dtype, tolerance", [("f32", 1e-5), ("f16", 0.005), ("uint8", 0.03), ("int8", 0.03)]
)
def test_trained_weights_and_an_image_give_numpys_classes(daemon, lenet, dtype, tolerance):
    files = {"weights": "lenet.npz", "image": "digit.ppm", "labels": "digits.txt"}
    request = {"model": "lenet", "dtype": dtype, "preprocess": {"mean": 128, "scale": 1 / 128}}
    job = daemon.run(request | files | QUICK)
    top = job["result"]["top"]
    assert len(top) == 5 and top[0]["label"] == f"digit {lenet.argmax()}"
    for entry in top:
        assert entry["score"] == pytest.approx(lenet[entry["index"]], abs=tolerance)
    assert ("calibrated" in codes_of(job)) == dtype.endswith("8")


def test_weights_that_do_not_fit_are_named(daemon):
    request = {"model": "lenet", "weights": "odd.npz"} | QUICK
    daemon.upload("odd.npz", npz({"conv_1/weights": np.zeros((20, 5, 5, 1))}))
    assert '"conv1/weights"' in daemon.refused(request)["detail"]

    daemon.upload("odd.npz", npz({"conv2.weight": np.zeros((50, 20, 5, 5))}))
    problem = daemon.refused(request)
    assert problem["pointer"] == "/weights" and "[50,5,5,20]" in problem["detail"]

    daemon.upload("odd.npz", npz({"conv1": np.ones((20, 5, 5, 1))}))
    assert "weights_missing" in codes_of(daemon.run(request))


def test_an_image_is_prepared_as_the_network_wants_or_the_job_says(daemon):
    colour = np.array([200, 100, 50])
    daemon.upload("plain.ppm", ppm(np.tile(colour, (5, 9, 1))))
    request = SMALL_MOBILENET | {"image": "plain.ppm"} | QUICK

    def pixel(**fields):
        return daemon.tensor(daemon.run(request | fields), "input", layout="nhwc")[0, 9, 9]

    assert_allclose(pixel(), colour / 127.5 - 1, atol=1e-6)
    caffe = {"mean": [1, 2, 3], "scale": 1, "bgr": True}
    assert_array_equal(pixel(preprocess=caffe, layout="nchw"), [47, 98, 199])
    assert_array_equal(pixel(dtype="int8"), colour - 128)


def upload_model(daemon, testdata, name):
    manifest = json.loads((testdata / "models/manifest.json").read_text())
    (model,) = (model for model in manifest["models"] if model["file"] == name)
    for file in name, model["input"]["file"], model["expected"]["file"]:
        daemon.upload(file, testdata / "models" / file)
    tensors = {"input": model["input"], "output": model["expected"]}
    return {"model": name, "tensors": {key: {"file": t["file"]} for key, t in tensors.items()}}


@pytest.mark.parametrize("dtype, tolerance", [(None, 1e-4), ("f16", 0.01), ("qasymm8_signed", 0.1)])
def test_a_float_model_runs_in_other_types(daemon, testdata, dtype, tolerance):
    request = upload_model(daemon, testdata, "pretrainedResnet.tflite") | QUICK
    request["tensors"]["output"]["tolerance"] = tolerance
    job = daemon.run(request | {"dtype": dtype})
    assert job["result"]["verify"]["expected"]["status"] == "passed"
    assert job["request"]["dtype"] == job["result"]["outputs"][0]["dtype"] == (dtype or "f32")
    assert ("calibrated" in codes_of(job)) == (dtype == "qasymm8_signed")


def test_a_quantized_model_keeps_its_type(daemon, testdata):
    request = upload_model(daemon, testdata, "kws_ref_model.tflite") | QUICK
    assert daemon.run(request)["request"]["dtype"] == "qasymm8_signed"
    assert daemon.refused(request | {"dtype": "f32"})["pointer"] == "/dtype"


@pytest.mark.parametrize(
    "layout, shape", [(None, (1, 1, 28, 28)), ("nchw", (1, 1, 28, 28)), ("nhwc", (1, 28, 28, 1))]
)
def test_an_onnx_model_keeps_its_axes_unless_a_layout_is_named(daemon, testdata, layout, shape):
    job = daemon.run(upload_model(daemon, testdata, "opt-mnist.onnx") | {"layout": layout} | QUICK)
    assert daemon.tensor(job, "input").shape == shape
    assert job["result"]["verify"]["expected"]["status"] == "passed"
    assert job["request"].get("layout") == layout
