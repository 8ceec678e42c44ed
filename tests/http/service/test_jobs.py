"""One job: submitting, waiting, cancelling, and what it leaves behind."""

import hashlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import numpy as np
import pytest
from support.service import quick_job, start_endless_job, worker_pid


def test_a_job_is_acknowledged_then_runs(daemon):
    response = daemon.post("/v1/jobs", quick_job(tags=["first"]))
    job = response.expect(202)
    assert response.headers["Location"] == f"/v1/jobs/{job['id']}"
    assert (job["state"], job["result"], job["started_at"]) == ("queued", None, None)
    assert uuid.UUID(job["uuid"]).version == 4

    done = daemon.wait(job)
    assert (done["state"], done["error"], done["attempts"]) == ("done", None, 1)
    assert done["seq"] > job["seq"]
    assert done["created_at"] <= done["started_at"] <= done["finished_at"]
    finished = datetime.strptime(done["finished_at"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs((datetime.now(timezone.utc) - finished).total_seconds()) < 600
    assert [layer["op"] for layer in done["result"]["layers"]] == ["input", "softmax", "output"]


def test_the_stored_request_is_complete_and_can_be_posted_again(daemon):
    first = daemon.run(quick_job(device="CPU", params={"beta": 0.1}))
    assert first["request"]["device"] == "cpu"
    assert first["request"]["seed"] == 42
    assert b'"beta":0.1}' in daemon.request("GET", f"/v1/jobs/{first['id']}").body
    again = daemon.run(first["request"])
    assert again["request"] == first["request"]
    assert again["result"]["outputs"] == first["result"]["outputs"]


def test_without_opencl_it_says_what_to_install_and_serves_cpu(make_daemon):
    daemon = make_daemon(opencl=False)
    listing = daemon.get("/v1/devices")
    assert [device["id"] for device in listing["devices"]] == ["cpu"]
    assert "install" in listing["warnings"][0]["detail"].lower()
    assert listing["warnings"][0]["detail"] in daemon.log
    job = daemon.run({"op": "softmax", "input": [1, 4], "measure": {"runs": 1}})
    assert job["device"] == job["request"]["device"] == "cpu"


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"op": "sofmax"}, "/op", "softmax"),
        ({"sead": 1}, "/sead", "seed"),
        ({"input": [1, 0]}, "/input", "0"),
        ({"device": "cl99"}, "/device", "cpu"),
        ({"lease": "none"}, "/lease", "no lease"),
        ({"tensors": {"input": {"values": [1]}}}, "/tensors/input", "4"),
        ({"tensors": {"input": {"file": "absent.npy"}}}, "/tensors/input/file", "absent.npy"),
    ],
)
def test_a_wrong_job_is_refused_and_not_stored(daemon, change, pointer, words):
    before = daemon.get("/v1/daemon")["seq"]
    response = daemon.post("/v1/jobs", quick_job(**change))
    problem = response.expect(422)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert problem["status"] == 422 and problem["title"]
    assert problem["pointer"].startswith(pointer)
    assert words in problem["detail"]
    assert daemon.get("/v1/daemon")["seq"] == before


def test_a_wait_that_runs_out_gives_the_unfinished_job(daemon):
    blocker = start_endless_job(daemon)
    job = daemon.post("/v1/jobs?wait=0.05", quick_job()).expect(202)
    assert daemon.get(f"/v1/jobs/{job['id']}", wait=0.05)["state"] == "queued"
    assert daemon.get(f"/v1/jobs/{blocker['id']}", wait=0.05)["state"] == "running"
    assert daemon.request("GET", f"/v1/jobs/{job['id']}/samples").status == 409
    daemon.cancel(blocker)
    assert daemon.get(f"/v1/jobs/{job['id']}", wait=600)["state"] == "done"


def test_cancel(daemon):
    running = start_endless_job(daemon)
    queued = daemon.submit(quick_job())
    device = daemon.device("cpu")
    assert (device["running"]["id"], device["queued"]) == (running["id"], 1)
    assert device["running"]["progress"]["phase"]

    assert daemon.cancel(queued)["state"] == "cancelled"
    assert daemon.cancel(running)["state"] == "cancelled"
    done = daemon.run(quick_job())
    assert worker_pid(daemon) == device["worker"]["pid"], "a cancel keeps the worker warm"
    assert daemon.job(queued)["started_at"] is None
    assert daemon.cancel(running)["state"] == "cancelled"
    assert "done" in daemon.post(f"/v1/jobs/{done['id']}/cancel").expect(409)["detail"]


def test_a_repeated_idempotency_key_gives_the_first_job(daemon):
    daemon.upload("once.npy", np.ones((1, 4), np.float32))
    request = quick_job(tags=["once"], tensors={"input": {"file": "once.npy"}})

    def post(_):
        headers = {"Idempotency-Key": "once"}
        return daemon.request("POST", "/v1/jobs", request, headers).expect(200, 202)["id"]

    with ThreadPoolExecutor(3) as pool:
        (only,) = set(pool.map(post, range(3)))
    daemon.wait(only)
    assert post(None) == only
    assert len(daemon.get("/v1/jobs", tag="once")["jobs"]) == 1


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize(("dtype", "kind"), [("f32", np.float32), ("qasymm8", np.uint8)])
def test_tensors_are_served_in_either_layout(daemon, layout, dtype, kind):
    # Larger than one block of the reply, and a body too large to be parsed in the supervisor.
    values = np.random.default_rng(1).integers(0, 256, (2, 37, 41, 29)).astype(kind)
    tensors = {"input": {"values": values.ravel().tolist()}}
    request = quick_job(input=values.shape, dtype=dtype, layout=layout, tensors=tensors, keep=True)
    job = daemon.run(request)
    assert len(job["request"]["tensors"]["input"]["values"]) == values.size

    assert daemon.tensor_bytes(job, "input") == values.tobytes()
    other, axes = ("nchw", (0, 3, 1, 2)) if layout == "nhwc" else ("nhwc", (0, 2, 3, 1))
    np.testing.assert_array_equal(daemon.tensor(job, "input", layout=layout), values, strict=True)
    np.testing.assert_array_equal(daemon.tensor(job, "input", layout=other), values.transpose(axes))
    output = job["result"]["outputs"][0]
    assert hashlib.sha256(daemon.tensor_bytes(job)).hexdigest() == output["sha256"]
    canonical = daemon.tensor_bytes(job, layout="nhwc")
    assert hashlib.sha256(canonical).hexdigest() == output["canonical_sha256"]


def test_what_a_job_lacks_is_explained(daemon):
    plain = daemon.run(quick_job())["id"]
    kept = daemon.run(quick_job(keep=True))["id"]
    for path, words in [
        (f"/v1/jobs/{plain}/tensors/output", '"keep"'),
        (f"/v1/jobs/{plain}/trace", '"profile"'),
        (f"/v1/jobs/{kept}/tensors/weights", "input"),
        ("/v1/jobs/999999999", "no job"),
        ("/v1/jobs/99999999999999999999999", "not an id"),
        ("/v1/devices/cl99", "no device"),
        ("/v2/jobs", "no route"),
    ]:
        assert words in daemon.request("GET", path).expect(404)["detail"]


def test_samples_and_trace(daemon):
    job = daemon.run(quick_job(measure={"runs": 7}, profile=True))
    samples = daemon.get(f"/v1/jobs/{job['id']}/samples")["wall_ms"]
    assert len(samples) == 7
    assert np.median(samples) == pytest.approx(job["result"]["timing"]["wall_ms"]["median"], 1e-3)
    assert "softmax" in json.dumps(daemon.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"])


def test_methods(daemon):
    response = daemon.request("DELETE", "/v1/jobs")
    assert response.status == 405
    assert set(response.headers["Allow"].split(", ")) == {"GET", "POST"}
    head = daemon.request("HEAD", "/healthz")
    assert (head.status, head.body) == (200, b"")
