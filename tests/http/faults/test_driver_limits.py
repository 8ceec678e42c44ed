"""Tuning and long runs on a test driver that has a Mali's name, limits and habits."""

import math

import pytest
from support import Daemon, wait_until
from support.mock_driver import MockDriver
from support.service import process_status, worker_pid

LAUNCH = "clEnqueueNDRangeKernel"
ONCE = {"tune": "off", "measure": {"runs": 1, "warmup": 0}}
MALI = {
    "name": "Mali-G52",
    "type": "gpu",
    "watch_buffers": True,
    "device_work_group": 256,
    "tick_ns": 1,
}
BUDGET_MB = 1024


@pytest.fixture(scope="module")
def shared_driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"), **MALI)


@pytest.fixture(scope="module")
def mali(shared_driver):
    """Keeps no plans, so that each job releases its buffers."""
    options = shared_driver.daemon_options(plan_cache_mb=0, memory_budget_mb=BUDGET_MB)
    # AddressSanitizer's quarantine of freed memory would look like growth.
    options["env"]["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    with Daemon(shared_driver.folder / "daemon", **options) as daemon:
        yield daemon


@pytest.fixture
def driver(shared_driver):
    wait_until(lambda: shared_driver.counters.buffer_bytes == 0)
    shared_driver.reset_counters()
    yield shared_driver
    shared_driver.set()


def add(shape, **fields):
    return {"op": "add", "input": shape, **ONCE, **fields}


def conv(shape, filters, **fields):
    params = {"filters": filters, "kernel": 3, "pad": 1, "bias": False}
    return {"op": "conv2d", "input": shape, "params": params, **ONCE, **fields}


def step_of(job):
    return job["result"]["layers"][-2]


def codes(job):
    return {warning["code"] for warning in job["result"]["warnings"]}


def test_a_kernels_own_work_group_limit_holds(mali, driver):
    driver.set(kernel_work_group=64)
    job = mali.run({"op": "softmax", "input": [1, 1001], **ONCE})
    assert math.prod(step_of(job)["work_group"]) <= 64

    driver.set(kernel_work_group=16)
    assert math.prod(step_of(mali.run(add([1, 32, 32, 4])))["work_group"]) == 16


def test_sizes_are_rounded_up_and_nothing_is_written_past_the_end(mali, driver):
    for tune in ("plain", "off"):
        job = mali.run(add([1, 7, 7, 3], tune=tune))
        assert 7 * 7 * 3 % math.prod(step_of(job)["work_group"]) != 0
    wait_until(lambda: driver.counters.buffer_bytes == 0)
    assert driver.counters.most_buffer_bytes > 0
    assert driver.counters.overruns == 0

    driver.set(faults=[{"call": LAUNCH, "action": "overrun"}])
    mali.finish(add([1, 7, 7, 3]))
    wait_until(lambda: driver.counters.overruns)


def idle_vectors():
    """Rules that make each vector variant of add the fastest there can be, and wrong."""
    return [{"call": LAUNCH, "action": "skip", "match": f"-DV={v}"} for v in (2, 4, 8, 16)]


def test_wrong_candidates_are_rejected(mali, driver):
    driver.set(faults=idle_vectors())
    job = mali.run(add([1, 16, 16, 4], tune="quick"))
    assert step_of(job)["variant"].endswith("_plain")
    assert "variant_rejected" in codes(job)


def test_a_candidate_that_never_ends_costs_one_job(mali, driver):
    request = add([1, 16, 16, 8], tune="quick")
    mali.run(add([1, 16, 16, 8]))
    driver.set(faults=[*idle_vectors(), {"call": LAUNCH, "action": "hang"}])
    job = mali.submit({**request, "timeout_s": 6})
    wait_until(lambda: driver.counters.faults or mali.job(job)["state"] == "failed")
    assert mali.request("GET", "/healthz").status == 200
    assert "timeout_s of 6 s" in mali.wait(job)["error"]["detail"]
    assert "[1,16,16,8]" not in str(mali.get("/v1/tuning")).replace(" ", "")

    driver.set()
    worker_pid(mali, "cl0")
    driver.reset_counters()  # the worker that was killed released nothing
    mali.run(add([1, 16, 16, 8]))


def test_a_record_is_replaced_when_the_work_group_limit_falls(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, device_work_group=1024)
    daemon = make_daemon(**driver.daemon_options())
    request = add([1, 32, 32, 4], tune="quick")

    def record():
        (records,) = daemon.get("/v1/tuning")["tuning"].values()
        (found,) = (record for key, record in records.items() if key.startswith("add "))
        return found

    daemon.run(request)
    assert record()["max_group"] == 1024
    driver.set(device_work_group=256)
    assert daemon.restart().run(request)["result"]["setup_ms"]["tune"] > 0
    assert record()["max_group"] == 256


def test_tuning_without_a_profiling_queue(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, faults=[{"call": "clCreateCommandQueue", "match": "profiling"}])
    daemon = make_daemon(**driver.daemon_options())
    job = daemon.run(conv([1, 8, 8, 16], 32, tune="quick"))
    assert step_of(job)["tuned"]
    assert job["result"]["timing"]["device_ms"] is None
    daemon.run(add([1, 8, 8, 4], tune="plain"))


def test_a_long_run_keeps_few_events_and_its_memory(mali, driver):
    def resident_kb():
        return int(process_status(worker_pid(mali, "cl0"))["RssAnon"].split()[0])

    mali.run(add([1, 8, 8, 4], measure={"runs": 1000, "warmup": 0}))
    before_kb = resident_kb()
    job = mali.run(add([1, 8, 8, 4], measure={"runs": 100000, "warmup": 0}))
    assert job["result"]["timing"]["runs"] == 100000
    counters = driver.counters
    assert counters.launches >= 100000
    assert counters.live_events == 0
    assert counters.most_live_events <= 64
    assert counters.deepest_queue <= 1024
    # The samples and their JSON take some hundred bytes a run for a moment; an event takes more.
    assert resident_kb() - before_kb < 100000 * 0.25


def test_scratch_memory_counts_against_the_budget(mali, driver):
    """The kernels are skipped: the question is what gets allocated."""
    driver.set(faults=[{"call": LAUNCH, "action": "skip"}])
    request = conv([1, 640, 640, 256], 256, dtype="f16", verify=False)
    request["tensors"] = {"input": {"fill": 1}}
    refused = mali.finish({**request, "conv_method": "winograd"})
    assert "scratch memory" in refused["error"]["detail"]
    assert driver.counters.most_buffer_bytes == 0

    assert step_of(mali.finish(request))["method"] == "direct"
    assert 2 * 640 * 640 * 256 * 2 <= driver.counters.most_buffer_bytes <= BUDGET_MB << 20


def test_a_long_launch_is_split(mali, driver):
    # A work-item of a Bifrost computes at most 32 outputs, so one launch would have over 5000.
    driver.set(max_launch_items=2500)
    ones = {"input": {"fill": 1}, "weights": {"fill": 1}}
    job = mali.run(conv([1, 13, 13, 3072], 1024, tensors=ones, verify=False))
    assert step_of(job)["launches"] > 1
    taps = [4] * 4 + [6] * 44 + [9] * 121
    stats = job["result"]["outputs"][0]["stats"]
    assert (stats["min"], stats["max"]) == (4 * 3072, 9 * 3072)
    assert stats["mean"] == pytest.approx(sum(taps) / len(taps) * 3072, rel=1e-9)


def test_libmali_is_found_with_no_icd_file(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, **MALI)
    (tmp_path / "libmali.so").symlink_to(driver.library)
    env = {"NNBENCH_MOCK_FOLDER": str(driver.folder), "LD_LIBRARY_PATH": str(tmp_path)}
    job = make_daemon(opencl=False, env=env).run(add([1, 7, 7, 3], tune="plain"))
    assert (job["device"], job["result"]["environment"]["device"]) == ("cl0", "Mali-G52")


def test_a_cpu_is_not_passed_off_for_a_mali_that_has_no_device(make_daemon, tmp_path):
    no_device = [{"call": "clGetDeviceIDs", "error": -1}]
    driver = MockDriver(tmp_path, platform_name="ARM Platform", faults=no_device)
    daemon = make_daemon(**driver.daemon_options(beside_pocl=True))
    if any(device["type"] == "gpu" for device in daemon.get("/v1/devices")["devices"]):
        pytest.skip("this machine has a real GPU")
    job = daemon.run(add([1, 8, 8, 4], tune="plain"))
    assert job["result"]["environment"]["device_type"] == "cpu"
    assert "mali_unusable" in codes(job)
    assert "/dev/mali0" in daemon.log
