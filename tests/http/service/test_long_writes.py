"""Large requests stay off the event loop. A suite is still stored whole or not at all."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.service import misbehaving_children, process_status, quick_job

TOTAL = 400
SUITE = {"job": quick_job(tags=["large"]), "repeat": TOTAL}


@pytest.fixture
def drained(make_daemon):
    daemon = make_daemon(opencl=False)
    daemon.post("/v1/drain").expect(200)
    return daemon


def is_writing(daemon):
    return process_status(daemon.pid)["Threads"] != "1"


def queued(daemon):
    return daemon.device("cpu")["queued"]


def test_reads_are_answered_while_a_suite_cannot_be_written(drained):
    answered = 0
    with closing(sqlite3.connect(drained.state_dir / "nnbenchd.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor() as pool:
            posted = pool.submit(drained.post, "/v1/suites", SUITE)
            while not posted.done():
                was_writing = is_writing(drained)
                assert queued(drained) == 0
                answered += was_writing and is_writing(drained)
    assert answered and "locked" in posted.result().expect(500)["detail"]
    assert drained.post("/v1/suites", SUITE).expect(202)["job_ids"] == list(range(1, TOTAL + 1))


def test_other_writes_wait_their_turn(drained):
    def post_suite():
        return drained.request("POST", "/v1/suites", SUITE, {"Idempotency-Key": "once"}).expect(202)

    singles = []
    with ThreadPoolExecutor() as pool:
        posts = [pool.submit(post_suite) for _ in range(3)]
        while not all(post.done() for post in posts):
            singles.append(drained.submit(quick_job()))
            assert queued(drained) - len(singles) in (0, TOTAL)
    suite = posts[0].result()
    assert all(post.result() == suite for post in posts)
    ids = sorted(suite["job_ids"] + [job["id"] for job in singles])
    assert ids == list(range(1, len(ids) + 1))
    assert drained.get("/v1/daemon")["seq"] == len(ids)

    assert drained.post("/v1/suites/1/cancel").expect(200)["counts"]["cancelled"] == TOTAL
    page = drained.get("/v1/jobs", tag="large", state="cancelled", limit=TOTAL)
    assert [job["id"] for job in page["jobs"]] == suite["job_ids"][::-1]


def test_a_list_never_shows_a_job_beyond_its_own_seq(drained):
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(drained.post, "/v1/suites", SUITE)
        while not posted.done():
            page = drained.get("/v1/jobs", limit=1)
            assert [job["seq"] for job in page["jobs"]] == ([TOTAL] if page["seq"] else [])
    posted.result().expect(202)


@pytest.mark.parametrize("is_released", [True, False])
def test_the_end_of_a_lease_cancels_its_large_suite(drained, is_released):
    lease = drained.post("/v1/leases").expect(201)["id"]
    drained.post("/v1/suites", {"job": quick_job(lease=lease), "repeat": 250}).expect(202)
    if is_released:
        drained.request("DELETE", f"/v1/leases/{lease}").expect(204)
    else:
        drained.post(f"/v1/leases/{lease}/renew", {"ttl_s": 0.1}).expect(200)
    assert drained.get("/v1/suites/1", wait=300)["counts"]["cancelled"] == 250
    assert ("released" if is_released else "expired") in drained.job(250)["error"]["detail"]
    assert drained.post("/v1/resume").expect(200) and drained.run(quick_job())


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_suite_is_whole_or_absent_after_the_daemon_ends_in_mid_write(drained, ending):
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(drained.post, "/v1/suites", SUITE)
        while not posted.done() and not is_writing(drained):
            continue
        getattr(drained, ending)()
    if ending == "stop":
        posted.result().expect(202)
    assert queued(drained.start()) in ((0, TOTAL) if posted.exception() else (TOTAL,))
    assert len(drained.get("/v1/jobs", tag="large", limit=TOTAL)["jobs"]) == queued(drained)


def test_a_long_graph_is_checked_by_a_child(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    trace = daemon.folder / "inspected"
    (misbehaving_children(daemon) / "inspect").write_text(f'touch "{trace}"')
    daemon.start().post("/v1/drain").expect(200)
    layers = [{"name": f"x{i + 1}", "op": "relu", "inputs": [f"x{i}"]} for i in range(300)]
    for count in 3, 300:
        inputs = [{"name": "x0", "shape": [1, 4]}]
        graph = {"inputs": inputs, "layers": layers[:count], "outputs": [f"x{count}"]}
        assert len(daemon.submit({"graph": graph})["request"]["graph"]["layers"]) == count
        assert trace.exists() == (count == 300)
