"""Peaks that were measured on a busy device do not stay."""

import pytest
from support import Daemon
from support.cli import Cli
from support.mock_driver import MockDriver

ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 3}}


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    """One compute unit and little memory keep the peaks' kernels short."""
    folder = tmp_path_factory.mktemp("driver")
    driver = MockDriver(folder, compute_units=1, max_allocation_bytes=1 << 20)
    with Daemon(folder / "daemon", **driver.daemon_options()) as daemon:
        job = daemon.post("/v1/devices/cl0/peaks").expect(202)
        assert daemon.wait(job)["result"]["roofline"]["peaks"]["bandwidth_gbs"] > 0
        yield daemon


def impose(daemon, **figures):
    exported = daemon.get("/v1/tuning")
    (records,) = exported["tuning"].values()
    (peaks,) = records.values()
    peaks.update({"checked_excess": 0, **figures})
    daemon.request("PUT", "/v1/tuning", exported).expect(200)


def run(daemon):
    result = daemon.run(ADD)["result"]
    codes = {warning["code"] for warning in result["warnings"] if "peaks" in warning["code"]}
    return result["roofline"]["peaks"], codes


def test_peaks_that_a_job_beats_by_far_are_measured_again(mocked):
    impose(mocked, bandwidth_gbs=1e-6, f32_gflops=1e6)
    peaks, codes = run(mocked)
    assert codes == {"peaks_measured_again"}
    assert peaks["bandwidth_gbs"] > 1e-3
    assert peaks["f32_gflops"] == 1e6, "the better figure stays"
    assert run(mocked) == (peaks, set())


def test_an_excess_that_was_checked_only_warns(mocked):
    impose(mocked, bandwidth_gbs=1e-6, checked_excess=1e12)
    peaks, codes = run(mocked)
    assert (peaks["bandwidth_gbs"], codes) == (1e-6, {"peaks_exceeded"})


def test_the_client_replaces_the_peaks(mocked, tmp_path):
    impose(mocked, f32_gflops=1e6)
    cli = Cli(mocked.url, tmp_path)
    peaks = cli("peaks", "--json").json
    assert 0 < peaks["f32_gflops"] < 1e6
    assert run(mocked)[0] == peaks
    assert "only an OpenCL device" in cli("peaks", "--device", "cpu", code=2).err
    mocked.post("/v1/devices/cl9/peaks").expect(404)
