#!/usr/bin/env python3
"""Loads a daemon of its own on loopback: a large database or suite, many clients, a long run,
and the inputs that press hardest on a small board."""

import argparse
import http.client
import json
import os
import random
import select
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.small_board import ROWS, check_row
from support import Daemon, Json, wait_until
from support.service import process_status, quick_job, send_raw, worker_pid
from support.stocking import fill

PAGE = 50


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    names = ", ".join([*CHECKS, *ROWS])
    parser.add_argument(
        "--checks",
        default=",".join([*CHECKS, "rows"]),
        help=f"with commas between: {names}; or rows, for all from {next(iter(ROWS))} on",
    )
    parser.add_argument("--results", type=int, default=1_000_000, help="each takes about 4 kB")
    parser.add_argument("--waiters", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=20_000)
    return parser.parse_args()


def timed_get(connection: http.client.HTTPConnection, path: str) -> tuple[float, bytes]:
    started = time.perf_counter()
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return 1000 * (time.perf_counter() - started), body


def filters_for(daemon: Daemon, total: int) -> dict[str, str]:
    middle = daemon.job(total // 2)
    everywhere = f"state=done&device=cpu&board={middle['board']}"
    jobs = {
        "operator and state": "op=conv2d&state=done",
        "model, device and tag": "model=lenet&device=cpu&tag=nightly",
        "a rare tag and a state": "tag=rare&state=done",
        "one workload": f"workload={middle['workload']}",
        "since a time": f"op=add&since={middle['created_at']}",
        "from the middle": f"tag=weekly&cursor={total // 2}",
        "changes after a seq": f"op=add&after_seq={middle['seq']}",
        "a state that none has": "state=failed",
        "two common filters that never meet": "op=add&tag=nightly",
        "five that never meet": f"op=add&tag=nightly&{everywhere}",
        "never meeting, since a time": f"op=add&tag=nightly&since={middle['created_at']}",
        "never meeting, by seq": "op=add&tag=nightly&after_seq=0",
        "a rare tag, by seq": "tag=rare&after_seq=0",
        "since a time, by seq": f"since={middle['created_at']}&after_seq=0",
    }
    paths = {name: f"/v1/jobs?{query}" for name, query in jobs.items()}
    return paths | {"suites in a state that none has": "/v1/suites?state=failed"}


def check_pages(options: argparse.Namespace) -> bool:
    totals = (10_000, options.results)
    with ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(binary=options.daemon, opencl=False)) for _ in totals]
        for daemon, total in zip(daemons, totals, strict=True):
            fill(daemon, total)
        filters = [filters_for(*pair) for pair in zip(daemons, totals, strict=True)]
        connections = [stack.enter_context(closing(daemon.connect())) for daemon in daemons]
        print(f"{'median ms for a page':36}{totals[0]:>10}{totals[1]:>10}{'ratio':>7}{'jobs':>6}")
        worst = 0.0
        for name in filters[0]:
            times: list[list[float]] = [[], []]
            for _ in range(31):
                for side, connection in enumerate(connections):
                    ms, body = timed_get(connection, f"{filters[side][name]}&limit={PAGE}")
                    times[side].append(ms)
            small, large = map(statistics.median, times)
            worst = max(worst, large / small)
            found = len(json.loads(body).get("jobs", []))
            print(f"{name:36}{small:10.2f}{large:10.2f}{large / small:7.2f}{found:6}")
    return worst <= 2


def time_beside(daemon: Daemon, label: str, path: str, body: Json = None) -> float:
    """Posts, while one client polls a job and another renews a lease. Gives the slowest poll."""
    lease = daemon.get("/v1/leases")["leases"][0]["id"]

    def timed_post(path: str, body: Json) -> float:
        started = time.perf_counter()
        daemon.post(path, body).expect(200, 202)
        return 1000 * (time.perf_counter() - started)

    def repeat(request: Callable[[], float]) -> list[float]:
        times = [request()]
        while not posted.done():
            time.sleep(0.005)
            times.append(request())
        return times

    with ThreadPoolExecutor() as pool, closing(daemon.connect()) as connection:
        posted = pool.submit(timed_post, path, body)
        writes = pool.submit(repeat, lambda: timed_post(f"/v1/leases/{lease}/renew", {}))
        reads = repeat(lambda: timed_get(connection, "/v1/jobs/1")[0])
    print(f"{label:24}{posted.result():10.0f}{max(reads):14.0f}{max(writes.result()):15.0f}")
    return max(reads)


def check_suite(options: argparse.Namespace) -> bool:
    """A lease keeps the suite's jobs queued."""
    suite = {"job": quick_job(tags=["nightly"]), "sweep": {"seed": list(range(options.jobs))}}
    with Daemon(binary=options.daemon, opencl=False) as daemon:
        daemon.run(quick_job())
        daemon.post("/v1/leases", {"owner": "load", "ttl_s": 600}).expect(201)
        print(f"{'ms':24}{'answer':>10}{'slowest read':>14}{'slowest write':>15}")
        slowest = max(
            time_beside(daemon, f"posting {options.jobs} jobs", "/v1/suites", suite),
            time_beside(daemon, "cancelling them", "/v1/suites/1/cancel"),
        )
        assert daemon.get("/v1/suites/1")["counts"]["cancelled"] == options.jobs
    return slowest < 50


def check_waiters(options: argparse.Namespace) -> bool:
    """A lease keeps the awaited jobs queued, while its own jobs run one after another."""
    with Daemon(binary=options.daemon, opencl=False) as daemon, ExitStack() as stack:
        lease = daemon.post("/v1/leases", {"owner": "load", "ttl_s": 600}).expect(201)["id"]
        suite = daemon.post("/v1/suites", {"job": quick_job(), "repeat": options.waiters})
        waiting = select.poll()
        ids = suite.expect(202)["job_ids"]
        for job in ids:
            request = f"GET /v1/jobs/{job}?wait=300 HTTP/1.1\r\nHost: localhost\r\n\r\n"
            waiting.register(stack.enter_context(send_raw(daemon, request.encode())), select.POLLIN)

        finished = threading.Event()

        def keep_busy() -> None:
            while not finished.wait(0.02):
                daemon.run(quick_job(lease=lease))

        busy = threading.Thread(target=keep_busy)
        busy.start()
        stack.callback(finished.set)
        connection = stack.enter_context(closing(daemon.connect()))
        times = []
        for poll in range(2000):
            times.append(timed_get(connection, f"/v1/jobs/{ids[poll % len(ids)]}")[0])
            time.sleep(0.002)
        finished.set()
        busy.join()

        assert not waiting.poll(0), "a client was answered while its job was queued"
        daemon.request("DELETE", f"/v1/leases/{lease}").expect(200, 204)
        wait_until(lambda: len(waiting.poll(0)) == len(ids))
    cuts = statistics.quantiles(times, n=100)
    print(f"{len(ids)} clients wait: a poll's median is {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms")
    return cuts[98] < 50


def mixed_job(chance: random.Random, devices: list[str]) -> Json:
    """Shapes and seeds vary, so that the workers' caches fill up and must evict."""
    shape = [1, chance.randint(3, 12), chance.randint(3, 12), 4]
    kinds: list[Json] = [
        {"op": "add", "input": shape},
        {"op": "softmax", "input": shape, "keep": True},
        {"op": "max_pool2d", "input": shape, "params": {"kernel": 2}, "dtype": "qasymm8"},
        {"op": "conv2d", "input": shape, "params": {"filters": 4, "kernel": 3}},
        {
            "op": "add",
            "input": shape,
            "tensors": {"input": {"fill": 3e38}, "input2": {"fill": 3e38}},
        },
        {"op": "add", "input": shape, "profile": True, "device": "cpu"},
        {"model": "lenet", "device": "cpu"},
    ]
    (kind,) = chance.choices(kinds, weights=[30, 20, 20, 20, 4, 5, 1])
    common = {"device": chance.choice(devices), "seed": chance.randrange(50), "tune": "plain"}
    return {**common, "measure": {"runs": 3, "warmup": 0}, **kind}


def run_batch(daemon: Daemon, jobs: list[Json]) -> Counter[str]:
    """As a suite, as single jobs, and with a cancel, a refusal, an upload and reads beside them."""
    suite = daemon.post("/v1/suites", {"jobs": jobs[10:]}).expect(202)
    singles = [daemon.submit(job) for job in jobs[:10]]
    daemon.post(f"/v1/jobs/{singles[-1]['id']}/cancel")
    daemon.refused({"op": "no such operator"})
    daemon.upload("labels.txt", str(suite["id"]).encode())
    states = Counter(daemon.wait(job)["state"] for job in singles)
    states.update(daemon.get(f"/v1/suites/{suite['id']}", wait=300)["counts"])
    for path in (
        "/metrics",
        "/v1/devices",
        "/v1/jobs?format=csv&limit=100",
        f"/v1/history?job={suite['id']}",
    ):
        daemon.request("GET", path)
    return states


def usage(pid: int) -> tuple[float, int]:
    """Megabytes of the process's own memory, and its descriptors."""
    return int(process_status(pid)["RssAnon"].split()[0]) / 1000, len(os.listdir(f"/proc/{pid}/fd"))


def check_soak(options: argparse.Namespace) -> bool:
    chance, batches = random.Random(1), max(options.jobs // 100, 10)
    states: Counter[str] = Counter()
    with Daemon(binary=options.daemon) as daemon:
        listed = [device["id"] for device in daemon.get("/v1/devices")["devices"]]
        devices = sorted({listed[0], "cpu"})
        pids = {"supervisor": daemon.pid, **{name: worker_pid(daemon, name) for name in devices}}
        print(f"{'jobs':>7}" + "".join(f"{name + ' MB':>15}{'files':>6}" for name in pids))
        rows = []
        for batch in range(1, batches + 1):
            states += run_batch(daemon, [mixed_job(chance, devices) for _ in range(100)])
            if batch % (batches // 10) == 0:
                time.sleep(1)  # connections close, and freed memory is given back
                rows.append([usage(pid) for pid in pids.values()])
                cells = "".join(f"{megabytes:15.1f}{files:6}" for megabytes, files in rows[-1])
                print(f"{100 * batch:7}{cells}", flush=True)
    print(dict(states))
    # A worker's memory moves with the plans that it has cached, so the halves' peaks are compared.
    for samples in zip(*rows, strict=True):
        megabytes, files = zip(*samples, strict=True)
        if max(megabytes[5:]) > 1.05 * max(megabytes[:5]) + 1 or max(files[5:]) > max(files[:5]):
            return False
    return True


CHECKS = {"pages": check_pages, "suite": check_suite, "waiters": check_waiters, "soak": check_soak}


def main() -> int:
    options = parse_arguments()
    met = True
    for name in options.checks.replace("rows", ",".join(ROWS)).split(","):
        passed = check_row(name, options.daemon) if name in ROWS else CHECKS[name](options)
        print(f"{name}: {'met' if passed else 'MISSED'}; load average {os.getloadavg()[0]:.1f}\n")
        met &= passed
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
