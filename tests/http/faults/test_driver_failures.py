"""Whatever a driver does, the job fails with the cause and the next one runs."""

import pytest
from support import Daemon, wait_until
from support.mock_driver import MockDriver
from support.service import has_exited, query_database, worker_pid

LAUNCH = "clEnqueueNDRangeKernel"
LOAD_BINARY = "clCreateProgramWithBinary"
ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 2, "warmup": 0}}


@pytest.fixture(scope="module")
def shared_driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def mocked(shared_driver):
    """Keeps no plans, so that each job allocates."""
    options = shared_driver.daemon_options(plan_cache_mb=0)
    with Daemon(shared_driver.folder / "daemon", **options) as daemon:
        yield daemon


@pytest.fixture
def driver(shared_driver, mocked):
    mocked.run(ADD)
    shared_driver.reset_counters()
    yield shared_driver
    shared_driver.set()


def failure(daemon, request):
    job = daemon.finish(request)
    assert job["state"] == "failed", job
    return job["error"]["detail"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"call": LAUNCH, "action": "crash"}, "Segmentation fault"),
        ({"call": LAUNCH}, "CL_OUT_OF_RESOURCES"),
        ({"call": "clCreateBuffer", "error": -4}, "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        ({"call": "clCreateBuffer", "error": -6, "after": 1}, "CL_OUT_OF_HOST_MEMORY"),
        ({"call": "clGetEventInfo"}, "CL_OUT_OF_RESOURCES"),
        ({"call": LAUNCH, "action": "corrupt"}, "are wrong"),
        ({"call": LAUNCH, "action": "skip"}, "are wrong"),
    ],
    ids=["crash", "launch", "allocation", "later_allocation", "watchdog", "wrong", "no_output"],
)
def test_a_fault_fails_one_job(mocked, driver, rule, cause):
    driver.set(faults=[rule])
    assert cause in failure(mocked, ADD)
    driver.set()
    assert mocked.run(ADD)["result"]["verify"]["status"] == "passed"


def test_a_hang_ends_at_the_deadline(mocked, driver):
    hung = worker_pid(mocked, "cl0")
    driver.set(faults=[{"call": "clFinish", "action": "hang"}])
    assert "timeout_s of 1 s" in failure(mocked, {**ADD, "timeout_s": 1})
    wait_until(lambda: has_exited(hung))
    driver.set()
    mocked.run(ADD)


def test_a_worker_that_hangs_in_the_driver_dies_with_its_supervisor(mocked, driver):
    hung = worker_pid(mocked, "cl0")
    driver.set(faults=[{"call": LAUNCH, "action": "hang"}])
    job = mocked.submit(ADD)
    wait_until(lambda: driver.counters.faults)
    mocked.kill()
    wait_until(lambda: has_exited(hung))
    driver.set()
    assert mocked.start().wait(job)["state"] == "done"


def test_a_failed_build_gives_its_log_and_is_not_remembered(mocked, driver):
    """Without cl_khr_fp16, and on values that a maximum begun at 0 would lose."""
    pool = {
        **ADD,
        "op": "max_pool2d",
        "dtype": "f16",
        "params": {"kernel": 2},
        "tensors": {"input": {"fill": -3}},
    }
    driver.set(faults=[{"call": "clBuildProgram", "match": "pool"}])
    assert "this build was told to fail" in failure(mocked, pool)
    mocked.run(ADD)

    driver.set()
    assert not mocked.device("cl0")["fp16"]
    result = mocked.run(pool)["result"]
    assert [result["outputs"][0]["stats"][end] for end in ("min", "max")] == [-3, -3]
    assert "f16_computed_as_f32" in {warning["code"] for warning in result["warnings"]}


def test_a_device_that_does_not_open_is_unavailable_until_it_does(make_daemon, tmp_path):
    driver = MockDriver(tmp_path)
    driver.set(faults=[{"call": "clCreateContext", "error": -2}])
    daemon = make_daemon(**driver.daemon_options(device_grace_s=0))
    assert "CL_DEVICE_NOT_AVAILABLE" in failure(daemon, ADD)
    wait_until(lambda: daemon.device("cl0")["worker"]["state"] == "unavailable")
    daemon.run({**ADD, "device": "cpu"})
    driver.set()
    worker_pid(daemon, "cl0")
    daemon.run(ADD)


def compiles(daemon):
    return daemon.run(ADD)["result"]["setup_ms"]["compile"] > 0


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"overwrite", lambda _: b""],
    ids=["truncated", "overwritten", "empty"],
)
def test_a_damaged_binary_is_rebuilt_and_never_reaches_the_driver(mocked, driver, damage):
    mocked.stop()
    binaries = list((mocked.state_dir / "programs").glob("*.bin"))
    assert binaries
    for path in binaries:
        path.write_bytes(damage(path.read_bytes()))
    driver.set(faults=[{"call": LOAD_BINARY, "action": "crash"}])
    assert compiles(mocked.start())
    driver.set()
    assert not compiles(mocked.restart())


def test_a_binary_is_not_used_after_a_driver_update(mocked, driver):
    driver.set(version="OpenCL 1.2 updated", faults=[{"call": LOAD_BINARY, "action": "crash"}])
    assert compiles(mocked.restart())
    driver.set()
    assert not compiles(mocked.restart())


def test_a_refused_binary_is_rebuilt(mocked, driver):
    driver.set(faults=[{"call": LOAD_BINARY, "error": -42}])
    assert compiles(mocked.restart())
    assert driver.counters.faults == 2, "the clock test's kernel, and the job's"


def test_a_binary_that_crashes_the_driver_causes_no_loop(mocked, driver):
    driver.set(faults=[{"call": LOAD_BINARY, "action": "crash"}])
    assert "Segmentation fault" in failure(mocked.restart(), ADD)
    assert compiles(mocked)
    mocked.run(ADD)
    assert driver.counters.faults == 1


def test_a_crash_at_the_exit_loses_nothing(mocked, driver):
    driver.set(faults=[{"call": "clReleaseContext", "action": "crash"}])
    job = mocked.run({**ADD, "tune": "quick"})
    mocked.stop()
    assert driver.counters.faults == 1
    assert query_database(mocked.state_dir / "nnbenchd.db", "PRAGMA integrity_check") == [("ok",)]
    driver.set()
    assert mocked.start().job(job) == job
    assert job["result"]["setup_ms"]["tune"] > 0
    assert mocked.run({**ADD, "tune": "quick"})["result"]["setup_ms"]["tune"] == 0
