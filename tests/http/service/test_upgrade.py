"""Databases that earlier releases wrote."""

import json
import lzma
import tarfile
from pathlib import Path

import pytest
from support.service import query_database, small_disk

# Written by version 0.1.0 (commit cecea50): a suite that is done, a network, a job that timed out,
# and a suite that a drain keeps queued, with one job cancelled.
FORMAT_1 = Path(__file__).with_name("format_1.db.xz")

# Written by commit 4ef01d6: a job that adds an upload to inline values and keeps its tensors, the
# same job queued behind a drain, and a tuning record.
FORMAT_2 = Path(__file__).with_name("format_2.tar.xz")

TAGGED = "id IN (SELECT job FROM job_tags WHERE tag = '{}')"
SEARCHES = [
    ({}, "1"),
    ({"op": "add", "tag": "nightly"}, f"op = 'add' AND {TAGGED.format('nightly')}"),
    ({"model": "lenet", "tag": "größe"}, f"model = 'lenet' AND {TAGGED.format('größe')}"),
    ({"board": "board1", "device": "cpu", "state": "failed"}, "state = 'failed'"),
    ({"suite": 2, "state": "queued"}, "suite = 2 AND state = 'queued'"),
    ({"state": "done", "since": "2020-01-01"}, "state = 'done'"),
]


def check_searches(daemon, database):
    for query, condition in SEARCHES:
        for start, order in [({}, "id DESC"), ({"after_seq": 0}, "seq")]:
            sql = f"SELECT id, uuid, seq FROM jobs WHERE {condition} ORDER BY {order}"
            jobs = daemon.get("/v1/jobs", **query, **start)["jobs"]
            found = [(job["id"], job["uuid"], job["seq"]) for job in jobs]
            assert found == query_database(database, sql), query


def test_a_database_of_format_1_keeps_its_results_and_its_queue(make_daemon, tmp_path):
    daemon = make_daemon(start=False, opencl=False)
    daemon.state_dir.mkdir()
    original, upgraded = tmp_path / "original.db", daemon.state_dir / "nnbenchd.db"
    for path in original, upgraded:
        path.write_bytes(lzma.decompress(FORMAT_1.read_bytes()))
    assert query_database(original, "PRAGMA user_version") == [(1,)]

    check_searches(daemon.start(), original)
    assert query_database(upgraded, "SELECT count(*) > 0 FROM job_sets") == [(1,)]
    results = query_database(original, "SELECT job, result FROM job_documents WHERE result NOTNULL")
    assert len(results) == 25
    for job, result in results:
        assert json.loads(result).items() <= daemon.job(job)["result"].items()

    for state, ids in {"done": [1], "running": [2], "failed": []}.items():
        assert [suite["id"] for suite in daemon.get("/v1/suites", state=state)["suites"]] == ids

    daemon.post("/v1/resume").expect(200)
    assert daemon.get("/v1/suites/2", wait=300)["counts"]["done"] == 19
    check_searches(daemon.restart(), upgraded)
    assert query_database(upgraded, "PRAGMA integrity_check") == [("ok",)]


def unpack_format_2(folder):
    with tarfile.open(FORMAT_2) as archive:
        for member in archive:
            path = folder / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())


def without_new_members(new, old):
    """A later release may add members to a request or a result."""
    if not isinstance(old, dict):
        return new
    return {key: without_new_members(new[key], value) for key, value in old.items()}


def test_a_state_folder_of_format_2_opens_whole(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    unpack_format_2(daemon.state_dir)
    assert query_database(daemon.state_dir / "nnbenchd.db", "PRAGMA user_version") == [(2,)]

    done = daemon.start().job(1)
    assert daemon.tensor(done).tolist() == [[11, 22, 33, 44]]
    assert done["request"]["tensors"]["input"]["values"] == [1, 2, 3, 4]
    assert daemon.get("/v1/tuning")["tuning"] == {"gpu": {"key": {"variant": "v"}}}
    daemon.post("/v1/resume").expect(200)
    for job in daemon.wait(2), daemon.run(done["request"]):
        assert without_new_members(job["request"], done["request"]) == done["request"]
        assert job["workload"] == done["workload"]
        (output,), (stored,) = job["result"]["outputs"], done["result"]["outputs"]
        assert without_new_members(output, stored) == stored
    assert "does not know" not in daemon.restart().log


def test_format_2_is_read_on_a_full_disk_and_upgraded_once_there_is_room(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    if not (disk := small_disk(daemon, 2)):
        pytest.skip("cannot mount a small file system in a namespace")
    unpack_format_2(disk)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(4 << 20))
    request = daemon.start().job(1)["request"]
    assert request["tensors"]["input"]["values"] == [1, 2, 3, 4]
    daemon.post("/v1/jobs", request).expect(507)
    (disk / "filler").unlink()
    job = daemon.submit(request)
    assert without_new_members(daemon.restart().job(job)["request"], request) == request
