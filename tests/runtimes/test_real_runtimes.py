"""ONNX Runtime's and LiteRT's real libraries, as devices."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from models.onnx_model import OnnxModel, run_onnxruntime
from models.tflite import TfliteModel, run_litert
from support import Daemon
from support.cli import Cli
from support.runtimes import litert_library, onnxruntime_library

ONCE = {"measure": {"runs": 2, "warmup": 0}, "keep": True}


def onnx_network(last="Relu", **attributes):
    net = OnnxModel()
    x = net.input(2, 3, 8, 6, stated=["batch", 3, 8, 6])
    return net.case(net(last, net.conv(x, 4, 3, 3, 3), **attributes))


def tflite_network(dtype=np.float32):
    net = TfliteModel(dtype)
    return net.case(net.conv(net.conv(net.input(1, 9, 8, 3), 5, 3, 3, 3), 4, 1, 1, 5))


@pytest.fixture(scope="module")
def board():
    config = {"onnxruntime_library": onnxruntime_library(), "litert_library": litert_library()}
    with Daemon(config={**config, "runtime_threads": 1}, opencl=False) as daemon:
        daemon.upload("net.onnx", onnx_network().model)
        daemon.upload("net.tflite", tflite_network().model)
        yield daemon


def run_case(board, device, case, **fields):
    name = "case.onnx" if device == "onnxruntime" else "case.tflite"
    board.upload(name, case.model)
    for input_name, values in case.inputs.items():
        board.upload(f"{input_name}.npy", values)
    tensors = {input_name: {"file": f"{input_name}.npy"} for input_name in case.inputs}
    shapes = {input_name: list(values.shape) for input_name, values in case.inputs.items()}
    return board.run(
        {"model": name, "device": device, "tensors": tensors, "inputs": shapes, **ONCE, **fields}
    )


def warnings_of(job):
    return {warning["code"]: warning["detail"] for warning in job["result"]["warnings"]}


def test_runtimes_come_last_and_are_never_the_default(board):
    devices = board.get("/v1/devices")["devices"]
    assert [(device["id"], device["default"]) for device in devices] == [
        ("cpu", True),
        ("onnxruntime", False),
        ("litert", False),
    ]
    assert board.post("/v1/devices/litert/peaks").status == 409


@pytest.mark.parametrize("fields", [{}, {"layout": "nchw"}])
def test_onnxruntime_gives_what_its_python_api_does(board, fields):
    case = onnx_network()
    job = run_case(board, "onnxruntime", case, runtime={"threads": 2}, **fields)
    ((name, expected),) = run_onnxruntime(case).items()
    np.testing.assert_allclose(board.tensor(job, name), expected, atol=1e-5)
    assert job["result"]["verify"]["status"] == "passed"
    assert job["result"]["verify"]["tolerance"] == pytest.approx(1e-3 * expected.max(), rel=1e-4)
    assert job["result"]["runtime"] == {
        "name": "ONNX Runtime",
        "version": onnxruntime.__version__,
        "threads": 2,
        "accelerator": "cpu",
        "options": {},
        "ran_on": {"CPUExecutionProvider": None},
        "transfers_timed": True,
        "tolerance_share": 1e-3,
    }
    assert board.device("onnxruntime")["driver"] == onnxruntime.__version__


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.int8, 2), (np.uint8, 2)])
def test_litert_gives_what_its_reference_kernels_do(board, dtype, error):
    case = tflite_network(dtype)
    job = run_case(board, "litert", case)
    ((name, expected),) = run_litert(case).items()
    np.testing.assert_allclose(board.tensor(job, name).astype(float), expected, atol=error)
    runtime = job["result"]["runtime"]
    assert job["result"]["verify"]["status"] == "passed"
    assert runtime["version"].startswith("2.4.1")
    assert (sum(runtime["ran_on"].values()), runtime["transfers_timed"]) == (2, False)
    assert "cpu_fallback" not in warnings_of(job)


@pytest.mark.parametrize(
    ("model", "device"), [("net.onnx", "onnxruntime"), ("net.tflite", "litert")]
)
def test_generated_inputs_and_the_workload_are_those_of_other_devices(board, model, device):
    request = {"model": model, "batch": 3, "seed": 5, **ONCE}
    ours = board.run({**request, "device": "cpu"})
    theirs = board.run({**request, "device": device, "profile": True})
    assert theirs["workload"] == theirs["result"]["workload"] == ours["workload"]
    assert board.tensor_bytes(theirs, "input") == board.tensor_bytes(ours, "input")
    assert board.tensor(theirs).shape == board.tensor(ours).shape
    assert "no_profile" in warnings_of(theirs)

    timed = {"runs": 2, "transfers": True, "counters": True}
    again = board.run({**request, "device": device, "measure": timed})["result"]
    assert (again["warm"], again["runtime"]["transfers_timed"]) == (True, True)
    sides = board.run({**request, "device": device, "versus": {"runtime": {"threads": 2}}})[
        "result"
    ]
    assert [side["runtime"]["threads"] for side in (sides, sides["versus"]["result"])] == [1, 2]


def test_an_onnx_model_that_we_cannot_import_runs_unverified(board):
    net = OnnxModel()
    case = net.case(net("Det", net.input(2, 3, 3, stated=["n", "m", "m"])))
    job = run_case(board, "onnxruntime", case)
    np.testing.assert_allclose(board.tensor(job), np.linalg.det(case.inputs["x0"]), rtol=1e-4)
    assert job["result"]["verify"]["status"] == "skipped"
    assert "Det" in job["result"]["verify"]["reason"]
    assert "not_verified" in warnings_of(job)
    assert job["workload"] == job["result"]["workload"]

    request = {"model": "case.onnx", "device": "onnxruntime", "inputs": {"x0": [1, 2, 2]}, **ONCE}
    assert "Det" in board.refused({**request, "device": "cpu"})["detail"]
    given = {"x0": {"values": [1, 2, 3, 4]}, "output": {"values": [-2], "tolerance": 1e-5}}
    assert board.run({**request, "tensors": given})["result"]["verify"]["status"] == "passed"
    assert "give its whole shape" in board.finish({**request, "inputs": None})["error"]["detail"]


def test_a_tflite_model_that_we_cannot_import_runs_unverified(board):
    net = TfliteModel()
    x, y = net.input(2, 3), net.tensor([2, 3, 3], np.float32, None)
    net.layer("MATRIX_DIAG", [x], [y], "")
    case = net.case(y)
    job = run_case(board, "litert", case)
    np.testing.assert_array_equal(board.tensor(job), [np.diag(row) for row in case.inputs["t0"]])
    assert "MATRIX_DIAG" in job["result"]["verify"]["reason"]
    assert job["result"]["runtime"]["ran_on"] == {"builtin": 1}


def test_a_model_that_the_runtime_refuses_fails_with_its_words(board):
    board.upload("unknown.onnx", onnx_network("NoSuchOperator").model)
    job = board.finish({"model": "unknown.onnx", "device": "onnxruntime"})
    assert re.match("ONNX Runtime: .*NoSuchOperator", job["error"]["detail"])


def test_external_data_comes_from_the_upload(board, tmp_path):
    case = onnx_network()
    model = onnx.load_from_string(case.model)
    path = tmp_path / "split.onnx"
    onnx.save(model, path, save_as_external_data=True, location="split.data", size_threshold=0)
    board.upload("split.data", tmp_path / "split.data")
    job = run_case(board, "onnxruntime", type(case)(path.read_bytes(), case.inputs))
    (expected,) = run_onnxruntime(case).values()
    np.testing.assert_allclose(board.tensor(job), expected, atol=1e-5)


def test_external_data_never_comes_from_the_daemons_folder(make_daemon, tmp_path):
    """ONNX Runtime does not take a subgraph's data from memory, and would look for a file."""
    np.ones(4, np.float32).tofile(tmp_path / "private.bin")
    data = onnx.TensorProto(name="c", data_type=onnx.TensorProto.FLOAT, dims=[4])
    data.data_location = onnx.TensorProto.EXTERNAL
    data.external_data.add(key="location", value="private.bin")
    copy = onnx.helper.make_node("Identity", ["c"], ["y"])
    branch = onnx.helper.make_graph([copy], "branch", [], [onnx.ValueInfoProto(name="y")], [data])
    net = OnnxModel()
    case = net.case(net("If", net.given([True], bool), then_branch=branch, else_branch=branch))
    config = {"onnxruntime_library": onnxruntime_library()}
    daemon = make_daemon(config=config, opencl=False, prefix=["env", "-C", str(tmp_path)])
    daemon.upload("private.bin", bytes(16))
    daemon.upload("if.onnx", case.model)
    job = daemon.finish({"model": "if.onnx", "device": "onnxruntime"})
    assert "/dev/null/private.bin" in job["error"]["detail"]


def test_a_provider_that_takes_no_node_is_noticed(board):
    """The wheel's only other provider has no operators of its own."""
    request = {"model": "net.onnx", "device": "onnxruntime", **ONCE}
    job = board.run({**request, "runtime": {"accelerator": "AZURE"}})
    assert list(job["result"]["runtime"]["ran_on"]) == ["CPUExecutionProvider"]
    assert "the whole model on the CPU" in warnings_of(job)["cpu_fallback"]
    missing = board.finish({**request, "runtime": {"accelerator": "XNNPACK"}})
    assert "XNNPACK" in missing["error"]["detail"]


def test_a_missing_litert_accelerator_is_noticed(make_daemon, tmp_path):
    """The library is taken out of its wheel, which has the accelerator and the version."""
    alone = tmp_path / "libLiteRt.so"
    alone.symlink_to(litert_library())
    config = {"litert_library": alone, "litert_accelerator": "gpu"}
    job = run_case(make_daemon(config=config, opencl=False), "litert", tflite_network())
    assert "the whole model on the CPU" in warnings_of(job)["cpu_fallback"]
    assert job["result"]["runtime"]["version"].startswith("ABI 1.")


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"model": "mobilenet"}, "/device", "only an uploaded .onnx"),
        ({"model": "net.tflite"}, "/device", "runs .onnx models"),
        ({"device": "litert"}, "/device", "runs .tflite models"),
        ({"dtype": "f16"}, "/dtype", "its own type"),
        ({"layout": "nhwc"}, "/layout", "its own layout"),
        ({"versus": {"dtype": "f16"}}, "/versus/dtype", "its own type"),
        ({"tensors": {"weights": {"values": [0] * 108}}}, "/tensors/weights", "from its file"),
        ({"runtime": {"threads": 0}}, "/runtime/threads", "threads"),
        ({"runtime": {"library": "libm.so.6"}}, "/runtime/library", "library"),
        ({"runtime": {"accelerator": "./x.so"}}, "/runtime/accelerator", "a name"),
        ({"runtime": {"options": {"backend": "x.so"}}}, "/runtime/options/backend", "config"),
        (
            {"runtime": {"options": {"backend_path": "x"}}},
            "/runtime/options/backend_path",
            "config",
        ),
    ],
)
def test_what_a_runtime_cannot_do_is_refused(board, fields, pointer, words):
    problem = board.refused({"model": "net.onnx", "device": "onnxruntime", **fields})
    assert problem["pointer"] == pointer
    assert words in problem["detail"]


def test_a_sweep_over_devices_ends_with_ratios(board, tmp_path):
    nnbench = Cli(board.url, tmp_path)
    out = nnbench("suite", "net.onnx", "--sweep", "device=cpu,onnxruntime", "--runs", 5).out
    header, ours, theirs = (re.split(r"\s{2,}", line) for line in out.splitlines()[-3:])
    assert header == ["Job", "Device", "Median ms", "Ratio", "95% interval", "Agrees", "Run by"]
    jobs = board.get("/v1/jobs", limit=2)["jobs"]
    second, first = (job["result"]["timing"]["wall_ms"]["median"] for job in jobs)
    assert (ours[1], ours[3]) == ("cpu", "1")
    assert float(theirs[3]) == pytest.approx(second / first, rel=0.01)
    assert theirs[5].startswith("yes")
    assert theirs[6].endswith("1 thread, on CPUExecutionProvider")
