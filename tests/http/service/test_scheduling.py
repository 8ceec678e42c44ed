"""Whose turn it is: leases, drains and priorities."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from support import wait_until
from support.service import query_database, quick_job, start_endless_job, worker_pid

MAX_OVERTAKES = 16


@pytest.fixture
def board(make_daemon):
    return make_daemon(opencl=False)


def take_lease(daemon, **fields):
    return daemon.post("/v1/leases", {"owner": "ci", "ttl_s": 3600, **fields}).expect(201)


def test_of_fifty_racing_clients_one_gets_the_lease(daemon):
    start = Barrier(50)

    def race(number):
        start.wait()
        return daemon.post(
            "/v1/leases", {"device": "cpu", "owner": f"client{number}", "ttl_s": 600}
        )

    with ThreadPoolExecutor(50) as pool:
        responses = list(pool.map(race, range(50)))
    (lease,) = [response.json for response in responses if response.status == 201]
    daemon.request("DELETE", f"/v1/leases/{lease['id']}").expect(204)
    refusals = [response.expect(409) for response in responses if response.status != 201]
    assert all(f'"{lease["owner"]}"' in refusal["detail"] for refusal in refusals)


def test_leases_of_devices_and_of_the_host_exclude_each_other(daemon):
    cpu, gpu = take_lease(daemon, device="CPU"), take_lease(daemon, device="cl0")
    daemon.post("/v1/leases", {}).expect(409)
    assert daemon.refused(quick_job(lease=gpu["id"]))["pointer"] == "/device"
    assert daemon.run(quick_job(device=None, lease=cpu["id"]))["device"] == "cpu"
    for lease in (cpu, gpu):
        daemon.request("DELETE", f"/v1/leases/{lease['id']}").expect(204)

    host = take_lease(daemon)
    assert "whole host" in daemon.post("/v1/leases", {"device": "cpu"}).expect(409)["detail"]
    assert all(device["lease"] == host for device in daemon.get("/v1/devices")["devices"])
    daemon.request("DELETE", f"/v1/leases/{host['id']}").expect(204)
    assert daemon.post("/v1/leases", {"device": "cl99"}).expect(422)["pointer"] == "/device"
    assert daemon.post("/v1/leases", {"ttl_s": 0}).expect(422)["pointer"] == "/ttl_s"


def test_a_lease_waits_for_the_running_job_and_holds_others_back(board):
    running = start_endless_job(board)
    outsider = board.submit(quick_job(priority=100))
    lease = take_lease(board, device="cpu")
    own = board.submit(quick_job(lease=lease["id"]))
    assert [board.job(job)["state"] for job in (running, own)] == ["running", "queued"]
    board.cancel(running)
    assert board.wait(own)["state"] == "done"

    board.kill()
    assert board.start().get(f"/v1/leases/{lease['id']}") == lease
    board.run(quick_job(lease=lease["id"]))
    assert board.job(outsider)["waiting_for"] == 'cpu is leased to "ci"'
    board.request("DELETE", f"/v1/leases/{lease['id']}").expect(204)
    assert board.wait(outsider)["state"] == "done"


def test_a_lease_expires_by_itself_and_cancels_its_queued_jobs(board):
    lease = take_lease(board)
    path = f"/v1/leases/{lease['id']}"
    running = start_endless_job(board, lease=lease["id"])
    queued = board.submit(quick_job(lease=lease["id"]))
    assert board.post(f"{path}/renew").expect(200)["expires_at"] > lease["expires_at"]
    board.post(f"{path}/renew", {"ttl_s": 0.2}).expect(200)
    ended = board.wait(queued)
    assert ended["state"] == "cancelled" and "expired" in ended["error"]["detail"]
    assert board.job(running)["state"] == "running"
    board.post(f"{path}/renew").expect(404)
    assert board.refused(quick_job(lease=lease["id"]))["pointer"] == "/lease"


def test_after_a_reboot_a_lease_goes_by_the_calendar(board):
    lease = take_lease(board)
    for change, survivors in [("deadline_ms = 0", [lease]), ("expires_at = 1", [])]:
        board.stop()
        sql = f"UPDATE leases SET boot_id = 'earlier', {change}"
        query_database(board.state_dir / "nnbenchd.db", sql)
        assert board.start().get("/v1/leases")["leases"] == survivors


def test_drain_and_resume(board):
    board.run(quick_job())
    os.kill(worker := worker_pid(board), signal.SIGSTOP)
    running = board.wait_running(board.submit(quick_job()))
    queued = board.submit(quick_job())
    assert board.device("cpu")["expected_wait_s"] is not None
    device = board.post("/v1/devices/cpu/drain", {"reason": "new fan"}).expect(200)
    assert (device["health"], device["drain"]["reason"]) == ("draining", "new fan")
    os.kill(worker, signal.SIGCONT)
    assert board.wait(running)["state"] == "done"

    device = board.restart().device("cpu")
    assert (device["health"], device["queued"], device["expected_wait_s"]) == ("drained", 1, None)
    assert board.job(queued)["waiting_for"] == "cpu is drained"
    assert board.post("/v1/devices/cpu/resume").expect(200)["health"] == "ok"
    assert board.wait(queued)["state"] == "done"
    assert board.device("cpu")["expected_wait_s"] == 0


def test_priorities_go_first_but_starve_nobody(board):
    priorities = [-5, *[0] * 20, 7, 3, 7]
    suite = board.run_suite({"jobs": [quick_job(priority=each) for each in priorities]})
    jobs = board.get("/v1/jobs", after_seq=0)["jobs"]
    order = [suite["job_ids"].index(job["id"]) for job in jobs]
    by_priority = [21, 23, 22, *range(1, 21)]
    assert order == [*by_priority[:MAX_OVERTAKES], 0, *by_priority[MAX_OVERTAKES:]]


@pytest.mark.parametrize("concurrent", [False, True])
def test_devices_take_turns_unless_told_otherwise(make_daemon, concurrent):
    daemon = make_daemon(config={"concurrent_devices": concurrent})
    os.kill(worker := worker_pid(daemon, "cl0"), signal.SIGSTOP)
    daemon.wait_running(daemon.submit(quick_job(device="cl0")))
    worker_pid(daemon)
    job = daemon.submit(quick_job())
    job = daemon.get(f"/v1/jobs/{job['id']}", wait=600 if concurrent else 0.2)
    assert job["state"] == ("done" if concurrent else "queued")

    leased = daemon.submit(quick_job(lease=take_lease(daemon)["id"]))
    assert daemon.get(f"/v1/jobs/{leased['id']}", wait=0.2)["state"] == "queued"
    daemon.post("/v1/devices/cl0/drain").expect(200)
    os.kill(worker, signal.SIGKILL)
    assert daemon.wait(leased)["state"] == "done"


def test_a_device_shows_the_board_s_sensors_live(make_daemon, tmp_path):
    zone = tmp_path / "class/thermal/thermal_zone0"
    zone.mkdir(parents=True)
    (zone / "type").write_text("gpu-thermal\n")
    daemon = make_daemon(opencl=False, config={"sysfs_root": tmp_path})
    for degrees in (41.5, 77):
        (zone / "temp").write_text(f"{degrees * 1000:.0f}\n")
        wait_until(lambda degrees=degrees: daemon.device("cpu")["temperature_c"] == degrees)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_job_that_outlived_its_lease_is_not_left_in_the_queue(make_daemon, ending):
    daemon = make_daemon(opencl=False)
    lease = daemon.post("/v1/leases").expect(201)["id"]
    running = start_endless_job(daemon, lease=lease)
    daemon.request("DELETE", f"/v1/leases/{lease}").expect(204)
    getattr(daemon, ending)()
    job = daemon.start().job(running)
    assert job["state"] == "cancelled" and "lease" in job["error"]["detail"]
