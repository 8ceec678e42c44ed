#!/usr/bin/env python3
"""Runs ck-nntest's shapes as `ck` jobs, and checks that each passes verification.

The times are not reported, so several daemons may share the device.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon, Json
from support.ck import shape_jobs


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--device", help="a device's id")
    parser.add_argument("--tune", default="off", choices=["off", "plain", "quick", "full"])
    parser.add_argument("--layout", choices=["nchw", "nhwc"], default="nchw")
    parser.add_argument(
        "--shapes",
        type=Path,
        default=Path(os.environ.get("NNBENCH_TESTDATA", ".")) / "data/nntest-shapes.json",
    )
    parser.add_argument("--only", default="", help="programs whose name holds this text")
    parser.add_argument("--every-method", action="store_true", help="add direct and Winograd")
    parser.add_argument("--every", type=int, default=1, help="run only every Nth job")
    parser.add_argument("--daemons", type=int, default=1, help="how many to run side by side")
    return parser.parse_args()


def problem_of(daemon: Daemon, request: Json) -> str | None:
    response = daemon.post("/v1/jobs", request)
    if response.status != 202:
        return f"refused: {response.json['detail']}"
    job = daemon.wait(response.json)
    if job["state"] != "done":
        return f"{job['state']}: {job['error']['detail']}"
    status = job["result"]["verify"]["status"]
    return None if status == "passed" else f"verification {status}"


def run_share(arguments: argparse.Namespace, jobs: list[Json]) -> list[tuple[str, bool]]:
    options = {
        "device": arguments.device,
        "tune": arguments.tune,
        "layout": arguments.layout,
        "measure": {"runs": 1, "warmup": 0},
    }
    outcomes = []
    with Daemon(binary=arguments.daemon) as daemon:
        for job in jobs:
            program = job["ck"]["program"]
            problem = problem_of(daemon, job | options)
            if problem:
                print(f"{program} {job['tags'][0]}: {problem[:300]}", flush=True)
            outcomes.append((program, problem is None))
    return outcomes


def main() -> int:
    arguments = parse_arguments()
    jobs = shape_jobs(arguments.shapes, arguments.every_method)
    jobs = [job for job in jobs if arguments.only in job["ck"]["program"]][:: arguments.every]
    shares = [jobs[first :: arguments.daemons] for first in range(arguments.daemons)]
    started = time.monotonic()
    with ThreadPoolExecutor(arguments.daemons) as pool:
        finished = pool.map(lambda share: run_share(arguments, share), shares)
        outcomes = [outcome for share in finished for outcome in share]

    totals = Counter(program for program, _ in outcomes)
    passed = Counter(program for program, right in outcomes if right)
    for program, total in sorted(totals.items()):
        print(f"{program:36} {passed[program]:4} of {total}")
    shapes = len({job["tags"][0] for job in jobs})
    seconds = time.monotonic() - started
    print(f"{passed.total()} of {len(jobs)} jobs on {shapes} shapes passed in {seconds:.0f} s")
    return 0 if jobs and passed.total() == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
