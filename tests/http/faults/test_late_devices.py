"""A GPU or a driver that appears after the start is found."""

import time

from support import wait_until
from support.mock_driver import MockDriver

ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 1}}
SCAN_S = 0.05


def names(daemon):
    return {device["id"]: device["name"] for device in daemon.get("/v1/devices")["devices"]}


def test_a_new_gpu_becomes_the_default_and_ids_stay(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu")
    library = tmp_path / "libmali.so"
    options = driver.daemon_options(beside_pocl=True, device_scan_s=SCAN_S)
    options["config"]["opencl_libraries"] = [library]
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    (vendors / "pocl.icd").write_text("libpocl.so.2\n")
    options["env"]["OCL_ICD_VENDORS"] = str(vendors)
    daemon = make_daemon(**options)
    before = names(daemon)

    library.symlink_to(driver.library)
    wait_until(lambda: names(daemon) == {**before, "cl1": "Mali-G52"})
    listed = daemon.get("/v1/devices")
    assert [device["default"] for device in listed["devices"]] == [True, False, False]
    assert listed["warnings"] == []
    job = daemon.run(ADD)
    assert (job["device"], job["result"]["environment"]["device"]) == ("cl1", "Mali-G52")
    result = daemon.run({**ADD, "device": "cl0"})["result"]
    assert result["environment"]["device"] == before["cl0"]
    assert "opencl_library" not in [warning["code"] for warning in result["warnings"]]


def test_a_driver_that_recovers_is_found_though_no_file_changed(make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G52", type="gpu")
    driver.set(faults=[{"call": "clGetDeviceIDs", "error": -1}])
    daemon = make_daemon(**driver.daemon_options(device_scan_s=SCAN_S))
    assert list(names(daemon)) == ["cpu"]
    driver.set()
    wait_until(lambda: names(daemon).get("cl0") == "Mali-G52")


def test_drivers_are_not_started_without_a_change_nor_during_a_job(make_daemon, tmp_path):
    driver = MockDriver(tmp_path)
    daemon = make_daemon(**driver.daemon_options(as_icd=True, device_scan_s=SCAN_S))
    job = daemon.submit({**ADD, "device": "cpu", "measure": {"duration_s": 600}})
    wait_until(lambda: daemon.device("cl0")["worker"]["state"] == "idle")
    wait_until(lambda: daemon.job(job)["state"] == "running")
    driver.set(faults=[{"call": "clGetDeviceIDs", "error": 0}])  # It only counts the listings.
    (driver.folder / "mock.icd").touch()
    time.sleep(5 * SCAN_S)
    assert driver.counters.faults == 0

    daemon.cancel(job)
    wait_until(lambda: driver.counters.faults)
    daemon.run({**ADD, "device": "cpu"})  # It waits for the listing to end.
    driver.reset_counters()
    time.sleep(5 * SCAN_S)
    assert driver.counters.faults == 0
    assert list(names(daemon)) == ["cl0", "cpu"]
