"""A compiler that crashes or hangs costs one variant, and not the job or later ones."""

import os
import signal

import pytest
from support import Daemon, wait_until
from support.mock_driver import MockDriver

POOL = {
    "op": "max_pool2d",
    "dtype": "qasymm8",
    "input": [1, 8, 8, 4],
    "params": {"kernel": 2},
    "tune": "off",
    "measure": {"runs": 1},
}
DEFAULT_POOL = "pool/v4"
DEFAULT_OPTIONS = "-DV=4 -DKERNEL_H"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def shared(driver):
    with Daemon(driver.folder / "daemon", **driver.daemon_options()) as daemon:
        yield daemon


@pytest.fixture
def mocked(shared, driver):
    """With no memory of an earlier test's programs."""
    shared.request("DELETE", "/v1/tuning").expect(204)
    for binary in (shared.state_dir / "programs").glob("*.bin"):
        binary.unlink()
    driver.reset_counters()
    return shared


def break_compiler(driver, action, match):
    driver.set(faults=[{"call": "clBuildProgram", "action": action, "match": match}])


def warnings_of(job):
    return {warning["code"]: warning["detail"] for warning in job["result"]["warnings"]}


def test_a_crash_on_the_default_is_remembered_across_restarts(mocked, driver):
    break_compiler(driver, "crash", DEFAULT_OPTIONS)
    job = mocked.run(POOL)
    assert "Segmentation fault" in warnings_of(job)["compiler_failed"]
    assert f"instead of {DEFAULT_POOL}:" in warnings_of(job)["variant_refused"]
    assert job["result"]["outputs"] == mocked.run({**POOL, "device": "cpu"})["result"]["outputs"]

    driver.reset_counters()
    assert "compiler_failed" in warnings_of(mocked.restart().run(POOL))
    assert driver.counters.faults == 0


def test_the_tuner_passes_over_a_variant_that_crashes(mocked, driver):
    break_compiler(driver, "crash", DEFAULT_OPTIONS)
    job = mocked.run({**POOL, "tune": "quick"})
    assert "compiler_failed" in warnings_of(job)
    layer = job["result"]["layers"][1]
    assert layer["tuned"] and layer["variant"] != DEFAULT_POOL


def test_with_no_variant_left_the_job_names_the_cause(mocked, driver):
    break_compiler(driver, "crash", "pool")
    for _ in range(2):
        job = mocked.finish({**POOL, "tune": "plain"})
        assert "the driver's compiler was killed by signal 11" in job["error"]["detail"]
    assert driver.counters.faults == 1


def test_a_kill_from_outside_is_not_blamed_on_the_program(mocked, driver):
    break_compiler(driver, "hang", DEFAULT_OPTIONS)
    job = mocked.submit(POOL)
    wait_until(lambda: driver.counters.faults)
    os.kill(mocked.device("cl0")["worker"]["pid"], signal.SIGKILL)
    assert mocked.wait(job)["error"]["title"] == "Worker died"
    assert mocked.get("/v1/tuning")["tuning"] == {}


def test_a_hang_costs_its_variant(mocked, driver):
    """The time limit must not meet an honest compile, so those programs are built beforehand."""
    driver.set(faults=[{"call": "clBuildProgram", "match": DEFAULT_OPTIONS}])
    mocked.run(POOL)
    break_compiler(driver, "hang", DEFAULT_OPTIONS)
    mocked.config["compile_timeout_s"] = 0.3
    job = mocked.restart().run(POOL)
    del mocked.config["compile_timeout_s"]
    mocked.restart()
    assert "hung for 0.3 s" in warnings_of(job)["compiler_failed"]


def test_of_programs_that_were_compiled_together_only_the_culprit_is_lost(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, type="gpu")
    daemon = make_daemon(**driver.daemon_options())
    layers = [
        {"name": "scores", "op": "softmax", "inputs": ["x"]},
        {"name": "pool", "op": "max_pool2d", "inputs": ["scores"], "params": {"kernel": 2}},
    ]
    graph = {"inputs": [{"name": "x", "shape": [1, 8, 8, 4]}], "layers": layers}
    break_compiler(driver, "crash", DEFAULT_OPTIONS)
    job = daemon.run(
        {"graph": {**graph, "outputs": ["pool"]}, "tune": "off", "measure": {"runs": 1}}
    )
    softmax, pool = (layer["variant"] for layer in job["result"]["layers"][1:3])
    assert softmax.startswith("softmax/") and pool.startswith("pool") and pool != DEFAULT_POOL
