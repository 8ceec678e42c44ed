"""What clients can make the daemon hold. tests/bench/load.py measures the same at full size."""

import json
import os
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import islice

import numpy as np
import pytest
from support import REPOSITORY, Daemon, wait_until
from support.service import (
    chain_job,
    job_with_values,
    listen,
    metrics,
    misbehaving_children,
    peak_megabytes,
    process_status,
    query_database,
    quick_job,
    read_status,
    request_head,
    send_raw,
    send_unread,
    worker_pid,
)
from support.swelling_files import blank_png, onnx_adding_a_constant

# The sanitizers cannot start under a cap on memory, and their own use would hide ours.
PLAIN_DAEMON = REPOSITORY / os.environ.get("NNBENCH_PLAIN_BUILD", "build") / "nnbenchd"
SMALL = {"client_memory_mb": 8}


def held(daemon):
    return metrics(daemon)["nnbenchd_client_memory_bytes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("item", ["{},", "[],", '"",', "0,"])
def test_a_body_that_would_swell_is_refused_before_it_is_parsed(make_daemon, item, encoding):
    hub = make_daemon(config={"hub": True, **SMALL})
    body = f'{{"jobs":[{item * 600_000}0]}}'.encode(encoding)
    for route in ("POST jobs", "POST suites", "POST hub/results", "PUT tuning"):
        method, path = route.split()
        assert "client_memory_mb" in hub.request(method, f"/v1/{path}", body).expect(413)["detail"]
    for path in ("leases", "leases/1/renew", "drain"):
        assert "256 KiB" in hub.post(f"/v1/{path}", body).expect(413)["detail"]
    assert held(hub) == 0


def test_running_out_of_memory_is_called_that(make_daemon):
    daemon = make_daemon(binary=PLAIN_DAEMON, opencl=False)
    worker_pid(daemon)
    cap = (int(process_status(daemon.pid)["VmSize"].split()[0]) << 10) + (24 << 20)
    resource.prlimit(daemon.pid, resource.RLIMIT_AS, (cap, cap))
    records = {"tuning": {"gpu": {"key": {"list": [{}] * 250_000}}}}
    for response in (
        daemon.request("PUT", "/v1/tuning", records),
        daemon.post("/v1/jobs", job_with_values(1_500_000, 0)),
    ):
        assert response.expect(503)["title"] == "Out of memory"
    daemon.run(quick_job())


def test_unread_replies_are_bounded_and_make_way(make_daemon):
    daemon = make_daemon(opencl=False, config={"client_memory_mb": 24})
    daemon.post("/v1/drain").expect(200)
    large = daemon.submit(job_with_values(500_000))
    with ExitStack() as stack:
        readers = [stack.enter_context(send_unread(daemon, "GET /v1/jobs/1")) for _ in range(8)]
        assert set(map(read_status, readers)) == {200, 429} and held(daemon) <= 24 << 20
        small = daemon.submit(quick_job())
        assert daemon.job(small) == small
        assert (
            wait_until(
                lambda: (got := daemon.request("GET", "/v1/jobs/1")).status == 200 and got
            ).json
            == large
        )
    wait_until(lambda: held(daemon) == 0)


def test_stalled_bodies_are_bounded_and_make_way(make_daemon):
    daemon = make_daemon(opencl=False, config=SMALL)
    stalled = request_head("POST /v1/suites", "Content-Length: 2000000") + b" " * (1 << 20)
    padded = json.dumps(quick_job()).encode() + b" " * (2 << 20)
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(send_raw(daemon, stalled))
        daemon.run(quick_job())
        wait_until(lambda: daemon.post("/v1/jobs", padded).status == 429)
        wait_until(lambda: daemon.post("/v1/jobs", padded).status == 202)


def test_checks_that_wait_are_bounded(make_daemon):
    daemon = make_daemon(start=False, opencl=False, config={"max_connections": 16})
    (misbehaving_children(daemon) / "inspect").write_text("exec sleep 600")
    suite = json.dumps({"job": job_with_values(10_000)}).encode()
    daemon.start()
    for count in range(1, 15):
        send_unread(daemon, "POST /v1/suites", suite).close()
        wait_until(lambda count=count: metrics(daemon)["nnbenchd_http_waiting"] == count)
    daemon.post("/v1/suites", suite).expect(429)
    assert held(daemon) < len(suite) and daemon.run(quick_job())


def test_there_is_one_backup_at_a_time_and_it_is_of_one_moment(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    daemon.post("/v1/drain").expect(200)
    daemon.stop()
    ballast = "INSERT INTO settings VALUES ('ballast', zeroblob(40000000))"
    query_database(daemon.state_dir / "nnbenchd.db", ballast)
    daemon.start()
    with send_unread(daemon, "GET /v1/backup") as stalled:
        assert read_status(stalled) == 200
        daemon.request("GET", "/v1/backup").expect(429)

    def back_up():
        return wait_until(
            lambda: (got := daemon.request("GET", "/v1/backup")).status == 200 and got
        )

    with ThreadPoolExecutor() as pool:
        posted = pool.submit(daemon.post, "/v1/suites", {"job": quick_job(), "repeat": 400})
        for _ in range(3):
            (tmp_path / "copy").write_bytes(back_up().body)
            assert query_database(tmp_path / "copy", "SELECT count(*) FROM jobs")[0][0] in (0, 400)
    posted.result().expect(202)


@pytest.fixture(scope="module")
def long_jobs():
    """Forty that are done, and much larger in all than one piece of a reply."""
    with Daemon(opencl=False, config=SMALL) as daemon:
        daemon.run_suite({"job": chain_job(300), "repeat": 40})
        yield daemon


def test_long_jobs_are_listed_compared_and_followed_within_a_small_budget(long_jobs):
    daemon, ids = long_jobs, list(range(1, 41))
    response = daemon.request("GET", "/v1/jobs?limit=30")
    assert response.headers["Transfer-Encoding"] == "chunked"
    rest = daemon.get("/v1/jobs", cursor=response.json["next"])
    assert [job["id"] for job in response.json["jobs"] + rest["jobs"]] == ids[::-1]
    assert rest["next"] is None
    changes = daemon.get("/v1/jobs", after_seq=0)
    assert [job["id"] for job in changes["jobs"]] == ids
    assert changes["seq"] == changes["jobs"][-1]["seq"]

    comparison = daemon.get("/v1/compare", kind="suite", a=1, b=1)
    assert [(pair["a"], pair["b"], pair["ratio"]) for pair in comparison["pairs"]] == [
        (job, job, 1) for job in ids
    ]
    assert [point["id"] for point in daemon.get("/v1/history", job=1)["series"][0]["points"]] == ids


def test_a_crowd_that_has_to_queue_gets_whole_answers(long_jobs):
    def upload(number):
        content = bytes([number]) * (1 << 20)
        with closing(long_jobs.connect()) as connection:
            chunks = (content[at : at + 10_000] for at in range(0, len(content), 10_000))
            connection.request("PUT", f"/v1/files/{number}", chunks if number % 2 else content)
            return json.load(connection.getresponse())["sha256"] == sha256(content).hexdigest()

    with ThreadPoolExecutor(40) as pool:
        counts = pool.map(lambda _: len(long_jobs.get("/v1/jobs")["jobs"]), range(20))
        assert all(pool.map(upload, range(20))) and set(counts) == {40}


def test_a_listener_that_falls_behind_misses_no_jobs_end(make_daemon):
    daemon = make_daemon(opencl=False)
    tags = [str(tag) * 128 for tag in range(10, 74)]
    with ExitStack() as stack:
        listeners = [stack.enter_context(listen(daemon)) for _ in range(2)]
        daemon.run_suite({"job": quick_job(tags=tags), "repeat": 150})
        for events in listeners:
            jobs = (job for name, job in events if name == "job" and job["state"] == "done")
            assert [job["id"] for job in islice(jobs, 150)] == list(range(1, 151))


def test_tuning_has_limits_and_what_is_past_them_does_not_stop_a_worker(make_daemon):
    daemon = make_daemon(binary=PLAIN_DAEMON, opencl=False)
    fingerprint = daemon.device("cpu")["fingerprint"]

    def put(key, record):
        return daemon.request("PUT", "/v1/tuning", {"tuning": {fingerprint: {key: record}}})

    assert put("k", {"text": "x" * 300_000}).expect(413)["pointer"].endswith("/k")
    put("k" * 300_000, {}).expect(413)
    assert [put(key, {"list": [{}] * 80_000}).status for key in "abca"] == [200, 200, 413, 200]
    assert daemon.get("/v1/tuning")["tuning"][fingerprint].keys() == {"a", "b"}

    daemon.stop()
    huge = json.dumps({"list": [{}] * 1_000_000})
    with closing(sqlite3.connect(daemon.state_dir / "nnbenchd.db")) as database, database:
        database.execute("INSERT INTO tuning VALUES (?, 'earlier', ?)", (fingerprint, huge))
    daemon.start().run(quick_job())
    assert peak_megabytes(worker_pid(daemon)) < 100 and "1 tuning records" in daemon.log
    assert daemon.get("/v1/tuning")["tuning"][fingerprint].keys() == {"a", "b", "earlier"}


@pytest.fixture
def small_board(make_daemon):
    return make_daemon(binary=PLAIN_DAEMON, opencl=False, prefix=["prlimit", f"--as={256 << 20}"])


def test_a_huge_picture_is_narrowed_as_it_is_read_or_refused(small_board):
    request = quick_job(op="relu", input=[1, 8, 8, 3], image="picture")
    small_board.upload("picture", blank_png(6000))
    small_board.run(request)
    assert peak_megabytes(worker_pid(small_board)) < 40
    small_board.upload("picture", blank_png(6000, interlaced=True))
    assert "this machine has" in small_board.refused(request)["detail"]


def test_a_models_constants_must_fit_the_board(small_board):
    request = {"model": "m.onnx", "measure": {"runs": 1}, "keep": True}
    small_board.upload("m.onnx", onnx_adding_a_constant(30_000_000))
    assert "constants need more than" in small_board.refused(request)["detail"]
    small_board.upload("m.onnx", onnx_adding_a_constant(5))
    job = small_board.run(request | {"tensors": {"input": {"fill": 2}}})
    np.testing.assert_array_equal(small_board.tensor(job), [[3] * 5])
