"""Images as a storage, on a test driver that has a Mali's name and small images."""

import numpy as np
import pytest
from support import Daemon
from support.mock_driver import MockDriver

VALUES = np.random.default_rng(2)
X = VALUES.integers(-4, 5, (1, 7, 5, 8))
WEIGHTS = VALUES.integers(-2, 3, (4, 1, 1, 8))
EXPECTED = X @ WEIGHTS[:, 0, 0].T

# 35 pixels do not fit in 16 rows, so four share one, and the last row is not full.
LIMITS = {"image_width": 16, "image_height": 16}
CONV = {
    "op": "conv2d",
    "input": list(X.shape),
    "params": {"filters": 4, "kernel": 1, "bias": False},
    "tensors": {
        "input": {"values": X.ravel().tolist()},
        "weights": {"values": WEIGHTS.ravel().tolist()},
    },
    "device": "cl0",
    "tune": "off",
    "measure": {"runs": 1},
    "keep": True,
}
QUICK = {**CONV, "tune": "quick"}
IMAGES = {"inputs": "image", "weights": "image", "output": "image"}
BUFFERS = dict.fromkeys(IMAGES, "buffer")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"), name="Mali-G52", type="gpu", **LIMITS)


@pytest.fixture(scope="module")
def mali(driver):
    with Daemon(driver.folder / "daemon", **driver.daemon_options()) as daemon:
        yield daemon


def storage_of(job):
    return job["result"]["layers"][1]["storage"]


def warnings_of(job):
    return {warning["code"]: warning["detail"] for warning in job["result"]["warnings"]}


def run_rightly(daemon, request):
    job = daemon.run(request)
    np.testing.assert_array_equal(daemon.tensor(job), EXPECTED)
    return job


def test_storage_is_forced_and_leaves_the_workload_alone(mali):
    usual = run_rightly(mali, CONV)
    forced = run_rightly(
        mali, {**CONV, "storage": "image", "measure": {"runs": 1, "transfers": True}}
    )
    assert (storage_of(usual), storage_of(forced)) == (BUFFERS, IMAGES)
    assert forced["result"]["workload"] == usual["result"]["workload"]
    assert "storage_fallback" not in warnings_of(forced)


@pytest.mark.parametrize("dtype", ["qasymm8", "qasymm8_signed"])
def test_images_keep_an_8_bit_checksum(mali, dtype):
    job = {**CONV, "tensors": {}, "dtype": dtype}
    on_cpu, in_images = mali.run({**job, "device": "cpu"}), mali.run({**job, "storage": "image"})
    assert storage_of(in_images) == IMAGES
    first, second = (each["result"]["outputs"][0] for each in (on_cpu, in_images))
    assert first["canonical_sha256"] == second["canonical_sha256"]


def test_a_tensor_beyond_the_largest_image_stays_a_buffer(mali):
    job = mali.run({**CONV, "input": [1, 15, 15, 8], "tensors": {}, "storage": "image"})
    assert storage_of(job) == {**IMAGES, "inputs": "buffer"}
    assert job["result"]["verify"]["status"] == "passed"


def test_weights_take_the_last_image_argument(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu", read_images=1, **LIMITS)
    job = run_rightly(make_daemon(**driver.daemon_options()), {**CONV, "storage": "image"})
    assert storage_of(job) == {**IMAGES, "inputs": "buffer"}


def test_a_device_without_images_says_so(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu", image_support=0)
    daemon = make_daemon(**driver.daemon_options())
    assert daemon.device("cl0")["images"] is None
    for device in ("cpu", "cl0"):
        job = run_rightly(daemon, {**CONV, "storage": "image", "device": device})
        assert "has no images" in warnings_of(job)["storage_fallback"]
    assert storage_of(job) == BUFFERS


def impose(daemon, storage):
    """Which storage is faster is up to the clock, so the tests import their own records."""
    exported = daemon.get("/v1/tuning")
    (records,) = exported["tuning"].values()
    for key in records:
        if key.startswith("storage "):
            records[key]["variant"] = storage
    daemon.request("PUT", "/v1/tuning", exported).expect(200)


def test_the_tuner_races_storages_and_follows_its_record(mali):
    run_rightly(mali, QUICK)
    for storage in ("image", "buffer"):
        impose(mali, storage)
        job = run_rightly(mali, QUICK)
        assert (storage_of(job)["inputs"], storage_of(job)["output"]) == (storage, storage)
        assert job["result"]["setup_ms"]["tune"] == 0

    impose(mali, "image")
    in_buffers = run_rightly(mali, {**QUICK, "storage": "buffer"})
    assert storage_of(in_buffers) == BUFFERS
    assert in_buffers["result"]["setup_ms"]["tune"] > 0
    assert run_rightly(mali, QUICK)["result"]["setup_ms"]["tune"] == 0


def test_a_driver_that_refuses_images_leaves_the_tuner_its_buffers(mali, driver):
    driver.set(faults=[{"call": "clEnqueueNDRangeKernel", "match": "-DIMAGES"}])
    try:
        job = mali.run({**QUICK, "input": [1, 6, 5, 8], "tensors": {}})
    finally:
        driver.set()
    assert storage_of(job) == BUFFERS
    assert "images failed" in warnings_of(job)["variant_refused"]
    assert job["result"]["verify"]["status"] == "passed"


def test_quick_spends_nothing_on_images_on_another_gpu(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Any", type="gpu")
    driver.set(faults=[{"call": "clBuildProgram", "match": "-DIMAGES"}])
    job = run_rightly(make_daemon(**driver.daemon_options()), QUICK)
    assert job["result"]["setup_ms"]["tune"] > 0
    assert storage_of(job) == BUFFERS
    assert driver.counters.faults == 0
