"""The rows of load.py that press on a daemon whose processes are each capped at 1 GB."""

import json
import math
import multiprocessing
import os
import random
import resource
import select
import selectors
import socket
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path

from support import Client, Daemon, Json, wait_until
from support.service import (
    chain_job,
    job_with_values,
    metrics,
    peak_megabytes,
    quick_job,
    request_head,
    send_raw,
    send_unread,
    worker_pid,
)
from support.stocking import fill
from support.swelling_files import blank_png, onnx_adding_a_constant

CAP_BYTES = 1 << 30
MAX_SUPERVISOR_MB = 200
MAX_HEALTH_P99_MS = 100
PROBE_INTERVAL_MS = 10


def probe(url: str, pid: int, pipe: Connection) -> None:
    """Asks /healthz on a new connection every 10 ms. The probes that a stall keeps from being sent
    count as having waited for its end. Also notes the peak memory of each kind of child."""
    client, times, peaks = Client(url), [], Counter[str]()
    pipe.send(None)
    while not pipe.poll(PROBE_INTERVAL_MS / 1000):
        started = time.perf_counter()
        client.get("/healthz")
        ms = 1000 * (time.perf_counter() - started)
        times += [ms - late for late in range(0, int(ms) + 1, PROBE_INTERVAL_MS)]
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(OSError, IndexError):
                role = Path(f"/proc/{child}/cmdline").read_text().split("--child\0")[1][:-1]
                peaks[role] = max(peaks[role], round(peak_megabytes(int(child))))
    pipe.send((times, peaks))


class Row:
    """One daemon, and what was measured while `watched` lasted."""

    def __init__(self, binary: Path | None) -> None:
        self.binary = binary
        self.stack = ExitStack()
        self.met = True

    def start(self, opencl: bool = False, **config: object) -> Daemon:
        prefix = ["prlimit", f"--as={CAP_BYTES}"]
        daemon = Daemon(binary=self.binary, opencl=opencl, config=config, prefix=prefix)
        return self.stack.enter_context(daemon)

    def require(self, condition: object, finding: str) -> None:
        print(f"  {finding}{'' if condition else '  MISSED'}")
        self.met &= bool(condition)

    @contextmanager
    def watched(self, daemon: Daemon, max_child_mb: int = 500) -> Iterator[None]:
        ours, theirs = multiprocessing.Pipe()
        prober = multiprocessing.Process(target=probe, args=(daemon.url, daemon.pid, theirs))
        prober.start()
        theirs.close()
        ours.recv()
        try:
            yield
            time.sleep(0.1)
        finally:
            ours.send(None)
        times, peaks = ours.recv()
        prober.join()
        p99 = statistics.quantiles(times, n=100, method="inclusive")[98]
        health = f"/healthz: p99 {p99:.0f} ms, slowest {max(times):.0f} ms, of {len(times)}"
        self.require(p99 < MAX_HEALTH_P99_MS, health)
        megabytes = peak_megabytes(daemon.pid)
        self.require(megabytes < MAX_SUPERVISOR_MB, f"the supervisor's peak: {megabytes:.0f} MB")
        self.require(max(peaks.values(), default=0) < max_child_mb, f"children's MB: {dict(peaks)}")


def empty_objects(row: Row) -> None:
    hub = row.start(hub=True)
    statuses = []
    with row.watched(hub):
        # The smaller body is just within the budget, and so is parsed.
        for count in (10_000_000, 300_000):
            body = b'{"jobs":[' + b"{}," * count + b"{}]}"
            for route in ("POST leases", "PUT tuning", "POST hub/results", "POST jobs"):
                method, path = route.split()
                statuses.append(hub.request(method, f"/v1/{path}", body).status)
    row.require(statuses == [413] * 5 + [422] * 3, f"statuses: {statuses}")


def abandoned_suites(row: Row) -> None:
    daemon = row.start()
    daemon.post("/v1/drain").expect(200)
    suite = json.dumps({"jobs": [job_with_values(8000, 1)] * 10}).encode()
    with row.watched(daemon):
        for _ in range(400):
            send_unread(daemon, "POST /v1/suites", suite).close()
        wait_until(lambda: not metrics(daemon)["nnbenchd_http_waiting"], 600)
    stored = len(daemon.get("/v1/suites", limit=1000)["suites"])
    row.require(daemon.submit(quick_job()), f"{stored} suites of {len(suite)} bytes were stored")


def inline_values(row: Row) -> None:
    daemon = row.start()
    values = [round(random.random(), 2) for _ in range(3_200_000)]
    request = quick_job(op="relu", input=[1, len(values)], tensors={"input": {"values": values}})
    body = json.dumps(request).encode()
    dense = json.dumps(job_with_values(9_500_000, 1), separators=(",", ":")).encode()
    with row.watched(daemon):
        job = daemon.post("/v1/jobs?wait=600", body).expect(200)
        status = daemon.post("/v1/jobs", dense).status
    row.require(status == 413, f"as many bytes of one-digit values get {status}")
    row.require(job["state"] == "done", f"a job of {len(body) / 1e6:.0f} MB is {job['state']}")


def stalled_bodies(row: Row) -> None:
    daemon = row.start()
    start = request_head("POST /v1/jobs", "Content-Length: 260000") + b" " * 250_000
    with row.watched(daemon), ExitStack() as stalled:
        for _ in range(2000):
            stalled.enter_context(send_raw(daemon, start))
        time.sleep(2)
        daemon.run(quick_job())


def unread_lists(row: Row) -> None:
    daemon = row.start()
    fill(daemon, 2000)
    with row.watched(daemon), ExitStack() as unread:
        for _ in range(200):
            unread.enter_context(send_unread(daemon, "GET /v1/jobs?limit=1000"))
        assert len(daemon.get("/v1/jobs", limit=1000)["jobs"]) == 1000
        time.sleep(2)


def read_all(streams: list[socket.socket]) -> None:
    os.nice(19)  # real listeners are on other machines
    with selectors.DefaultSelector() as selector:
        for stream in streams:
            selector.register(stream, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                os.read(key.fd, 1 << 20)


def event_streams(row: Row) -> None:
    daemon = row.start()

    def seconds_for_jobs() -> float:
        started = time.perf_counter()
        daemon.run_suite({"job": quick_job(), "repeat": 1000})
        return time.perf_counter() - started

    with row.watched(daemon), ExitStack() as stack:
        alone = seconds_for_jobs()
        head = request_head("GET /v1/events")
        streams = [stack.enter_context(send_raw(daemon, head)) for _ in range(1000)]
        reader = multiprocessing.Process(target=read_all, args=(streams,))
        reader.start()
        stack.callback(reader.kill)
        wait_until(lambda: metrics(daemon)["nnbenchd_http_waiting"] == len(streams))
        ratio = seconds_for_jobs() / alone
    row.require(ratio < 2, f"1,000 jobs take {ratio:.2f} times their {alone:.1f} s")


def compare_with_itself(row: Row, job: Json, count: int) -> None:
    daemon = row.start()
    daemon.run_suite({"job": job, "repeat": count})
    with row.watched(daemon):
        pairs = daemon.get("/v1/compare", kind="suite", a=1, b=1)["pairs"]
        points = daemon.get("/v1/history", job=1, limit=5000)["series"][0]["points"]
    row.require(len(pairs) == len(points) == count, f"{len(pairs)} pairs, {len(points)} points")


def swelling_files(row: Row) -> None:
    daemon = row.start()
    sizes = [
        daemon.upload("m.onnx", onnx_adding_a_constant(240_000_000))["size"],
        daemon.upload("fits.onnx", onnx_adding_a_constant(90_000_000))["size"],
        daemon.upload("p.png", blank_png(11_400))["size"],
    ]
    with row.watched(daemon, max_child_mb=100):
        status = daemon.post("/v1/jobs", {"model": "m.onnx"}).status
        daemon.get("/v1/models/fits.onnx")
        job = daemon.finish(quick_job(op="relu", input=[1, 224, 224, 3], image="p.png"))
    finding = f"files of {sizes} bytes: the model gets {status}, the picture is {job['state']}"
    row.require((status, job["state"]) == (422, "done"), finding)


def distinct_jobs(row: Row) -> None:
    daemon = row.start(opencl=True, plan_cache_mb=8)
    # Each small window is compiled into a program of its own, for each operator and type.
    jobs = [
        quick_job(op=op, dtype=dtype, input=[1, 24, 24, 4], params={"kernel": window}, device="cl0")
        for window in product(range(2, 25), repeat=2)
        if math.prod(window) < 50
        for op in ("max_pool2d", "avg_pool2d")
        for dtype in ("f32", "f16", "qasymm8", "qasymm8_signed")
    ]
    with row.watched(daemon, max_child_mb=400):
        suite = daemon.run_suite({"jobs": jobs[:750]}, timeout_s=7200)
    programs = sum(path.is_file() for path in daemon.state_dir.glob("programs/**/*"))
    row.require(suite["state"] == "done", f"{suite['counts']}, with {programs} programs")


def cpu_seconds(daemon: Daemon, device: str) -> float:
    """Of the supervisor, the children that have ended, and one worker."""
    ticks = 0
    for pid in (daemon.pid, worker_pid(daemon, device)):
        ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17]))
    return ticks / os.sysconf("SC_CLK_TCK")


def long_graphs(row: Row) -> None:
    daemon = row.start(opencl=True)
    for device in ("cpu", "cl0"):
        daemon.run(chain_job(2, device=device, tune="plain"))
        seconds = []
        with row.watched(daemon):
            for layers, repeats in ((400, 10), (4000, 3)):
                before = cpu_seconds(daemon, device)
                for seed in range(repeats):
                    daemon.run(chain_job(layers, device=device, tune="plain", seed=seed))
                seconds.append((cpu_seconds(daemon, device) - before) / repeats)
        ratio = seconds[1] / seconds[0]
        row.require(
            ratio < 15, f"{device}: 4,000 layers take {ratio:.0f} times the CPU time of 400"
        )


def retention(row: Row) -> None:
    daemon = row.start()
    fill(daemon, 50_000)
    daemon.config["retention_jobs"] = 100
    started = time.monotonic()
    with row.watched(daemon.restart()):
        wait_until(lambda: metrics(daemon)['nnbenchd_jobs{state="done"}'] == 100, 600)
    print(f"  49,900 jobs were deleted in {time.monotonic() - started:.0f} s")


def suite_during_backup(row: Row) -> None:
    daemon = row.start()
    fill(daemon, 100_000)
    daemon.post("/v1/drain").expect(200)
    suite = {"job": quick_job(), "sweep": {"seed": list(range(20_000))}}
    backups = 0
    with row.watched(daemon), ThreadPoolExecutor() as pool:
        posted = pool.submit(daemon.post, "/v1/suites", suite)
        while not posted.done():
            with send_unread(daemon, "GET /v1/backup") as download:
                select.select([download], [], [])
                backups += b" 200 " in download.recv(100)
    row.require(posted.result().status == 202, f"the suite was stored during {backups} backups")


ROWS: dict[str, Callable[[Row], None]] = {
    "empty-objects": empty_objects,
    "abandoned-suites": abandoned_suites,
    "inline-values": inline_values,
    "stalled-bodies": stalled_bodies,
    "unread-lists": unread_lists,
    "event-streams": event_streams,
    "compare-long-jobs": lambda row: compare_with_itself(row, chain_job(400), 200),
    "compare-many-jobs": lambda row: compare_with_itself(row, quick_job(), 5000),
    "swelling-files": swelling_files,
    "distinct-jobs": distinct_jobs,
    "long-graphs": long_graphs,
    "retention": retention,
    "suite-during-backup": suite_during_backup,
}


def check_row(name: str, binary: Path | None) -> bool:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    row = Row(binary)
    with row.stack:
        ROWS[name](row)
    return row.met
