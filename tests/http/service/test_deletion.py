"""Deleting jobs, suites and tuning, on a full disk too."""

import contextlib
import os
import signal

import pytest
from support import wait_until
from support.cli import Cli
from support.service import (
    job_with_values,
    query_database,
    quick_job,
    small_disk,
    start_endless_job,
    worker_pid,
)

BULKY_JOB = job_with_values(10_000)


def job_ids(daemon, **query):
    return [job["id"] for job in daemon.get("/v1/jobs", limit=1000, **query)["jobs"]]


def delete(daemon, path):
    return daemon.request("DELETE", f"/v1/{path}")


def test_only_what_has_ended_is_deleted(make_daemon):
    daemon = make_daemon(opencl=False)
    daemon.run(quick_job(keep=True, tags=["t"]))
    daemon.run_suite({"job": quick_job(keep=True), "repeat": 2})
    daemon.post("/v1/drain").expect(200)
    daemon.post("/v1/suites", {"job": quick_job(), "repeat": 600}).expect(202)
    etag = daemon.request("GET", "/v1/jobs").headers["ETag"]
    for path in ("jobs/4", "suites/2"):
        assert "cancel it first" in delete(daemon, path).expect(409)["detail"]

    delete(daemon, "jobs/1").expect(204)
    assert daemon.request("GET", "/v1/jobs", headers={"If-None-Match": etag}).status == 200
    delete(daemon, "jobs/2").expect(204)
    assert job_ids(daemon, tag="t") == [] and job_ids(daemon, suite=1) == [3]
    daemon.post("/v1/suites/2/cancel").expect(200)
    for path in ("suites/1", "suites/2"):
        delete(daemon, path).expect(204)
    for path in ("jobs/1", "jobs/3", "suites/1", "suites/2"):
        delete(daemon, path).expect(404)
    assert job_ids(daemon) == [] and os.listdir(daemon.state_dir / "tensors") == []
    assert daemon.restart().submit(quick_job())["id"] == 604


def test_a_cancelled_job_can_be_deleted_before_its_worker_has_stopped(make_daemon):
    daemon = make_daemon(opencl=False)
    job = start_endless_job(daemon, keep=True)
    os.kill(worker := worker_pid(daemon), signal.SIGSTOP)
    daemon.cancel(job)
    delete(daemon, f"jobs/{job['id']}").expect(204)
    os.kill(worker, signal.SIGCONT)
    assert job_ids(daemon) == [] and daemon.run(quick_job())


def test_a_job_is_tuned_again_once_its_records_are_deleted(make_daemon):
    daemon = make_daemon()
    request = quick_job(device="cl0")
    daemon.run(request)
    tuned = daemon.get("/v1/tuning")["tuning"]
    daemon.request("PUT", "/v1/tuning", {"tuning": {"other": {"k": {}}}}).expect(200)
    delete(daemon, "tuning?device=cl9").expect(404)
    delete(daemon, "tuning?device=cl0").expect(204)
    assert tuned and daemon.get("/v1/tuning")["tuning"] == {"other": {"k": {}}}
    assert not daemon.run(request)["result"]["warm"]
    assert daemon.get("/v1/tuning")["tuning"].keys() == {"other", *tuned}


def test_the_client_deletes(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    cli = Cli(daemon.url, tmp_path)
    daemon.run_suite({"job": quick_job(), "repeat": 3})
    records = {str(key): {} for key in range(1200)}
    daemon.request("PUT", "/v1/tuning", {"tuning": {"other": records}}).expect(200)
    assert "no job 9" in cli("delete", 1, 9, 2, code=2).err
    assert job_ids(daemon) == [3]
    cli("delete", "--suite", 1)
    cli("tuning", "delete")
    assert job_ids(daemon) == [] and daemon.get("/v1/tuning")["tuning"] == {}


def fill_with_results(daemon):
    while (response := daemon.post("/v1/jobs?wait=0.5", BULKY_JOB)).status != 507:
        response.expect(200, 202)
    return job_ids(daemon)


@pytest.mark.parametrize("way", ["delete", "retention"])
@pytest.mark.parametrize("neighbour", [False, True])
def test_a_disk_full_of_results_is_no_dead_end(make_daemon, way, neighbour):
    daemon = make_daemon(start=False, opencl=False)
    if not (disk := small_disk(daemon, 3)):
        pytest.skip("cannot mount a small file system in a namespace")
    stored = fill_with_results(daemon.start())
    first = daemon.job(1)
    daemon.stop()
    if neighbour:
        with contextlib.suppress(OSError):
            (disk / "filler").write_bytes(bytes(4 << 20))

    assert job_ids(daemon.start()) == stored and daemon.job(1) == first
    if way == "delete":
        for job in job_ids(daemon, state="done")[2:]:
            delete(daemon, f"jobs/{job}").expect(204)
    else:
        daemon.config["retention_jobs"] = 2
        daemon.restart()
        wait_until(lambda: len(job_ids(daemon)) <= 2)
    wait_until(lambda: daemon.post("/v1/jobs?wait=600", BULKY_JOB).status == 200)
    assert not job_ids(daemon, state="queued") and not job_ids(daemon, state="running")
    daemon.upload("room", bytes(1 << 20))
    backup = daemon.folder / "backup"
    backup.write_bytes(daemon.request("GET", "/v1/backup").body)
    assert query_database(backup, "PRAGMA integrity_check") == [("ok",)]


def test_a_limit_on_file_size_is_no_dead_end_either(make_daemon):
    daemon = make_daemon(opencl=False, prefix=["prlimit", "--fsize=1500000"])
    fill_with_results(daemon)
    for job in job_ids(daemon.restart(), state="done"):
        delete(daemon, f"jobs/{job}").expect(204)
    wait_until(lambda: daemon.post("/v1/jobs?wait=600", BULKY_JOB).status == 200)
