"""The ARM builds under qemu-user, against this machine's build. Run by `make test-arm`."""

import os
import subprocess

import pytest
from support import REPOSITORY, Daemon, build_dir

EMULATORS = {"arm64": "qemu-aarch64", "armhf": "qemu-arm"}
ARCHITECTURES = os.environ.get("NNBENCH_ARM", "").split()

UNIT_FOLDER = REPOSITORY / "tests" / "unit"
UNIT_PROGRAMS = [
    str(source.relative_to(UNIT_FOLDER).with_suffix(""))
    for source in sorted(UNIT_FOLDER.rglob("test_*.c"))
    if source.name not in ("test_variants.c", "test_random_programs.c")  # need OpenCL
]

ONCE = {"device": "cpu", "verify": False, "measure": {"runs": 1, "warmup": 0}}
NETWORKS = [
    {"model": "lenet"},
    {"model": "mobilenet", "params": {"multiplier": 0.25, "resolution": 128}},
    {"model": "lenet", "layout": "nchw", "batch": 2, "seed": 7},
]


def emulator_env(architecture):
    return {
        "QEMU_LD_PREFIX": str(build_dir() / f"sysroot-{architecture}"),
        "NNBENCHD_LAUNCHER": EMULATORS[architecture],
    }


@pytest.fixture(scope="module", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def arm(architecture):
    with Daemon(
        binary=build_dir() / architecture / "nnbenchd",
        prefix=[EMULATORS[architecture]],
        env=emulator_env(architecture),
        config={"device_list_timeout_s": 100},
    ) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def native():
    with Daemon(opencl=False) as daemon:
        yield daemon


@pytest.mark.parametrize("program", UNIT_PROGRAMS)
def test_unit_program(architecture, program):
    done = subprocess.run(
        [EMULATORS[architecture], build_dir() / architecture / "tests" / "unit" / program],
        env={**os.environ, **emulator_env(architecture)},
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def checksums(daemon, request):
    return [output["sha256"] for output in daemon.run({**request, **ONCE})["result"]["outputs"]]


@pytest.mark.parametrize("dtype", ["qasymm8", "qasymm8_signed"])
def test_every_8_bit_operator_has_the_native_checksum(arm, native, dtype):
    compared = 0
    for operator in native.get("/v1/ops")["ops"]:
        request = {**operator["example"], "dtype": dtype}
        if native.post("/v1/jobs", {**request, **ONCE}).status == 202:
            assert checksums(arm, request) == checksums(native, request), operator["name"]
            compared += 1
    print(f"{compared} operators")
    assert compared >= 25


@pytest.mark.parametrize("dtype", ["qasymm8", "qasymm8_signed"])
@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network["model"])
def test_an_8_bit_network_has_the_native_checksum(arm, native, network, dtype):
    request = {**network, "dtype": dtype}
    assert checksums(arm, request) == checksums(native, request)


def test_a_ck_job_has_the_native_checksum(arm, native):
    request = {"ck": {"program": "softmax-armcl-opencl-uint8", "env": {"CK_IN_SHAPE_C": 1000}}}
    assert checksums(arm, request) == checksums(native, request)


def test_a_published_model_has_the_native_checksum(arm, native, testdata):
    model = testdata / "models" / "mobilenet_v1_0.25_128_quant.tflite"
    for daemon in (arm, native):
        daemon.upload(model.name, model)
    assert checksums(arm, {"model": model.name}) == checksums(native, {"model": model.name})


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_float_network_agrees(arm, native, dtype):
    request = {"model": "lenet", "dtype": dtype, "keep": True, **ONCE}
    ours, theirs = (daemon.tensor(daemon.run(request)).ravel() for daemon in (arm, native))
    assert ours == pytest.approx(theirs, rel=1e-5 if dtype == "f32" else 2e-3)


def test_the_client_runs_a_job(arm, architecture):
    client = [EMULATORS[architecture], build_dir() / architecture / "nnbench"]
    command = [*client, "run", "lenet", "--runs", "1", "--url", arm.url]
    subprocess.run(command, env={**os.environ, **emulator_env(architecture)}, check=True)


@pytest.mark.parametrize(
    "request_",
    [
        {"op": "relu", "input": [1, 32768, 32768, 1]},
        {"op": "relu", "input": [1, 32768, 32769, 1]},
        {"op": "add", "input": [1, 32768, 45000, 1], "dtype": "qasymm8"},
        {"op": "relu", "input": [1, 65536, 65536, 1], "dtype": "qasymm8"},
        {"op": "fully_connected", "input": [1, 32768], "params": {"units": 32768}},
        {"op": "resize_bilinear", "input": [1, 2, 2, 1], "params": {"size": 32768}},
    ],
    ids=["4_gib", "just_over", "in_sum", "elements", "weights", "output"],
)
def test_a_size_past_32_bits_is_refused(arm, architecture, request_):
    if architecture != "armhf":
        pytest.skip("size_t has 64 bits")
    answer = arm.post("/v1/jobs", {**request_, **ONCE})
    problem = answer.json if answer.status == 422 else arm.wait(answer.expect(202))["error"]
    assert "bytes" in problem["detail"] or "elements" in problem["detail"], problem
    assert arm.device("cpu")["worker"]["restarts"] == 0
