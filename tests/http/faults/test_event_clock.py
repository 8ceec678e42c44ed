"""A driver's event clock is tested before anything is timed by it."""

import pytest
from support import Daemon
from support.mock_driver import MockDriver

ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 3}}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """One compute unit and little memory keep the peaks' kernels short."""
    folder = tmp_path_factory.mktemp("driver")
    return MockDriver(folder, compute_units=1, max_allocation_bytes=1 << 20)


@pytest.fixture(scope="module")
def mocked(driver):
    with Daemon(driver.folder / "daemon", **driver.daemon_options()) as daemon:
        assert daemon.device("cl0")["clock"] is None
        yield daemon


def replace_worker(daemon):
    daemon.request("DELETE", "/v1/tuning").expect(204)


@pytest.mark.parametrize(
    ("event_times", "problem"),
    [
        ("constant", "constant"),
        ("reversed", "out of order"),
        ("fast", "faster than the wall clock"),
        ("slow", "for a kernel of"),
        ("tiny", "0.0005 ms for a kernel of"),
    ],
)
def test_a_wrong_clock_gives_no_device_time(mocked, driver, event_times, problem):
    driver.set(event_times=event_times)
    replace_worker(mocked)
    job = mocked.run(ADD)
    timing = job["result"]["timing"]
    assert timing["device_ms"] is timing["cold"]["device_ms"] is None
    assert mocked.get(f"/v1/jobs/{job['id']}/samples")["device_ms"] is None
    (warning,) = (each for each in job["result"]["warnings"] if each["code"] == "no_event_clock")
    assert problem in warning["detail"]
    device = mocked.device("cl0")
    assert device["clock"] == "wall" and problem in device["clock_problem"]


def test_tuning_and_peaks_go_by_the_wall_clock_and_older_ones_are_not_believed(mocked, driver):
    """Each launch adds 1 ms to its wait, so no honest time is shorter."""
    driver.set(event_times="constant", launch_us=1000)
    replace_worker(mocked)
    request = {**ADD, "tune": "quick", "profile": True, "measure": {"runs": 1, "max_seconds": 0.01}}

    def measure():
        result = mocked.run(request)["result"]
        assert result["setup_ms"]["tune"] > 0
        assert result["profile"]["clock"] == "wall" and result["profile"]["layers_ms"] >= 1
        assert result["roofline"]["peaks"]["bandwidth_gbs"] <= 2 * (1 << 20) / 1e6

    measure()
    assert mocked.run(request)["result"]["setup_ms"]["tune"] == 0
    exported = mocked.get("/v1/tuning")
    (records,) = exported["tuning"].values()
    for key, record in records.items():
        assert record.pop("clock") == "wall"
        if key.startswith("peaks "):
            record["bandwidth_gbs"] = 134e6
        else:
            assert record["ms"] >= 1
    replace_worker(mocked)
    mocked.request("PUT", "/v1/tuning", exported).expect(200)
    measure()
