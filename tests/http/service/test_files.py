"""Uploads: stored by hash, pinned by jobs, and read only in a child."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import wait_until
from support.service import metrics, misbehaving_children, quick_job, send_raw


def job_on(name, **fields):
    return quick_job(tensors={"input": {"file": name}}, **fields)


def test_upload_download_list_and_delete(daemon):
    content = np.random.default_rng(0).bytes(5 << 20)
    digest = hashlib.sha256(content).hexdigest()
    path = "/v1/files/caf%C3%A9%201+1.bin"
    file = daemon.request("PUT", path, content).expect(201)
    assert (file["name"], file["sha256"], file["size"]) == ("café 1+1.bin", digest, len(content))
    assert file in daemon.get("/v1/files")["files"]
    assert daemon.request("GET", path).body == content
    assert daemon.request("GET", path, headers={"If-None-Match": f'"{digest}"'}).status == 304

    daemon.upload("twin.bin", content)
    assert daemon.request("PUT", path, b"").expect(200)["size"] == 0
    daemon.request("DELETE", path).expect(204)
    daemon.request("DELETE", path).expect(404)
    daemon.request("GET", path).expect(404)
    assert daemon.request("GET", "/v1/files/twin.bin").body == content
    daemon.request("DELETE", "/v1/files/twin.bin").expect(204)
    wait_until(lambda: not (daemon.state_dir / "files" / digest).exists())


@pytest.mark.parametrize(
    "name", ["..", "../up", "..%2Fup", "%2Fup", "a%5Cb", "a%00b", "a%0Ab", "%FF", "x" * 256]
)
def test_a_name_cannot_be_a_path(daemon, name):
    before = daemon.get("/v1/files")
    assert "name" in daemon.request("PUT", f"/v1/files/{name}", b"x").expect(422)["detail"]
    daemon.request("GET", f"/v1/files/{name}").expect(404)
    assert daemon.get("/v1/files") == before


def test_an_interrupted_upload_leaves_nothing(daemon):
    partial = daemon.state_dir / "tmp"
    head = b"PUT /v1/files/cut HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\nabc"
    with send_raw(daemon, head):
        wait_until(lambda: any(partial.iterdir()))
    wait_until(lambda: not any(partial.iterdir()))
    daemon.request("GET", "/v1/files/cut").expect(404)


def test_a_queued_job_keeps_the_content_it_was_posted_with(make_daemon):
    daemon = make_daemon(opencl=False)
    old, new = np.float32([[1, 2, 3, 4]]), np.float32([[5, 6, 7, 8]])
    daemon.post("/v1/drain").expect(200)
    digest = daemon.upload("x.npy", old)["sha256"]
    first = daemon.submit(job_on("x.npy", keep=True))
    daemon.upload("x.npy", new)
    second = daemon.submit(job_on("x.npy", keep=True))
    daemon.request("DELETE", "/v1/files/x.npy").expect(204)
    assert "x.npy" in daemon.refused(job_on("x.npy", keep=True))["detail"]

    daemon.restart()
    daemon.post("/v1/resume").expect(200)
    assert daemon.wait(first)["files"] == {"x.npy": digest}
    np.testing.assert_array_equal(daemon.tensor(first, "input"), old)
    np.testing.assert_array_equal(daemon.tensor(daemon.wait(second), "input"), new)
    wait_until(lambda: not any((daemon.state_dir / "files").iterdir()))


def test_models(daemon):
    daemon.upload("junk.tflite", b"\x18\0\0\0TFL3")
    models = {model["name"]: model for model in daemon.get("/v1/models")["models"]}
    assert models["mobilenet"]["builtin"] and not models["junk.tflite"]["builtin"]
    assert daemon.get("/v1/models/lenet", batch=2)["inputs"][0]["shape"][0] == 2
    assert "junk.tflite" in daemon.request("GET", "/v1/models/junk.tflite").expect(422)["detail"]
    assert daemon.refused({"model": "junk.tflite"})["pointer"] == "/model"
    assert "mobilenet" in daemon.request("GET", "/v1/models/mobilnet").expect(404)["detail"]


def test_a_reader_that_crashes_or_hangs_harms_only_its_request(make_daemon):
    daemon = make_daemon(start=False, opencl=False)
    misbehave = misbehaving_children(daemon) / "inspect"
    daemon.start()
    daemon.upload("x.npy", np.ones((1, 4), np.float32))
    daemon.run(job_on("x.npy"))

    misbehave.write_text("kill -KILL $$")
    assert "signal 9" in daemon.refused(job_on("x.npy", seed=1))["detail"]
    daemon.run(job_on("x.npy"))  # a repeat needs no child

    misbehave.write_text("exec sleep 600")
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(daemon.post, "/v1/jobs", job_on("x.npy", seed=2))
        wait_until(lambda: metrics(daemon)["nnbenchd_http_waiting"])
        daemon.run(quick_job())
        daemon.stop()
        stuck.result().expect(503)

    daemon.config["inspect_timeout_s"] = 0.1
    assert "inspect_timeout_s" in daemon.start().refused(job_on("x.npy"))["detail"]
