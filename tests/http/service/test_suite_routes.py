"""Suites: accepted whole, followed, cancelled, and carried over a restart."""

from support.service import endless_job, quick_job


def test_a_sweep_runs_and_is_listed(daemon):
    request = {"job": quick_job(), "sweep": {"seed": [1, 2, 3]}, "repeat": 2}
    response = daemon.request("POST", "/v1/suites?wait=600", request, {"Idempotency-Key": "sweep"})
    suite = response.expect(200)
    assert response.headers["Location"] == f"/v1/suites/{suite['id']}"
    assert (suite["state"], suite["total"], suite["counts"]["done"]) == ("done", 6, 6)
    jobs = daemon.get("/v1/jobs", suite=suite["id"])["jobs"]
    assert [job["id"] for job in reversed(jobs)] == suite["job_ids"]
    assert sorted(job["request"]["seed"] for job in jobs) == [1, 1, 2, 2, 3, 3]
    assert daemon.request("POST", "/v1/suites", request, {"Idempotency-Key": "sweep"}).json == suite

    other = daemon.run_suite(request)
    page = daemon.get("/v1/suites", limit=1, state="done")
    assert [entry["id"] for entry in page["suites"]] == [other["id"]]
    assert daemon.get("/v1/suites", cursor=page["next"])["suites"][0]["id"] == suite["id"]
    comparison = daemon.get("/v1/compare", a=suite["id"], b=other["id"], kind="suite")
    assert len(comparison["pairs"]) == 6 and comparison["outputs_match"]


def test_a_dry_run_and_a_wrong_suite_store_nothing(daemon):
    before = daemon.get("/v1/daemon")["seq"]
    request = {"jobs": [quick_job(seed=5), quick_job(seed=6)], "dry_run": True}
    plan = daemon.post("/v1/suites", request).expect(200)
    assert plan["total"] == 2 and [job["seed"] for job in plan["jobs"]] == [5, 6]

    wrong = {"jobs": [quick_job(), quick_job(), quick_job(input=[0])]}
    problem = daemon.post("/v1/suites", wrong).expect(422)
    assert problem["pointer"].startswith("/jobs/2/input")
    daemon.post("/v1/suites", {"jobs": []}).expect(422)
    assert daemon.get("/v1/daemon")["seq"] == before


def test_progress_and_cancel(daemon):
    request = {"jobs": [quick_job(), endless_job(), quick_job()]}
    suite = daemon.post("/v1/suites", request).expect(202)
    daemon.wait_running(suite["job_ids"][1])
    path = f"/v1/suites/{suite['id']}"
    now = daemon.get(path, wait=0.01)
    assert (now["state"], now["finished_at"]) == ("running", None)
    assert now["counts"] == {"queued": 1, "running": 1, "done": 1, "failed": 0, "cancelled": 0}
    ended = daemon.post(f"{path}/cancel").expect(200)
    assert ended["state"] == "cancelled" and ended["finished_at"]
    assert ended["counts"] == {"queued": 0, "running": 0, "done": 1, "failed": 0, "cancelled": 2}
    daemon.post("/v1/suites/999999/cancel").expect(404)
    daemon.run(quick_job())


def test_a_suite_carries_on_after_a_crash(make_daemon):
    daemon = make_daemon(opencl=False)
    overrun = quick_job(input=[1, 100000], measure={"runs": 100000}, timeout_s=0.05)
    request = {"jobs": [quick_job(), endless_job(), quick_job(), overrun]}
    suite = daemon.post("/v1/suites", request).expect(202)
    daemon.wait_running(suite["job_ids"][1])
    first = daemon.job(suite["job_ids"][0])
    daemon.kill()
    daemon.start().cancel(suite["job_ids"][1])
    ended = daemon.get(f"/v1/suites/{suite['id']}", wait=600)
    assert ended["state"] == "failed"
    assert ended["counts"] == {"queued": 0, "running": 0, "done": 2, "failed": 1, "cancelled": 1}
    assert daemon.job(first) == first
