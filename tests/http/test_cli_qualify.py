"""nnbench qualify, and the job field `variant` that it rests on."""

import hashlib
import json
import signal

import numpy as np
import pytest
from support import Daemon
from support.cli import Cli
from support.layer_jobs import Codes
from support.layer_oracles import litert_layer
from support.mock_driver import MockDriver
from support.pinned import NARROW_MOBILENET, PINNED

TOKEN = "full-token-0123456789"
TWO_KERNELS = ("--family", "conv_plain,cumsum_plain", "--dtype", "f32", "--storage", "buffer")
CONV, CUMSUM = "conv_plain f32 buffer", "cumsum_plain f32 buffer"
REPORT = "nnbench-qualify.json"
ONCE = {"measure": {"runs": 1, "warmup": 0}}


def report_of(cli):
    return json.loads((cli.folder / REPORT).read_text())


def statuses(cli):
    return {check["name"]: check["status"] for check in report_of(cli)["checks"]}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def mocked(driver):
    (driver.folder / "token").write_text(TOKEN)
    options = driver.daemon_options(token_file=driver.folder / "token")
    with Daemon(driver.folder / "daemon", token=TOKEN, **options) as daemon:
        yield daemon


@pytest.fixture
def cli(mocked, driver, tmp_path):
    driver.set()
    mocked.request("DELETE", "/v1/tuning").expect(204)  # which replaces the worker
    cli = Cli(mocked.url, tmp_path)
    cli.env["NNBENCH_TOKEN"] = TOKEN
    return cli


def test_a_part_passes_on_pocl(daemon, tmp_path):
    cli = Cli(daemon.url, tmp_path)
    part = ("--only", "clocks,kernels", "--family", "conv_plain", "--dtype", "fp32")
    with cli.on_terminal("qualify", *part, "-o", tmp_path / REPORT) as terminal:
        terminal.expect(r"\r\[[-#]{20}\] \d+:\d\d  1/4; clocks")
        assert terminal.finish() == 0, terminal.text
    assert "PASSED: all 4 checks that were asked for" in terminal.text
    names = ["device", "clocks", CONV, "conv_plain f32 image"]
    assert statuses(cli) == dict.fromkeys(names, "passed")
    report = report_of(cli)
    assert (report["verdict"], report["device"]["clock"]) == ("passed", "event")
    assert report["environment"]["driver"] == daemon.device("cl0")["driver"]
    (job,) = report["checks"][-1]["jobs"]
    layers = daemon.get(f"/v1/jobs/{job['id']}")["result"]["layers"]
    assert layers[1]["storage"]["inputs"] == "image"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"call": "clBuildProgram", "action": "crash"}, "compile"),
        ({"call": "clEnqueueNDRangeKernel", "action": "corrupt"}, "values of output are wrong"),
        ({"call": "clEnqueueNDRangeKernel", "action": "crash"}, "Segmentation fault"),
        ({"call": "clBuildProgram", "error": -11}, "the build log says"),
    ],
)
def test_a_faulty_kernel_costs_one_check(cli, driver, fault, cause):
    driver.set(faults=[{**fault, "match": "cumsum"}])
    out = cli("qualify", *TWO_KERNELS, "--family", "copy_plain", code=1).out
    assert f"FAILED {CUMSUM}" in out and "FAILED: 1 of 4 checks failed" in out
    report = report_of(cli)
    assert [check["status"] for check in report["checks"]] == ["passed", "failed"] + 2 * ["passed"]
    assert cause in report["checks"][1]["detail"]
    assert report["verdict"] == "failed"
    assert TOKEN not in json.dumps(report) and "127.0.0.1" not in json.dumps(report)


def test_a_clock_that_lies_from_the_start_fails(cli, driver):
    driver.set(event_times="constant")
    assert "constant" in cli("qualify", "--only", "clocks", code=1).out
    assert statuses(cli)["clocks"] == "failed"


def test_a_clock_that_lies_after_the_daemons_test_fails(cli, driver, mocked):
    mocked.run({"op": "cumsum", "input": [7, 100], "tune": "plain", **ONCE})
    driver.set(event_times="tiny")
    assert "the clocks do not follow the work" in cli("qualify", "--only", "clocks", code=1).out


def test_what_did_not_run_has_not_passed(cli, driver, mocked):
    driver.set(faults=[{"call": "clEnqueueNDRangeKernel", "action": "hang"}])
    out = cli("qualify", *TWO_KERNELS, "--time-limit", 1, code=1).out
    assert "INCOMPLETE: 2 of 3 checks did not run: the time limit was reached" in out
    assert statuses(cli) == {"device": "passed", CUMSUM: "not_run", CONV: "not_run"}
    assert report_of(cli)["verdict"] == "incomplete"

    with cli.on_terminal("qualify", *TWO_KERNELS, "-o", cli.folder / REPORT) as terminal:
        terminal.expect(CUMSUM)
        terminal.press_ctrl_c()
        assert terminal.finish() == -signal.SIGINT
    assert report_of(cli)["stopped_because"] == "interrupted"
    (job,) = mocked.get("/v1/jobs", limit=1)["jobs"]
    assert mocked.wait(job["id"])["state"] == "cancelled"


def test_a_leased_device_fails_and_its_lease_stays_secret(cli, mocked):
    lease = mocked.post("/v1/leases", {"device": "cl0"}).json["id"]
    assert "it is leased" in cli("qualify", code=1).out
    mocked.request("DELETE", f"/v1/leases/{lease}")
    report = report_of(cli)
    assert report["counts"] == {"passed": 0, "failed": 1, "not_run": len(report["checks"]) - 1}
    assert lease not in json.dumps(report)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--family", "conv"), 'no family of kernels "conv"'),
        (("--family", "conv_winograd", "--dtype", "qasymm8"), "no check of cl0 fits"),
        (("--device", "cl7"), 'no device "cl7"'),
        (("--output", "."), "not a plain file"),
    ],
)
def test_wrong_options_run_nothing(cli, options, cause):
    assert cause in cli("qualify", *options, code=2).err
    assert not list(cli.folder.iterdir())


def litert_output(daemon, request):
    """The job supplies only its generated codes, which test_generator.py checks."""
    job = daemon.run({**request, **ONCE, "device": "cpu", "keep": True})
    given = request["tensors"]
    inputs = [
        Codes(**given[name], values=daemon.tensor(job, name)) for name in given if name != "output"
    ]
    if "weights" in given:
        scales = np.float32(inputs[0].scale) * np.float32(inputs[1].scale)
        inputs.append(Codes(scales.tolist(), 0, daemon.tensor(job, "bias")))
    window = {"padding": 1, "strideH": 1, "strideW": 1}
    builtin, *options = {
        "conv2d": ("CONV_2D", "Conv2DOptions", window),
        "depthwise_conv2d": ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", window),
        "fully_connected": ("FULLY_CONNECTED", "FullyConnectedOptions", {}),
        "add": ("ADD", "AddOptions", {}),
        "softmax": ("SOFTMAX", "SoftmaxOptions", {"beta": 1.0}),
    }[request["op"]]
    quantization = given.get("output", {"scale": 1 / 256, "zero_point": 0})
    output = Codes(**quantization, values=np.zeros(1, inputs[0].values.dtype))
    return litert_layer(builtin, inputs, output, tuple(options))


def test_the_pinned_checksums_are_litert_s_and_the_first_release_s(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    cli = Cli(daemon.url, tmp_path)
    assert "found no OpenCL device" in cli("qualify", code=1).out
    cli("qualify", "--device", "cpu", "--only", "checksums")
    checks = report_of(cli)["checks"][1:]
    assert len(checks) == 7
    released = {dtype: start for job, dtype, start in PINNED if job is NARROW_MOBILENET}
    for check in checks:
        if "model" in check["job"]:
            assert check["sha256"].startswith(released[check["dtype"]])
        else:
            expected = litert_output(daemon, check["job"])
            assert len(np.unique(expected)) > 40
            assert check["sha256"] == hashlib.sha256(expected.tobytes()).hexdigest(), check["name"]


def test_a_job_names_its_kernels_and_leaves_the_tuner_alone(make_daemon, tmp_path):
    mali = MockDriver(tmp_path, name="Mali-G52", type="gpu")
    daemon = make_daemon(**mali.daemon_options())
    offers = daemon.get("/v1/devices/cl0/kernels")["kernels"]
    block = next(offer for offer in offers if offer["family"] == "chain")["job"]
    chained = daemon.run({**block, **ONCE})
    assert chained["request"]["tune"] == "off"
    layers = chained["result"]["layers"][1:-1]
    assert [layer["launches"] for layer in layers] == [0, 0, 1]
    assert not any(layer["tuned"] for layer in layers)
    unnamed = daemon.run({**block, **ONCE, "variant": None, "device": "cpu"})
    assert chained["workload"] == unnamed["workload"]

    pool = {"op": "max_pool2d", "input": [1, 5, 5, 8], "params": {"kernel": 2}, **ONCE}
    assert daemon.run({**pool, "variant": "pool/v2"})["result"]["layers"][1]["variant"] == "pool/v2"
    assert not any(daemon.get("/v1/tuning")["tuning"].values())
    failed = daemon.wait(daemon.post("/v1/jobs", {**pool, "variant": "pool/v3"}).json["id"])
    assert "pool/v3 can run no layer" in failed["error"]["detail"]
    for variant, cause in [("pol", "did you mean pool?"), ("pool/", "knobs"), ("pool/v", "knobs")]:
        problem = daemon.post("/v1/jobs", {**pool, "variant": variant}).expect(422)
        assert problem["pointer"] == "/variant" and cause in problem["detail"]
