"""A small HTTP client for the API."""

import http.client
import io
import json
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import numpy as np
import numpy.typing as npt

Json = Any
Value = TypeVar("Value")

FINAL_STATES = ("done", "failed", "cancelled")
LONGEST_POLL_S = 30


def wait_until(probe: Callable[[], Value | None], timeout_s: float = 120) -> Value:
    """Calls `probe` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout_s} s")
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.2)
    return value


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Json:
        return json.loads(self.body)

    def expect(self, *statuses: int) -> Json:
        """The JSON body, after checking that the status is one of `statuses`."""
        assert self.status in statuses, f"HTTP {self.status}: {self.body[:2000]!r}"
        return self.json if self.body else None


def job_path(job: Json) -> str:
    return f"/v1/jobs/{job['id'] if isinstance(job, dict) else job}"


class Client:
    """Wherever a method takes a stored `job`, either its document or its id will do."""

    def __init__(
        self, url: str = "", token: str | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url = url
        self.token = token
        self.tls = tls

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        assert parts.hostname and parts.port, "the daemon has not been started"
        return parts.hostname, parts.port

    def connect(self, timeout_s: float = 300) -> http.client.HTTPConnection:
        if self.url.startswith("https:"):
            return http.client.HTTPSConnection(*self.address, timeout=timeout_s, context=self.tls)
        return http.client.HTTPConnection(*self.address, timeout=timeout_s)

    def request(
        self, method: str, path: str, body: Json = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """Sends bytes and open files as they are, and any other body as JSON."""
        if body is not None and not isinstance(body, bytes | io.BufferedReader):
            body = json.dumps(body).encode()
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = self.connect()
        try:
            connection.request(method, path, body, {**credentials, **(headers or {})})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **query: object) -> Json:
        """The JSON of a GET that must answer 200."""
        return self.request("GET", f"{path}?{urlencode(query)}" if query else path).expect(200)

    def post(self, path: str, body: Json = None) -> Response:
        return self.request("POST", path, body)

    def submit(self, request: Json) -> Json:
        """Queues a job that must be accepted."""
        return self.post("/v1/jobs", request).expect(202)

    def refused(self, request: Json) -> Json:
        """The problem document of a job that must get a 4xx."""
        return self.post("/v1/jobs", request).expect(*range(400, 500))

    def job(self, job: Json) -> Json:
        return self.get(job_path(job))

    def wait(self, job: Json, timeout_s: float = 900) -> Json:
        """The job once it has ended, in whatever state."""
        return self._wait(job_path(job), timeout_s)

    def wait_running(self, job: Json) -> Json:
        """The job once it has left the queue."""
        return wait_until(lambda: (now := self.job(job))["state"] != "queued" and now)

    def finish(self, request: Json, timeout_s: float = 900) -> Json:
        """Posts a job and returns it once it has ended, in whatever state."""
        job = self.post(f"/v1/jobs?wait={LONGEST_POLL_S}", request).expect(200, 202)
        return job if job["state"] in FINAL_STATES else self.wait(job, timeout_s)

    def run(self, request: Json, timeout_s: float = 900) -> Json:
        """Posts a job that must end as `done`, and returns it."""
        job = self.finish(request, timeout_s)
        assert job["state"] == "done", f"{job['state']}: {job['error']}"
        return job

    def run_suite(self, request: Json, timeout_s: float = 900) -> Json:
        """Posts a suite and returns it once all of its jobs have ended."""
        suite = self.post("/v1/suites", request).expect(202)
        return self._wait(f"/v1/suites/{suite['id']}", timeout_s)

    def cancel(self, job: Json) -> Json:
        return self.post(f"{job_path(job)}/cancel").expect(200, 202)

    def upload(self, name: str, content: bytes | Path | npt.NDArray[Any]) -> Json:
        """Uploads bytes, a file, or an array in .npy format."""
        path = f"/v1/files/{quote(name, safe='')}"
        if isinstance(content, Path):
            with content.open("rb") as file:
                size = {"Content-Length": str(content.stat().st_size)}
                return self.request("PUT", path, file, size).expect(200, 201)
        if isinstance(content, np.ndarray):
            stream = io.BytesIO()
            np.save(stream, content)
            content = stream.getvalue()
        return self.request("PUT", path, content).expect(200, 201)

    def tensor_bytes(self, job: Json, name: str = "output", **query: str) -> bytes:
        path = f"{job_path(job)}/tensors/{quote(name, safe='')}?{urlencode(query)}"
        response = self.request("GET", path)
        assert response.status == 200, response.text
        return response.body

    def tensor(self, job: Json, name: str = "output", **query: str) -> npt.NDArray[Any]:
        """A tensor of a job that had "keep"; `layout="nhwc"` or "nchw" reorders it."""
        content = self.tensor_bytes(job, name, format="npy", **query)
        array: npt.NDArray[Any] = np.load(io.BytesIO(content))
        return array

    def device(self, device_id: str) -> Json:
        return self.get(f"/v1/devices/{device_id}")

    def _wait(self, path: str, timeout_s: float) -> Json:
        def ended() -> Json:
            document = self.get(path, wait=min(timeout_s, LONGEST_POLL_S))
            return document["state"] in FINAL_STATES and document

        return wait_until(ended, timeout_s)
