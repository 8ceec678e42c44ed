"""Accuracy jobs through nnbench, with their figures worked out again in NumPy."""

import io
import json
import os

import numpy as np
import pytest
from models.onnx_model import OnnxModel
from models.tflite_cases import CASES
from PIL import Image
from support import Daemon, wait_until
from support.cli import Cli
from support.service import peak_megabytes, worker_pid

ONCE = {"measure": {"runs": 1, "warmup": 0}, "tune": "off"}
RANDOM = np.random.default_rng(17)
W1, W2 = (RANDOM.normal(size=shape).astype("f4") for shape in ((16, 12), (5, 16)))
X = RANDOM.normal(size=(200, 12)).astype("f4")
X[150] *= 3  # the first sample alone would give the wrong scales
F32_SCORES = np.maximum(X @ W1.T, 0) @ W2.T
PIXELS = {
    "graph": {
        "inputs": [{"name": "x", "shape": [1, 2, 2, 3]}],
        "layers": [{"op": "reshape", "params": {"shape": [1, 12]}}],
    }
}


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), opencl=False) as daemon:
        yield daemon


@pytest.fixture
def cli(cpu, tmp_path):
    net = OnnxModel()
    hidden = net("Relu", net("Gemm", net.input(1, 12), net.constant(W1), transB=1))
    write_model(tmp_path / "net.onnx", net, net("Gemm", hidden, net.constant(W2), transB=1))
    np.save(tmp_path / "x.npy", X)
    yield Cli(cpu.url, tmp_path)
    cpu.check_sanitizers()


def write_model(path, net, *outputs):
    path.write_bytes(net.case(*outputs).model)


def run(cli, job, *options):
    return cli("run", json.dumps(ONCE | job), "--json", *options).json["result"]


def int8_job(**accuracy):
    return {"model": "net.onnx", "dtype": "int8", "accuracy": {"inputs": "x.npy"} | accuracy}


def assert_figures(found, wanted, got, tolerance=1e-3):
    wanted, got = np.ravel(wanted).astype("f8"), np.ravel(got).astype("f8")
    snr_db = 10 * np.log10(np.sum(wanted**2) / np.sum((got - wanted) ** 2))
    cosine = wanted @ got / np.linalg.norm(wanted) / np.linalg.norm(got)
    assert found["snr_db"] == pytest.approx(snr_db, rel=tolerance)
    assert 1 - found["cosine"] == pytest.approx(1 - cosine, rel=10 * tolerance)
    assert found["max_abs_error"] == pytest.approx(np.abs(got - wanted).max(), rel=10 * tolerance)


def scale_of(seen):
    return (max(float(seen.max()), 0) - min(float(seen.min()), 0)) / 255


def in_8_bits(values, seen):
    """The nearest of 256 levels that cover `seen` and include 0."""
    scale = scale_of(seen)
    zero = round(-min(float(seen.min()), 0) / scale)
    return (np.clip(np.round(values / scale) + zero, 0, 255) - zero) * scale


def int8_dense(values, seen, weights, seen_after):
    """TensorFlow Lite rounds a sum twice: after the multiplier's mantissa, and after its shift."""
    step = float(np.abs(weights).max()) / 127
    sums = np.round(values / scale_of(seen)) @ np.round(weights / step).T
    mantissa, exponent = np.frexp(scale_of(seen) * step / scale_of(seen_after))
    shifted = np.ldexp(np.floor(sums * mantissa + 0.5), exponent)
    levels = np.trunc(shifted + np.copysign(0.5, shifted))
    return in_8_bits(levels * scale_of(seen_after), seen_after)


def int8_network(calibration):
    seen = np.maximum(calibration @ W1.T, 0)
    hidden = int8_dense(in_8_bits(X, calibration), calibration, W1, seen)
    return hidden, int8_dense(hidden, seen, W2, seen @ W2.T)


@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_int8_figures_are_numpys(cli, request, device):
    if device == "cl0":
        cli.env["NNBENCH_URL"] = request.getfixturevalue("daemon").url
    classes = F32_SCORES.argmax(1)
    classes[:30] = (classes[:30] + 1) % 5
    np.savetxt(cli.folder / "classes.txt", classes, newline="\r\n")
    job = int8_job(classes="classes.txt") | {"device": device}
    result = run(cli, job)
    accuracy = result["accuracy"]
    hidden, scores = int8_network(X)
    assert accuracy["samples"] == 200
    assert accuracy["top1_agreement"] == np.mean(scores.argmax(1) == F32_SCORES.argmax(1)) < 1
    assert accuracy["top1_accuracy"] == np.mean(scores.argmax(1) == classes)
    assert accuracy["top1_accuracy_f32"] == 0.85
    assert_figures(accuracy["inputs"][0], X, in_8_bits(X, X))
    assert_figures(accuracy["layers"][0], np.maximum(X @ W1.T, 0), hidden)
    assert_figures(accuracy["outputs"][0], F32_SCORES, scores)
    assert "calibrated" not in [warning["code"] for warning in result["warnings"]]

    again = run(cli, job)
    assert again["warm"]
    assert (again["outputs"], again["accuracy"]) == (result["outputs"], accuracy)


def test_calibration_chooses_the_scales_and_the_key(cli):
    np.save(cli.folder / "few.npy", X[:20])
    np.save(cli.folder / "renamed.npy", X[:20])
    narrow = run(cli, int8_job(), "--calibration", "few.npy")
    assert_figures(narrow["accuracy"]["outputs"][0], F32_SCORES, int8_network(X[:20])[1])
    assert run(cli, int8_job(inputs="renamed.npy"))["workload"] == narrow["workload"]
    others = [run(cli, int8_job()), run(cli, int8_job() | {"accuracy": None})]
    assert len({result["workload"] for result in [narrow, *others]}) == 3


def test_f16_figures_are_numpys_and_the_timed_job_is_the_same(cli):
    def half(values):
        return values.astype("f2").astype("f8")

    job = {"model": "net.onnx", "dtype": "f16"}
    result, plain = run(cli, job, "--accuracy", "x.npy"), run(cli, job)
    scores = half(half(np.maximum(half(X) @ half(W1).T, 0)) @ half(W2).T)
    assert_figures(result["accuracy"]["outputs"][0], F32_SCORES, scores)
    assert (plain["workload"], plain["outputs"]) == (result["workload"], result["outputs"])
    assert "accuracy" not in plain


def test_a_suite_lists_what_each_type_loses(cli):
    options = ("--sweep", "dtype=f32,int8", "--accuracy", "x.npy", "--runs", 1)
    shown = cli("suite", "net.onnx", *options).out
    agreement = np.mean(int8_network(X)[1].argmax(1) == F32_SCORES.argmax(1))
    assert "exact, 100.00% agree" in shown
    assert f" dB, {agreement:.2%} agree" in shown


@pytest.mark.parametrize(("dtype", "offset"), [("int8", 200), ("f16", 2000), ("f16", 65504)])
def test_the_text_names_the_layer_that_loses_most(cli, dtype, offset):
    """The offset drowns the signal, which shows where it is taken off, or else overflows."""
    net = OnnxModel()
    raised = net("Add", net("Mul", net.input(1, 12), net.constant([9])), net.constant([offset]))
    write_model(cli.folder / "offset.onnx", net, net("Tanh", net("Sub", raised, "c1")))
    np.save(cli.folder / "small.npy", X / (1 if offset == 65504 else 30))
    options = ("--dtype", dtype, "--accuracy", "small.npy", "--runs", 1)
    lines = cli("run", "offset.onnx", *options).out.splitlines()
    (verdict,) = (line for line in lines if line.startswith("Loses most"))
    assert ("(add): it gives an infinity" if offset == 65504 else "(sub): ") in verdict


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_feeds_each_input_and_fills_a_batch(cli, save):
    a, b = RANDOM.normal(size=(2, 7, 3, 4, 5))
    save(cli.folder / "two.npz", b=b.astype(">f8"), a=a if save != np.savez else a.copy("F"))
    inputs = [{"name": name, "shape": [2, 3, 4, 5]} for name in "ab"]
    graph = {"inputs": inputs, "layers": [{"op": "sub", "inputs": ["a", "b"]}]}
    job = {"graph": graph, "layout": "nchw", "dtype": "f16"}
    accuracy = run(cli, job, "--accuracy", "two.npz")["accuracy"]
    assert (accuracy["samples"], accuracy["top1_agreement"]) == (7, None)
    assert_figures(
        accuracy["outputs"][0], a.astype("f4") - b.astype("f4"), a.astype("f2") - b.astype("f2")
    )


def test_a_folder_of_images_as_people_have_it(cli):
    names = [f"img {number}.png" for number in range(100)]
    names += ["A.JPG", "b.Jpeg", "c.ppm", "bare", "cats/1.png", "dogs/1.png", "ü%#?+.PNG"]
    names += ["back\\slash.png", "tab\there.png", os.fsdecode(b"caf\xe9.png"), "n" * 251 + ".png"]
    formats = {".jpg": "JPEG", ".jpeg": "JPEG", ".ppm": "PPM"}
    pixels = []
    for name in names:
        path = cli.folder / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(RANDOM.integers(0, 256, (2, 2, 3), "u1"))
        image.save(path, formats.get(path.suffix.lower(), "PNG"))
        pixels.append(np.asarray(Image.open(path)).ravel())
    for stray in ("Thumbs.db", "notes.txt", "._A.JPG", "empty.png"):
        (cli.folder / "photos" / stray).write_text("" if "empty" in stray else "stray")
    lines = [f"{name},{values.argmax()}" for name, values in zip(names, pixels, strict=True)]
    (cli.folder / "val.csv").write_bytes(os.fsencode("\n".join(["file,class", *lines[::-1]])))
    job = ONCE | PIXELS | {"dtype": "f16", "preprocess": {"mean": 100, "scale": 0.013}}
    options = ("run", json.dumps(job), "--accuracy", "photos/", "--classes", "val.csv")

    outcome = cli(*options, "--json")
    accuracy = outcome.json["result"]["accuracy"]
    values = (np.array(pixels, "f4") - 100) * np.float32(0.013)
    assert (accuracy["samples"], accuracy["top1_accuracy_f32"]) == (len(names), 1)
    assert_figures(accuracy["outputs"][0], values, values.astype("f2"))
    assert "(3 in all)" in outcome.err
    assert len(outcome.err.splitlines()) < 10

    (cli.folder / "photos/zz.png").write_bytes(b"\x89PNG, but cut short")
    assert "has no class for photos/zz.png" in cli(*options, code=None).err
    assert '"zz.png"' in cli(*options[:-2], code=None).out


def archive(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("field", "content", "cause"),
    [
        ("inputs", X[:, :11], 'holds 200 samples of [11], but the input "x0" is [1,12]'),
        ("inputs", X[:0], "the array is empty"),
        ("inputs", X.astype("c8"), "type '<c8'"),
        ("inputs", X * np.nan, "sample 0"),
        ("inputs", archive(x0=X, y=X), '"y" is not named after an input'),
        ("inputs", archive(x0=X)[:-40], "damaged"),
        ("inputs", b"some text", "not an .npy file, an .npz file or an image"),
        ("calibration", X.T.copy(), "holds 12 samples of [200]"),
        ("classes", np.zeros(199), "199 classes for 200 samples"),
        ("classes", np.full(200, 5), "scores for 0 to 4"),
        ("classes", b"1\ncat\n", 'line 2 is "cat"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_samples_are_refused(cli, cpu, field, content, cause):
    cpu.upload("net.onnx", cli.folder / "net.onnx")
    cpu.upload("x.npy", X)
    cpu.upload("bad", content)
    problem = cpu.refused(int8_job(**{field: "bad"}))
    assert problem["pointer"] == f"/accuracy/{field}"
    assert cause in problem["detail"]


def test_jobs_that_cannot_be_compared_are_refused(cli):
    net = OnnxModel()
    codes = net("QuantizeLinear", net.input(1, 12), net.constant(0.1))
    write_model(cli.folder / "qdq.onnx", net, net("DequantizeLinear", codes, "c0"))
    (cli.folder / "uneven.npz").write_bytes(archive(input=X, input2=X[:9]))
    (cli.folder / "dynamic.tflite").write_bytes(CASES["dynamic_range_convolutions-float32"]().model)
    add = {"op": "add", "input": [1, 12]}
    for job, samples, cause in [
        ({"model": "qdq.onnx"}, "x.npy", "is quantized in its file"),
        ({"model": "dynamic.tflite", "dtype": "int8"}, "x.npy", "is quantized in its file"),
        (add, "x.npy", "no samples for the input"),
        (add, "uneven.npz", "but 9 for"),
        (add | {"dtype": "i32"}, "x.npy", "float or 8-bit type"),
        ({"model": "net.onnx", "preprocess": {"mean": 1}}, "x.npy", "applies to images"),
    ]:
        assert cause in cli("run", json.dumps(job), "--accuracy", samples, code=None).err


def test_a_cancel_between_samples_leaves_the_plan_its_own_input(cpu):
    cpu.upload("many.npy", np.ones((500_000, 4), "u1"))
    net = OnnxModel()
    cpu.upload("wide.onnx", net.case(net("MatMul", net.input(1, 4), net.weights(4, 9999))).model)
    job = ONCE | {"model": "wide.onnx", "dtype": "f16"}
    before = cpu.run(job)["result"]
    long = cpu.submit(job | {"accuracy": {"inputs": "many.npy"}})
    wait_until(lambda: (cpu.job(long)["progress"] or {}).get("phase") == "accuracy")
    cpu.cancel(long)
    assert cpu.wait(long)["state"] == "cancelled"
    after = cpu.run(job)["result"]
    assert after["warm"]
    assert after["outputs"] == before["outputs"]


def test_memory_does_not_grow_with_the_samples(make_daemon):
    """The sanitizer would otherwise hold on to what is freed."""
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    daemon = make_daemon(opencl=False, env={"ASAN_OPTIONS": options})
    job = ONCE | {"op": "relu", "input": [1, 8192], "dtype": "int8"}
    peaks = []
    for count in (20, 400):
        daemon.upload("x.npy", RANDOM.normal(size=(count, 8192)))
        result = daemon.run(job | {"accuracy": {"inputs": "x.npy"}})["result"]
        assert result["accuracy"]["samples"] == count
        peaks.append(peak_megabytes(worker_pid(daemon)))
    assert peaks[1] - peaks[0] < 6, "the samples take 26 MB"
