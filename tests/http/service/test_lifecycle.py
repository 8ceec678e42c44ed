"""Crashes, hangs and stops, of workers and of the supervisor."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import REPOSITORY, wait_until
from support.service import (
    has_exited,
    listen,
    metrics,
    misbehaving_children,
    process_status,
    query_database,
    quick_job,
    start_endless_job,
    worker_pid,
)


def test_a_worker_that_dies_fails_one_job_and_is_replaced(make_daemon):
    daemon = make_daemon(opencl=False)
    victim = start_endless_job(daemon)
    behind = daemon.submit(quick_job())
    os.kill(first := worker_pid(daemon), signal.SIGKILL)
    failed = daemon.wait(victim)
    assert failed["state"] == "failed" and "signal 9" in failed["error"]["detail"]
    assert daemon.wait(behind)["state"] == "done"
    assert worker_pid(daemon) != first
    assert daemon.device("cpu")["worker"]["restarts"] == 1

    # One that dies before it has read its job takes nothing with it.
    os.kill(second := worker_pid(daemon), signal.SIGSTOP)
    wait_until(lambda: process_status(second)["State"].startswith("T"))
    innocent = daemon.wait_running(daemon.submit(quick_job()))
    os.kill(second, signal.SIGKILL)
    assert daemon.wait(innocent)["state"] == "done"


def test_a_worker_that_hangs_is_replaced(make_daemon):
    daemon = make_daemon(opencl=False)
    os.kill(hung := worker_pid(daemon), signal.SIGSTOP)
    job = daemon.finish(quick_job(timeout_s=0.2))
    assert job["state"] == "failed" and "timeout_s of 0.2" in job["error"]["detail"]
    wait_until(lambda: has_exited(hung))

    job = start_endless_job(daemon)
    os.kill(deaf := worker_pid(daemon), signal.SIGSTOP)
    daemon.cancel(job)
    daemon.run(quick_job())
    assert worker_pid(daemon) != deaf
    assert daemon.job(job)["state"] == "cancelled"


def test_a_job_is_retried_once_after_a_crash_and_no_worker_is_left(make_daemon):
    daemon = make_daemon(opencl=False)
    done = daemon.run(quick_job())
    culprit = start_endless_job(daemon)
    queued = [daemon.submit(quick_job(seed=seed)) for seed in range(3)]
    for attempt in (1, 2):
        assert daemon.wait_running(culprit)["attempts"] == attempt
        os.kill(worker := worker_pid(daemon), signal.SIGSTOP)
        daemon.kill()
        wait_until(lambda worker=worker: has_exited(worker))
        daemon.start()
    failed = daemon.job(culprit)
    assert failed["state"] == "failed" and "twice" in failed["error"]["detail"]
    assert [daemon.wait(job)["state"] for job in queued] == ["done"] * 3
    assert daemon.job(done) == done
    assert query_database(daemon.state_dir / "nnbenchd.db", "PRAGMA integrity_check") == [("ok",)]


def test_sigterm_answers_waiters_and_requeues_the_running_job(make_daemon):
    daemon = make_daemon(opencl=False)
    job = start_endless_job(daemon)
    worker = worker_pid(daemon)
    with ThreadPoolExecutor(1) as pool, listen(daemon) as events:
        waiter = pool.submit(daemon.get, f"/v1/jobs/{job['id']}", wait=600)
        wait_until(lambda: metrics(daemon)["nnbenchd_http_waiting"] == 2)
        daemon.stop()
        assert waiter.result()["state"] == "queued"
        assert [data["state"] for name, data in events if name == "job"] == ["queued"]
    assert has_exited(worker)
    assert daemon.start().wait_running(job)["attempts"] == 1


def test_a_worker_that_cannot_start_is_retried_with_back_off(make_daemon):
    daemon = make_daemon(start=False, opencl=False, config={"device_grace_s": 3600})
    misbehave = misbehaving_children(daemon) / "worker"
    starts = daemon.folder / "starts"
    starts.touch()
    misbehave.write_text(f"date +%s.%N >> {starts}; exit 7")
    job = daemon.start().submit(quick_job())
    wait_until(lambda: len(starts.read_text().split()) >= 4)
    times = [float(line) for line in starts.read_text().split()]
    assert all(times[n + 1] - times[n] >= 0.24 * 2**n for n in range(3))
    device = daemon.device("cpu")
    assert device["health"] == device["worker"]["state"] == "unavailable"
    assert "status 7" in daemon.job(job)["waiting_for"]

    misbehave.unlink()
    assert daemon.wait(job)["state"] == "done"
    assert daemon.device("cpu")["health"] == "ok"


def test_drivers_that_hang_at_the_start_time_out(make_daemon):
    config = {"device_list_timeout_s": 0.1, "worker_start_timeout_s": 0.1, "device_grace_s": 0}
    daemon = make_daemon(start=False, config=config)
    misbehave = misbehaving_children(daemon)
    for role in ("devices", "worker"):
        (misbehave / role).write_text("exec sleep 600")
    listing = daemon.start().get("/v1/devices")
    assert [device["id"] for device in listing["devices"]] == ["cpu"]
    assert "timed out" in listing["warnings"][0]["detail"]
    assert "did not start" in daemon.finish(quick_job())["error"]["detail"]


def test_a_job_waits_for_a_device_that_has_gone(make_daemon):
    daemon = make_daemon()
    daemon.post("/v1/devices/cl0/drain").expect(200)
    job = daemon.submit(quick_job(device="cl0"))
    daemon.env["OCL_ICD_VENDORS"] = str(daemon.state_dir / "tmp")
    daemon.restart().run(quick_job())
    assert "cl0 was not found" in daemon.job(job)["waiting_for"]


def test_the_idle_supervisor_sleeps_and_is_small(make_daemon):
    plain = os.environ.get("NNBENCH_PLAIN_BUILD")
    if not plain:
        pytest.skip("NNBENCH_PLAIN_BUILD names no build without the sanitizers")
    daemon = make_daemon(binary=REPOSITORY / plain / "nnbenchd")
    daemon.run(quick_job(input=[1, 200000], tensors={"input": {"values": [0.5] * 200000}}))

    def sleeps_for_a_second():
        before = process_status(daemon.pid)
        time.sleep(1)
        return process_status(daemon.pid) == before and before["State"].startswith("S")

    wait_until(sleeps_for_a_second, 30)
    assert int(process_status(daemon.pid)["VmRSS"].split()[0]) < 20_000
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert "OpenCL" not in maps.read()
