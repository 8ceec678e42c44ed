"""Databases that earlier releases wrote."""

import json
import lzma
from pathlib import Path

from support.service import query_database

# Written by version 0.1.0 (commit cecea50): a suite that is done, a network, a job that timed out,
# and a suite that a drain keeps queued, with one job cancelled.
FORMAT_1 = Path(__file__).with_name("format_1.db.xz")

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
