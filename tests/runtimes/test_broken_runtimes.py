"""A library that is missing, wrong, crashing or hanging, and delegates, on a stand-in."""

import os
import subprocess

import pytest
from models.tflite import TfliteModel
from support import Daemon, StartError, build_dir, wait_until
from support.mock_driver import MockDriver
from support.runtimes import onnxruntime_library

STAND_IN = build_dir() / "tests/libstand_in_runtime.so"
RELU = {"model": "relu.tflite", "device": "tflite", "measure": {"runs": 1}}
ON_CPU = {**RELU, "runtime": {"accelerator": "cpu"}}


def relu_model():
    net = TfliteModel()
    return net.case(net.move("RELU", [net.input(8)])).model


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    config = {
        "tflite_library": STAND_IN,
        "tflite_delegate": STAND_IN,
        "tflite_options": "takes = all; unused=a,b",
        "litert_library": folder / "missing.so",
        "device_grace_s": 0,
    }
    env = {"NNBENCH_STAND_IN": str(folder / "order")}
    with Daemon(folder, config=config, env=env, opencl=False) as daemon:
        daemon.upload("relu.tflite", relu_model())
        yield daemon


@pytest.fixture
def order(board):
    path = board.folder / "order"
    yield path.write_text
    path.unlink(missing_ok=True)


def test_a_delegate_gets_the_options_and_is_named(board):
    result = board.run(RELU)["result"]
    runtime = result["runtime"]
    assert runtime["version"] == "2.0.0-stand-in with libstand_in_runtime.so"
    assert runtime["options"] == {"takes": "all", "unused": "a,b"}
    assert (runtime["ran_on"], runtime["transfers_timed"]) == ({"StandInDelegate": 1}, True)
    assert (result["verify"]["status"], result["verify"]["max_abs_error"]) == ("passed", 0)
    assert "cpu_fallback" not in [warning["code"] for warning in result["warnings"]]

    result = board.run({**RELU, "runtime": {"options": {"takes": "none"}}})["result"]
    assert result["runtime"]["ran_on"] == {"builtin": 1}
    assert "cpu_fallback" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize(
    ("fault", "fields", "words"),
    [
        ("err", {}, "1 of the 8 values of t1 are wrong"),
        ("fail", {}, "TfLiteInterpreterInvoke failed"),
        ("crash", {}, "killed by signal 4"),
        ("hang", {"timeout_s": 0.5}, "ran past its timeout_s"),
    ],
)
def test_a_fault_in_a_run_costs_that_job(board, order, fault, fields, words):
    order(f"{fault} in invoke")
    job = board.finish({**ON_CPU, **fields})
    assert job["state"] == "failed"
    assert words in job["error"]["detail"]
    order("")
    assert board.run(ON_CPU)["result"]["verify"]["status"] == "passed"


def test_a_missing_library_costs_that_device(board):
    error = board.finish({**RELU, "device": "litert"})["error"]
    assert "LiteRT does not load" in error["detail"]
    assert "missing.so" in error["detail"]
    assert board.device("litert")["health"] == "unavailable"
    board.run({**RELU, "device": "cpu"})


def test_a_library_that_hangs_as_it_loads_holds_up_no_other_device(make_daemon, tmp_path):
    (tmp_path / "order").write_text("hang in load")
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu")
    driver.set(faults=[{"call": "clGetDeviceIDs", "error": -1}])
    options = driver.daemon_options(tflite_library=STAND_IN, device_scan_s=0.05)
    options["env"]["NNBENCH_STAND_IN"] = str(tmp_path / "order")
    daemon = make_daemon(**options)
    daemon.upload("relu.tflite", relu_model())
    waiting = daemon.submit(RELU)
    daemon.run({**RELU, "device": "cpu"})
    assert daemon.device("tflite")["worker"]["state"] == "starting"

    # A GPU that appears later gets the id and the place that it would without a runtime.
    driver.set()
    ids = ["cl0", "cpu", "tflite"]
    wait_until(lambda: [each["id"] for each in daemon.get("/v1/devices")["devices"]] == ids)
    (tmp_path / "order").write_text("")
    assert daemon.wait(waiting)["state"] == "done"


@pytest.mark.parametrize(
    ("config", "fault", "line"),
    [
        (f"onnxruntime_library = {onnxruntime_library()}", "", "ok       onnxruntime is ONNX"),
        (f"onnxruntime_library = {STAND_IN}", "", "is ONNX Runtime 1.10.0, and 1.21 or later"),
        (f"litert_library = {STAND_IN}", "", "is not LiteRT, or is too old"),
        (f"litert_library = {__file__}", "", "LiteRT does not load"),
        (f"tflite_library = {STAND_IN}", "change in version", "3.0.0, and 2.x is needed"),
        (
            f"tflite_library = {STAND_IN}\ntflite_delegate = libm.so.6",
            "",
            "not an external delegate",
        ),
        (f"tflite_library = {STAND_IN}", "crash in load", "the process was killed by signal 4"),
        (
            f"tflite_library = {STAND_IN}\ndevice_list_timeout_s = 1",
            "hang in load",
            "no answer came",
        ),
    ],
    ids=["good", "old", "another", "no library", "new", "delegate", "crash", "hang"],
)
def test_check_reports_on_each_library(tmp_path, config, fault, line):
    (tmp_path / "order").write_text(fault)
    (tmp_path / "config").write_text(config)
    env = {"NNBENCH_STAND_IN": str(tmp_path / "order"), "OCL_ICD_VENDORS": str(tmp_path)}
    inherited = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run(
        [build_dir() / "nnbenchd", "--check", "--config", tmp_path / "config"],
        env=inherited | env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Sanitizer" not in done.stderr, done.stderr
    (found,) = (each for each in done.stdout.splitlines() if line in each)
    assert found.startswith("ok" if line.startswith("ok") else "PROBLEM")


def test_malformed_options_stop_the_start(make_daemon):
    with pytest.raises(StartError, match="tflite_options: expected"):
        make_daemon(config={"tflite_options": "backends"})
