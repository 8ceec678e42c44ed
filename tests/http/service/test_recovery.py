"""Nothing is lost with the database, and a damaged upload is noticed."""

import os
import shutil

import numpy as np
import pytest
from support.cli import QUICK, Cli
from support.service import misbehaving_children, quick_job, worker_pid

VALUES = np.float32([[1, 2, 3, 4]])


def job_on(name, **fields):
    return quick_job(tensors={"input": {"file": name}}, **fields)


@pytest.mark.parametrize("stand_in", ["missing", "empty", "older backup"])
def test_what_another_database_owns_outlasts_it(make_daemon, tmp_path, stand_in):
    daemon = make_daemon(opencl=False)
    older = daemon.request("GET", "/v1/backup").body
    for name, values in (("x.npy", VALUES), ("y.npy", VALUES + 1)):
        daemon.upload(name, values)
    first = daemon.run(job_on("x.npy", keep=True))
    daemon.stop()
    database = daemon.state_dir / "nnbenchd.db"
    shutil.move(database, tmp_path / "aside")
    if stand_in != "missing":
        database.write_bytes(older if stand_in == "older backup" else b"")

    # The other database takes the same id and the same content, and deletes both.
    assert "does not know 2 of the entries" in daemon.start().log
    daemon.upload("same.npy", VALUES)
    second = daemon.run(quick_job(keep=True, tensors={"input": {"fill": 9}}))
    assert second["id"] == first["id"]
    np.testing.assert_array_equal(daemon.restart().tensor(second, "input"), [[9] * 4])
    daemon.request("DELETE", "/v1/files/same.npy").expect(204)
    daemon.request("DELETE", f"/v1/jobs/{second['id']}").expect(204)
    daemon.restart().stop()

    shutil.move(tmp_path / "aside", database)
    warnings = daemon.log.count("does not know")
    np.testing.assert_array_equal(daemon.start().tensor(first, "input"), VALUES)
    for name in ("x.npy", "y.npy"):
        daemon.run(job_on(name))
    assert daemon.log.count("does not know") == warnings


def test_the_log_of_a_database_that_was_moved_is_kept(make_daemon):
    daemon = make_daemon(opencl=False)
    daemon.run(quick_job())
    daemon.kill()
    log = (daemon.state_dir / "nnbenchd.db-wal").read_bytes()
    (daemon.state_dir / "nnbenchd.db").unlink()
    (kept,) = daemon.start().state_dir.glob("nnbenchd.db-wal.*")
    assert kept.read_bytes() == log and kept.name in daemon.log


def test_a_start_settles_the_tensors_that_a_crash_left(make_daemon):
    daemon = make_daemon(opencl=False)
    job = daemon.run(quick_job(keep=True))
    output = daemon.tensor(job)
    daemon.stop()
    tensors = daemon.state_dir / "tensors"
    shutil.copytree(tensors / "1", tensors / "2.new")
    (tensors / "1").rename(tensors / "1.new")
    (tensors / "3").mkdir()
    np.testing.assert_array_equal(daemon.start().tensor(job), output)
    assert os.listdir(tensors) == ["1"] and "does not know" not in daemon.log


def damage(daemon, file, change):
    """Leaves the time of the last change as it was."""
    path = daemon.state_dir / "files" / file["sha256"]
    before = path.stat()
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip(content):
    return content[:-3] + bytes([content[-3] ^ 1]) + content[-2:]


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("use", ["input", "labels"])
def test_a_changed_upload_fails_its_job_until_it_is_uploaded_again(make_daemon, use, is_warm):
    daemon = make_daemon(opencl=False)
    content = VALUES if use == "input" else b"owl\nant\ncat\ndog\n"
    request = job_on("x") if use == "input" else quick_job(labels="x")
    file = daemon.upload("x", content)
    good = daemon.run(request)
    if not is_warm:
        daemon.restart()
    damage(daemon, file, flip)
    for _ in range(2):
        failed = daemon.finish(request)
        assert failed["state"] == "failed"
        assert '"x" has changed on disk' in failed["error"]["detail"]
    assert "changed on disk" in daemon.request("GET", "/v1/files/x").expect(409)["detail"]
    daemon.upload("x", content)
    assert daemon.run(request)["result"]["outputs"] == good["result"]["outputs"]


def test_a_damaged_upload_is_not_blamed_on_the_request(make_daemon):
    daemon = make_daemon(opencl=False)
    damage(daemon, daemon.upload("x", VALUES), lambda content: content[:20])
    for path, body in [("/v1/jobs", job_on("x")), ("/v1/suites", {"job": job_on("x")})]:
        assert "upload it again" in daemon.post(path, body).expect(409)["detail"]


def test_the_client_mends_a_changed_upload(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    (tmp_path / "labels.txt").write_text("owl\nant\ncat\ndog\n")
    damage(daemon, daemon.upload("labels.txt", tmp_path / "labels.txt"), flip)
    run = ("run", "softmax", "--input", "1,4", "--labels", "labels.txt", *QUICK)
    assert "Uploaded" in Cli(daemon.url, tmp_path)(*run).err


def bytes_read(pid):
    with open(f"/proc/{pid}/io") as counters:
        return int(counters.readline().split()[1])


def test_an_upload_that_stays_the_same_is_checked_once(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    children = daemon.folder / "children"
    (misbehaving_children(daemon) / "inspect").write_text(f'echo >> "{children}"')
    file = daemon.start().upload("x", np.ones((1, 1 << 18), np.float32))
    worker, reads = worker_pid(daemon), []
    for _ in range(2):
        before = bytes_read(worker)
        daemon.run(job_on("x", input=[1, 1 << 18]))
        reads.append((bytes_read(worker) - before) // file["size"])
    assert reads == [1, 0]

    damage(daemon, file, lambda content: content)
    for _ in range(3):
        known = {"If-None-Match": f'"{file["sha256"]}"'}
        assert daemon.request("GET", "/v1/files/x", headers=known).status == 304
    assert children.read_text() == "\n" * 2
