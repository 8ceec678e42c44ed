"""The state folder: full disks, bad databases, backups, limits, and a calendar that jumps."""

import fcntl
import os
import resource
import shutil
import signal
import threading

import pytest
from support import StartError, wait_until
from support.service import (
    query_database,
    quick_job,
    shifted_calendar,
    small_disk,
    start_endless_job,
    worker_pid,
)

YEAR_S = 365 * 86400


def job_ids(daemon, **query):
    return [job["id"] for job in daemon.get("/v1/jobs", **query)["jobs"]]


def test_a_result_waits_in_memory_until_the_disk_has_room(make_daemon):
    daemon = make_daemon(opencl=False)
    done = daemon.run(quick_job())
    worker = worker_pid(daemon)
    os.kill(worker, signal.SIGSTOP)
    job = daemon.wait_running(daemon.submit(quick_job()))

    limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: daemon.device("cpu")["health"] == "stalled")
    daemon.post("/v1/jobs", quick_job()).expect(507)
    daemon.post("/v1/suites", {"job": quick_job()}).expect(507)
    daemon.post("/v1/leases", {}).expect(507)
    daemon.request("PUT", "/v1/files/x", b"data").expect(507)
    assert daemon.job(done) == done

    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)
    finished = daemon.wait(job)
    assert (finished["state"], finished["attempts"]) == ("done", 1)
    assert daemon.run(quick_job())["id"] == job["id"] + 1


def test_deleting_a_file_frees_a_really_full_disk(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    if not (disk := small_disk(daemon, 3)):
        pytest.skip("cannot mount a small file system in a namespace")
    done = daemon.start().run(quick_job())
    daemon.request("PUT", "/v1/files/huge", bytes(4 << 20)).expect(507)
    daemon.upload("ballast", bytes(1 << 20))
    daemon.post("/v1/drain").expect(200)

    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(4 << 20))
    accepted = [done["id"]]
    while (response := daemon.post("/v1/jobs", quick_job(tags=["x" * 250]))).status == 202:
        accepted.append(response.json["id"])
    assert "full" in response.expect(507)["detail"]
    daemon.request("GET", "/v1/backup").expect(507)
    assert job_ids(daemon, limit=1000) == accepted[::-1]

    daemon.request("DELETE", "/v1/files/ballast").expect(204)
    wait_until(lambda: daemon.post("/v1/jobs", quick_job()).status == 202)


def test_a_bad_database_is_refused_and_left_untouched(make_daemon):
    daemon = make_daemon(opencl=False)
    daemon.run(quick_job())
    daemon.stop()
    path = daemon.state_dir / "nnbenchd.db"
    good = path.read_bytes()

    def changed_by(*statements):
        path.write_bytes(good)
        for statement in statements:
            query_database(path, statement)
        return path.read_bytes()

    for content, words in [
        (changed_by("PRAGMA user_version = 1000"), "newer"),
        (changed_by("PRAGMA application_id = 5"), "not a database of nnbenchd"),
        (b"not a database at all" * 100, "corrupt"),
        (good[: len(good) // 2], "corrupt"),
        (good[:-4096] + b"\xff" * 4096, "corrupt"),
    ]:
        path.write_bytes(content)
        with pytest.raises(StartError, match=words) as refusal:
            daemon.start()
        assert refusal.value.status == 1 and str(path) in refusal.value.log
        assert path.read_bytes() == content


def test_a_second_daemon_on_a_state_folder_is_refused(daemon, make_daemon):
    second = make_daemon(start=False)
    second.state_dir = daemon.state_dir
    with pytest.raises(StartError, match="in use by another nnbenchd"):
        second.start()
    daemon.run(quick_job())


def test_a_start_outwaits_the_lock_that_a_killed_daemons_child_still_holds(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    daemon.state_dir.mkdir()
    folder = os.open(daemon.state_dir, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    threading.Timer(0.5, os.close, [folder]).start()
    daemon.start().run(quick_job())


def test_a_backup_taken_during_a_job_can_be_restored(make_daemon):
    daemon = make_daemon(opencl=False)
    # Big enough to be copied in several steps.
    done = daemon.run(quick_job(input=[1, 100000], tensors={"input": {"values": [1 / 3] * 100000}}))
    running = start_endless_job(daemon)
    backup = daemon.request("GET", "/v1/backup")
    daemon.cancel(running)

    twin = make_daemon(start=False, opencl=False)
    twin.state_dir.mkdir()
    (twin.state_dir / "nnbenchd.db").write_bytes(backup.body)
    assert twin.start().job(done) == done
    assert twin.wait_running(running)["state"] == "running"


def test_retention_deletes_the_oldest_and_never_reuses_a_number(make_daemon):
    daemon = make_daemon(opencl=False, config={"retention_jobs": 2})
    suite = daemon.run_suite({"job": quick_job(keep=True, tags=["t"]), "repeat": 3})
    daemon.run(quick_job())
    last = daemon.run(quick_job())
    wait_until(lambda: job_ids(daemon) == [5, 4])
    assert job_ids(daemon, tag="t") == []
    assert not any((daemon.state_dir / "tensors").iterdir())
    daemon.request("GET", f"/v1/suites/{suite['id']}").expect(404)

    daemon.config = {"retention_days": 1e-9}
    daemon.restart()
    wait_until(lambda: not job_ids(daemon))
    daemon.config = {}
    job = daemon.restart().submit(quick_job())
    assert job["id"] == 6 and job["seq"] > last["seq"]


def test_kept_tensors_have_a_size_cap(make_daemon):
    daemon = make_daemon(opencl=False, config={"kept_tensors_mb": 1})
    jobs = [daemon.run(quick_job(input=[1, 50000], keep=True)) for _ in range(3)]
    daemon.run(quick_job())
    evicted = daemon.request("GET", f"/v1/jobs/{jobs[0]['id']}/tensors/output")
    assert "kept_tensors_mb" in evicted.expect(410)["detail"]
    assert daemon.job(jobs[0]) == jobs[0]
    assert [daemon.tensor(job).shape for job in jobs[1:]] == [(1, 50000)] * 2

    oversized = daemon.run(quick_job(input=[1, 200000], keep=True))
    daemon.run(quick_job())
    assert daemon.tensor(oversized).shape == (1, 200000)
    shutil.rmtree(daemon.state_dir / "tensors" / str(oversized["id"]))
    daemon.request("GET", f"/v1/jobs/{oversized['id']}/tensors/output").expect(410)


def test_a_calendar_that_jumps_breaks_no_time_out_lease_or_order(make_daemon, tmp_path):
    shift = tmp_path / "shift"
    daemon = make_daemon(opencl=False, env=shifted_calendar(shift))
    lease = daemon.post("/v1/leases", {"ttl_s": 3600}).expect(201)["id"]
    running = start_endless_job(daemon, lease=lease)
    shift.write_text(str(YEAR_S))
    future = daemon.submit(quick_job(lease=lease))
    assert daemon.get(f"/v1/jobs/{running['id']}", wait=0.1)["state"] == "running"
    shift.write_text(str(-30 * YEAR_S))
    past = daemon.submit(quick_job(lease=lease))
    assert past["created_at"] < running["created_at"] < future["created_at"]

    daemon.cancel(running)
    assert daemon.wait(future)["seq"] < daemon.wait(past)["seq"]
    assert job_ids(daemon) == [past["id"], future["id"], running["id"]]
    assert job_ids(daemon, since=running["created_at"]) == [future["id"], running["id"]]

    daemon.restart().post(f"/v1/leases/{lease}/renew", {"ttl_s": 0.2}).expect(200)
    shift.write_text(str(-31 * YEAR_S))
    wait_until(lambda: not daemon.get("/v1/leases")["leases"])
