"""JSON as people's tools write it, and the limits on what a client may send."""

import json
from contextlib import ExitStack

import pytest
from support import wait_until
from support.service import metrics, quick_job, read_status, request_head, send_raw

CLEAN = quick_job(tags=["größe €😀"], seed=3)
TEXT = json.dumps(CLEAN, indent=2, ensure_ascii=False).replace("\n", "\r\n")
LONG_KEY = "k" * 30
LOOSE = {**CLEAN, "op": "SoftMax", "input": ["1", 4.0], "seed": 3.0, "dtype": "FP32"}


@pytest.mark.parametrize(
    "body",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        (TEXT + " " * 200000).encode("utf-16"),
        json.dumps(LOOSE).encode(),
    ],
    ids=["bom", "powershell", "le", "be", "be-bom", "large", "loose"],
)
def test_ordinary_input_gives_the_same_job(daemon, body):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    job = daemon.request("POST", "/v1/jobs?wait=600", body, form).expect(200)
    clean = daemon.run(CLEAN)
    assert job["request"] == clean["request"]
    assert job["result"]["outputs"] == clean["result"]["outputs"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"seed": 1,\n "seed": 2}', 'line 2, column 2: duplicate key "seed"'),
        (f'{{"{LONG_KEY}": 1, "{LONG_KEY}": 2}}', f'duplicate key "{LONG_KEY}"'),
        ('{\r\n  // the operator\r\n  "op": 1}', "line 2, column 3: a comment"),
        ('{"é": 1 /* one */}', "line 1, column 9: a comment"),
        ("{} # done", "line 1, column 4: a comment"),
        ("{'op': 'add'}", "line 1, column 2: a single quote"),
        ('{"op": 1,\n}', "line 1, column 9: a trailing comma"),
        ('{"input": [1, 2, ]}', "line 1, column 16: a trailing comma"),
        ("{op: add}", "line 1, column 2: a word without double quotes"),
        ('{"keep": True}', "line 1, column 10: a Python constant"),
        ('{"seed": NaN}', "NaN"),
        ("{“op”: 1}", "typographic"),
        ("job.json", "put @ before"),
        ('{"op": "a\\q"}', "invalid escape"),
        ('{"op": "add"', "end of file"),
        ("", "empty"),
    ],
)
def test_what_is_not_json_is_named(daemon, body, words):
    assert words in daemon.post("/v1/jobs", body.encode()).expect(400)["detail"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"op": "\xff"}', 400, "0xff"),
        (b"\xff\xfe{\x00\x00\xd8}\x00", 400, "UTF-16"),
        (b"\xff\xfe{", 400, "UTF-16"),
        (b"[]", 422, "object"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, 422, "32 levels"),
        (b"[" * 100000, 422, "32 levels"),
    ],
    ids=range(6),
)
def test_broken_bodies(daemon, body, status, words):
    assert words in daemon.post("/v1/jobs", body).expect(status)["detail"]


def test_size_limits(make_daemon):
    limits = {"max_body_mb": 1, "max_upload_mb": 2, "max_suite_jobs": 3, "max_queued_jobs": 4}
    daemon = make_daemon(opencl=False, config=limits)
    assert limits.items() <= daemon.get("/v1/daemon")["limits"].items()

    assert "max_body_mb" in daemon.post("/v1/jobs", bytes(20 << 20)).expect(413)["detail"]
    with send_raw(daemon, request_head("PUT /v1/files/x", f"Content-Length: {10**12}")) as client:
        assert read_status(client) == 413
    assert "raise max_upload_mb" in daemon.request("PUT", "/v1/files/x", bytes(3 << 20)).text
    connection = daemon.connect()
    connection.request("PUT", "/v1/files/x", iter([bytes(1 << 20)] * 3))
    assert connection.getresponse().status == 413
    connection.close()
    daemon.upload("x", bytes(2 << 20))

    daemon.post("/v1/drain").expect(200)
    suite = {"job": quick_job(), "repeat": 4}
    assert "max_suite_jobs" in daemon.post("/v1/suites", suite).expect(422)["detail"]
    daemon.post("/v1/suites", {**suite, "repeat": 3}).expect(202)
    daemon.post("/v1/suites", {**suite, "repeat": 2}).expect(429)
    daemon.submit(quick_job())
    full = daemon.post("/v1/jobs", quick_job())
    assert "max_queued_jobs" in full.expect(429)["detail"] and full.headers["Retry-After"]


def test_slow_idle_and_waiting_clients_cannot_starve_others(make_daemon):
    daemon = make_daemon(opencl=False, config={"max_connections": 16, "idle_timeout_s": 3600})
    daemon.post("/v1/drain").expect(200)
    path = f"/v1/jobs/{daemon.submit(quick_job())['id']}?wait=600"
    with ExitStack() as stack:
        waiters = [send_raw(daemon, request_head(f"GET {path}")) for _ in range(12)]
        stack.callback(lambda: [waiter.close() for waiter in waiters])
        wait_until(lambda: metrics(daemon)["nnbenchd_http_waiting"] == 12)
        daemon.request("GET", path).expect(429)
        daemon.request("GET", "/v1/events").expect(429)
        daemon.post("/v1/jobs?wait=600", quick_job()).expect(202)
        for query in ("", "?wait=600"):
            daemon.post(f"/v1/suites{query}", {"job": quick_job()}).expect(202)
        daemon.get("/v1/models/lenet")
        assert daemon.request("GET", "/v1/backup").status == 200

        slow_body = request_head("POST /v1/jobs", "Content-Length: 100") + b"{"
        for data in [b"", b"GET /healthz HT", slow_body] * 50:
            stack.enter_context(send_raw(daemon, data))
        daemon.get("/healthz")

        waiters.pop().close()
        wait_until(lambda: metrics(daemon)["nnbenchd_http_waiting"] == 11)
        daemon.post("/v1/resume").expect(200)
        assert [read_status(waiter) for waiter in waiters] == [200] * 11


def test_an_idle_connection_is_closed(make_daemon):
    daemon = make_daemon(opencl=False, config={"idle_timeout_s": 1})
    daemon.post("/v1/drain").expect(200)
    job = daemon.submit(quick_job())
    with send_raw(daemon, b"GET /") as idle:
        assert daemon.get(f"/v1/jobs/{job['id']}", wait=2.5)["state"] == "queued"
        assert idle.recv(1) == b""


def test_connections_fit_the_limit_on_open_files(make_daemon):
    daemon = make_daemon(opencl=False, prefix=["prlimit", "--nofile=256"])
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(send_raw(daemon, b""))
        daemon.run(quick_job())
