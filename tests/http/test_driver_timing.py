"""Timing and verification on drivers that misbehave, by way of the test driver."""

import pytest
from support import Daemon
from support.mock_driver import MockDriver

LAUNCH = "clEnqueueNDRangeKernel"
ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 5}}
NETWORK = {
    "graph": {
        "inputs": [{"name": "x", "shape": [1, 8, 8, 4]}],
        "layers": [
            {"name": "twice", "op": "add", "inputs": ["x", "x"]},
            {"name": "pool", "op": "max_pool2d", "inputs": ["twice"], "params": {"kernel": 2}},
            {"name": "scores", "op": "softmax", "inputs": ["pool"]},
        ],
        "outputs": ["scores"],
    },
    "tune": "plain",
    "measure": {"runs": 5, "warmup": 0},
}


@pytest.fixture(scope="module")
def shared_driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"), clock_mhz=5)


@pytest.fixture(scope="module")
def mocked(shared_driver):
    options = shared_driver.daemon_options(sysfs_root=shared_driver.folder)
    with Daemon(shared_driver.folder / "daemon", **options) as daemon:
        daemon.run(ADD)  # The event clock passes its test here, and goes wrong only later.
        yield daemon


@pytest.fixture
def driver(shared_driver):
    yield shared_driver
    shared_driver.set()


def codes(job):
    return {warning["code"] for warning in job["result"]["warnings"]}


def test_preparation_is_reported_apart_from_the_runs(mocked, driver):
    request = {**NETWORK, "measure": {"runs": 1}}
    first = mocked.run(request)["result"]
    assert not first["warm"]
    assert first["setup_ms"]["total"] >= first["setup_ms"]["compile"] > 0
    assert first["setup_ms"]["upload"] > 0
    assert first["timing"]["cold"]["wall_ms"] > 0

    driver.reset_counters()
    again = mocked.run(request)["result"]
    assert again["warm"] and again["verify"]["cached"]
    assert [again["setup_ms"][part] for part in ("compile", "tune", "upload")] == [0, 0, 0]
    assert driver.counters.builds == 0


def test_every_sample_includes_completion(mocked, driver):
    driver.set(defer=True, launch_us=10000)
    job = mocked.run(NETWORK)
    samples = mocked.get(f"/v1/jobs/{job['id']}/samples")["wall_ms"]
    assert len(samples) == 5
    assert min(samples) >= 30, "three launches take 10 ms each, and only at a wait"


def test_a_failed_enqueue_leaves_no_timing(mocked, driver):
    request = {**NETWORK, "dtype": "qasymm8_signed"}
    mocked.run(request)
    driver.set(faults=[{"call": LAUNCH, "after": 10, "times": 1}])
    job = mocked.finish(request)
    assert (job["state"], job["result"]) == ("failed", None)
    assert "CL_OUT_OF_RESOURCES" in job["error"]["detail"]
    assert mocked.request("GET", f"/v1/jobs/{job['id']}/samples").status >= 400
    mocked.run(request)


@pytest.mark.parametrize("event_times", ["zero", "constant", "reversed", "too_long", "missing"])
def test_a_bad_event_clock_gives_no_device_time(mocked, driver, event_times):
    driver.set(event_times=event_times)
    job = mocked.run(ADD)
    assert job["result"]["timing"]["device_ms"] is None
    assert job["result"]["timing"]["wall_ms"]["min"] > 0
    assert "no_event_clock" in codes(job)


def test_wall_times_come_from_a_queue_without_profiling(mocked, driver):
    assert (mocked.device("cl0")["clock"], mocked.device("cpu")["clock"]) == ("event", "wall")
    driver.set(profiling_us=20000)
    job = mocked.run({**NETWORK, "measure": {"runs": 5}})
    timing = job["result"]["timing"]
    assert timing["wall_ms"]["min"] < 40 <= timing["device_ms"]["min"], "two waits lie within a run"
    samples = mocked.get(f"/v1/jobs/{job['id']}/samples")
    assert len(samples["device_ms"]) == len(samples["wall_ms"]) == 5


def test_a_few_bad_event_times_are_left_out(mocked, driver):
    driver.set(event_times="reversed", bad_event_period=20)
    job = mocked.run({**ADD, "measure": {"runs": 100}})
    assert "event_times_rejected" in codes(job)
    assert mocked.get(f"/v1/jobs/{job['id']}/samples")["device_ms"].count(None) == 5
    assert job["result"]["timing"]["device_ms"]["min"] > 0


def test_layers_and_gaps_add_up_and_no_clock_is_assumed(mocked):
    job = mocked.run({**NETWORK, "profile": True})
    result = job["result"]
    steps = [layer for layer in result["layers"] if layer["op"] not in ("input", "output")]
    busy_ms = sum(layer["device_ms"] for layer in steps)
    idle_ms = sum(layer["gap_ms"] for layer in steps)
    assert busy_ms + idle_ms == pytest.approx(result["profile"]["device_ms"])
    assert idle_ms == pytest.approx(result["profile"]["gaps_ms"])

    events = mocked.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["twice", "pool", "scores"]

    # The device claims 5 MHz: one core at that clock could not reach 1 GFLOP/s.
    assert result["conditions"]["after"]["gpu_mhz"] is None
    peaks = result["roofline"]["peaks"]
    assert steps[0]["ideal_ms"] == pytest.approx(
        max(peaks["launch_ms"], steps[0]["bytes"] / peaks["bandwidth_gbs"] / 1e6)
    )
    assert steps[0]["efficiency"] == pytest.approx(steps[0]["ideal_ms"] / steps[0]["device_ms"])
    assert mocked.run(ADD)["result"]["roofline"]["peaks"] == peaks, "they are measured once"


@pytest.mark.parametrize("dtype", ["f32", "qasymm8_signed"])
@pytest.mark.parametrize("action", ["corrupt", "skip"])
def test_the_first_wrong_layer_is_named(mocked, driver, dtype, action):
    request = {**NETWORK, "dtype": dtype}
    mocked.run(request)
    driver.set(faults=[{"call": LAUNCH, "action": action, "match": "pool"}])
    job = mocked.finish(request)
    assert job["state"] == "failed"
    assert job["error"]["detail"].startswith("layer pool:")
    assert (job["result"]["verify"]["status"], job["result"]["verify"]["layer"]) == (
        "failed",
        "pool",
    )
    assert job["result"]["timing"]["runs"] == 5


def test_a_wrong_first_run_is_not_hidden_by_later_ones(mocked, driver):
    mocked.run(ADD)
    driver.set(faults=[{"call": LAUNCH, "action": "corrupt", "times": 1}])
    job = mocked.finish(ADD)
    assert (job["state"], job["result"]["verify"]["method"]) == ("failed", "repeat")


def test_a_coarse_event_clock_gets_batches(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, tick_ns=1000000)
    job = make_daemon(**driver.daemon_options(as_icd=True)).run(ADD)
    assert job["result"]["timing"]["batch"] > 1


def test_a_driver_without_profiling_queues(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, faults=[{"call": "clCreateCommandQueue", "match": "profiling"}])
    job = make_daemon(**driver.daemon_options()).run(ADD)
    assert job["result"]["timing"]["device_ms"] is None
    assert "no_event_clock" in codes(job)


def test_bad_event_times_do_not_decide_the_tuning(mocked, driver):
    """Each launch adds 2 ms to its wait, so no honest wall time is shorter."""
    driver.set(event_times="zero", launch_us=2000)
    job = mocked.run({**ADD, "tune": "quick"})
    assert job["result"]["setup_ms"]["tune"] > 0
    (records,) = mocked.get("/v1/tuning")["tuning"].values()
    (winner,) = (record for key, record in records.items() if key.startswith("add "))
    assert winner["ms"] >= 2


DOT = "cl_arm_integer_dot_product"
DOT_EXTENSIONS = {
    "int32": "",
    "arm_dot": f"{DOT}_int8",
    "arm_dot_acc": f"{DOT}_int8 {DOT}_accumulate_int8 {DOT}_accumulate_saturate_int8",
}


@pytest.mark.parametrize("path", DOT_EXTENSIONS)
def test_each_dot_product_gives_the_same_checksum(make_daemon, tmp_path, path):
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu", extensions=DOT_EXTENSIONS[path])
    daemon = make_daemon(**driver.daemon_options())
    request = {
        "op": "conv2d",
        "dtype": "qasymm8_signed",
        "input": [1, 8, 8, 16],
        "params": {"filters": 16, "kernel": 1},
        "tune": "off",
        "measure": {"runs": 1},
    }
    result = daemon.run(request)["result"]
    assert result["layers"][1]["arithmetic"] == path
    assert result["outputs"] == daemon.run({**request, "device": "cpu"})["result"]["outputs"]


def test_a_wrong_first_run_shows_on_a_gpu_whose_short_runs_are_timed_twice(make_daemon, tmp_path):
    gpu = MockDriver(tmp_path, type="gpu")
    daemon = make_daemon(**gpu.daemon_options())
    daemon.run({**ADD, "measure": {"runs": 200}})
    gpu.set(faults=[{"call": LAUNCH, "action": "corrupt", "times": 1}])
    job = daemon.finish(ADD)
    assert (job["state"], job["result"]["verify"]["method"]) == ("failed", "repeat")
