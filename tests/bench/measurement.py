#!/usr/bin/env python3
"""Checks the measurements themselves: verdicts on repeats, polling's effect, and profiles' sums."""

import argparse
import json
import math
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from statistics import median, stdev

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon, Json

LONGER = 1.10
SLIGHTLY_LONGER = 1.03
REPEATS = 5
CLIENTS = 20
POLL_INTERVAL_S = 1.0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--device", default="cl0")
    parser.add_argument("--checks", default="verdicts,polling,profile", help="or suites")
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--max-seconds", type=float, default=0.15, help="of each compared job")
    parser.add_argument("--depth", type=int, default=2048, help="k of the compared gemm")
    parser.add_argument("--rounds", type=int, default=6, help="of polling and of quiet")
    parser.add_argument("--suite-depth", type=int, default=4096, help="k of the suites' gemm")
    parser.add_argument("--suite-seconds", type=float, default=0.05, help="of each job of a suite")
    parser.add_argument("--time-limit", type=float, default=math.inf, help="of the suites check")
    parser.add_argument("--medians", type=Path, help="a JSON file for the suites' medians")
    return parser.parse_args()


def wall_ms(job: Json) -> float:
    return float(job["result"]["timing"]["wall_ms"]["median"])


def gemm(arguments: argparse.Namespace, depth: int) -> Json:
    """A job whose time follows `depth` smoothly, and whose output is quick to check."""
    return {
        "op": "gemm",
        "input": [32, depth],
        "params": {"n": 32},
        "tune": "plain",
        "device": arguments.device,
        "measure": {"max_seconds": arguments.max_seconds},
    }


def network(arguments: argparse.Namespace, **fields: Json) -> Json:
    return {"model": "mobilenet", "tune": "off", "device": arguments.device, **fields}


def find_longer_depth(daemon: Daemon, arguments: argparse.Namespace) -> int:
    """Part of a run's time is fixed, so a tenth more time takes over a tenth more depth."""
    extra = arguments.depth // 8
    for _ in range(5):
        depth = arguments.depth + extra
        request = {**gemm(arguments, arguments.depth), "versus": {"input": [32, depth]}}
        ratio = daemon.run(request)["result"]["versus"]["ratio"]
        if abs(ratio - LONGER) < 0.004:
            break
        growth = min((LONGER - 1) / max(ratio - 1, 0.01), 3)
        extra = max(4, round(extra * growth / 4) * 4)
    return int(arguments.depth + extra)


def check_verdicts(daemon: Daemon, arguments: argparse.Namespace) -> bool:
    """Each comparison is made at once, with only the history that there is by then."""
    on_gpu = daemon.device(arguments.device)["type"] == "gpu"
    request = gemm(arguments, arguments.depth)
    longer_request = gemm(arguments, find_longer_depth(daemon, arguments)) if on_gpu else None
    repeats, longer = [daemon.run(request)], []
    on_repeats: Counter[str] = Counter()
    on_longer: Counter[str] = Counter()

    def verdict(a: Json, b: Json) -> str:
        return str(daemon.get("/v1/compare", a=a["id"], b=b["id"])["verdict"])

    for _ in range(arguments.comparisons):
        repeats.append(daemon.run(request))
        on_repeats[verdict(repeats[-2], repeats[-1])] += 1
        if longer_request:
            longer.append(daemon.run(longer_request))
            on_longer[verdict(repeats[-1], longer[-1])] += 1

    times = [wall_ms(job) for job in repeats]
    print(
        f"repeats: {dict(on_repeats)}; median {median(times):.4f} ms, from {min(times):.4f} to "
        f"{max(times):.4f}, standard deviation {stdev(times) / median(times):.1%}"
    )
    passed = on_repeats["faster"] + on_repeats["slower"] <= 0.02 * arguments.comparisons
    if not longer:
        return bool(passed)
    print(f"a job {median(map(wall_ms, longer)) / median(times) - 1:.1%} longer: {dict(on_longer)}")
    return bool(passed and on_longer["slower"] >= 0.95 * arguments.comparisons)


def brief_gemm(arguments: argparse.Namespace, depth: int) -> Json:
    measure = {"max_seconds": arguments.suite_seconds, "warmup": 5}
    return {**gemm(arguments, depth), "measure": measure}


def find_slightly_longer_depth(daemon: Daemon, arguments: argparse.Namespace) -> int:
    """By jobs of their own, as in the suites, which take turns so that drift hits both alike."""
    depth = arguments.suite_depth
    extra = max(4, round(depth * (SLIGHTLY_LONGER - 1) / 4) * 4)
    misses: dict[int, float] = {}
    while extra not in misses and len(misses) < 5:
        requests = [brief_gemm(arguments, depth), brief_gemm(arguments, depth + extra)]
        times = [[wall_ms(daemon.run(request)) for request in requests] for _ in range(3)]
        ratio = median(longer / usual for usual, longer in times)
        misses[extra] = abs(ratio - SLIGHTLY_LONGER)
        if misses[extra] < 0.001:
            break
        growth = min((SLIGHTLY_LONGER - 1) / max(ratio - 1, 0.001), 2)
        extra = max(4, round(extra * growth / 4) * 4)
    return int(depth + min(misses, key=misses.__getitem__))


def check_suites(daemon: Daemon, arguments: argparse.Namespace) -> bool:
    """Suites run as usual, usual, longer, usual, usual, longer and so on. Each usual one is
    compared with the usual one before, and each longer one with the usual ones on either side."""
    deadline = time.monotonic() + arguments.time_limit
    depths = {
        "usual": arguments.suite_depth,
        "longer": find_slightly_longer_depth(daemon, arguments),
    }
    suites: list[Json] = []
    on_repeats: list[Json] = []
    on_longer: list[Json] = []

    def run(kind: str) -> Json:
        suite = daemon.run_suite({"job": brief_gemm(arguments, depths[kind]), "repeat": REPEATS})
        assert suite["state"] == "done", suite
        jobs = daemon.get("/v1/jobs", suite=suite["id"])["jobs"]
        suites.append({"id": suite["id"], "kind": kind, "ms": [wall_ms(job) for job in jobs[::-1]]})
        return suite["id"]

    def compare(a: int, b: int) -> Json:
        (group,) = daemon.get("/v1/compare", kind="suite", a=a, b=b)["groups"]
        return {"a": a, "b": b, **{key: group[key] for key in ("ratio", "ci95", "verdict")}}

    before = run("usual")
    while len(on_repeats) < arguments.comparisons and time.monotonic() < deadline:
        longer = run("longer") if len(on_repeats) % 2 == 0 else None
        after = run("usual")
        on_repeats.append(compare(before, after))
        if longer:
            on_longer += [compare(before, longer), compare(after, longer)]
        before = after
        if arguments.medians:
            record = {"depths": depths, "suites": suites, "repeats": on_repeats}
            arguments.medians.write_text(json.dumps({**record, "longer": on_longer}))
    if not on_repeats:
        print("the time ran out before the first comparison")
        return False

    usual_ms, longer_ms = (
        [ms for suite in suites if suite["kind"] == kind for ms in suite["ms"]] for kind in depths
    )
    repeats = Counter(comparison["verdict"] for comparison in on_repeats)
    slowed = Counter(comparison["verdict"] for comparison in on_longer)
    print(
        f"{len(on_repeats)} comparisons of like suites: {dict(repeats)}; median "
        f"{median(usual_ms):.4f} ms, standard deviation {stdev(usual_ms) / median(usual_ms):.2%}\n"
        f"{len(on_longer)} with a true slowdown of {median(longer_ms) / median(usual_ms) - 1:.2%} "
        f"(depths {depths}): {dict(slowed)}"
    )
    return (
        len(on_repeats) == arguments.comparisons
        and repeats["faster"] + repeats["slower"] <= 0.01 * len(on_repeats)
        and slowed["slower"] >= 0.95 * len(on_longer)
    )


def poll(daemon: Daemon, offset_s: float, stop: threading.Event, answers: list[int]) -> None:
    """Asks for the job list without an ETag, which is the most that a dashboard costs."""
    due = time.monotonic() + offset_s
    while not stop.wait(max(due - time.monotonic(), 0)):
        answers.append(daemon.request("GET", "/v1/jobs").status)
        due += POLL_INTERVAL_S


def run_polled(daemon: Daemon, request: Json, answers: list[int]) -> Json:
    stop = threading.Event()
    clients = [
        threading.Thread(target=poll, args=(daemon, n * POLL_INTERVAL_S / CLIENTS, stop, answers))
        for n in range(CLIENTS)
    ]
    for client in clients:
        client.start()
    try:
        return daemon.run(request)
    finally:
        stop.set()
        for client in clients:
            client.join()


def check_polling(daemon: Daemon, arguments: argparse.Namespace) -> bool:
    request = network(arguments, measure={"duration_s": POLL_INTERVAL_S}, verify=False)
    daemon.run(request)
    quiet, polled = [], []
    answers: list[int] = []
    for _ in range(arguments.rounds):
        quiet.append(wall_ms(daemon.run(request)))
        polled.append(wall_ms(run_polled(daemon, request, answers)))
    change = median(polled) / median(quiet) - 1
    print(
        f"polling: {median(quiet):.4f} ms quiet, {median(polled):.4f} ms under {len(answers)} "
        f"polls from {CLIENTS} clients ({change:+.2%})"
    )
    return abs(change) < 0.02 and set(answers) == {200}


def check_profile(daemon: Daemon, arguments: argparse.Namespace) -> bool:
    result = daemon.run(network(arguments, profile=True, verify=False))["result"]
    layers_ms = sum(layer["device_ms"] for layer in result["layers"])
    gaps_ms = sum(layer.get("gap_ms", 0) for layer in result["layers"])
    device_ms = result["profile"]["device_ms"]
    print(
        f"profile: layers {layers_ms:.4f} ms + gaps {gaps_ms:.4f} ms of {device_ms:.4f} ms; "
        f"unprofiled {result['timing']['device_ms']['median']:.4f} ms; {result['roofline']}"
    )
    return bool(abs((layers_ms + gaps_ms) / device_ms - 1) < 0.1)


CHECKS = {
    "verdicts": check_verdicts,
    "suites": check_suites,
    "polling": check_polling,
    "profile": check_profile,
}


def main() -> int:
    arguments = parse_arguments()
    failures = 0
    with Daemon(binary=arguments.daemon) as daemon:
        print(daemon.device(arguments.device)["name"])
        for name in arguments.checks.split(","):
            started = time.monotonic()
            passed = CHECKS[name](daemon, arguments)
            seconds = time.monotonic() - started
            failures += not passed
            print(
                f"{name}: {'passed' if passed else 'FAILED'} in {seconds:.0f} s, "
                f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
            )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
