#!/usr/bin/env python3
"""Fills a hub with the results of simulated boards, and times the fleet view.

Every board runs every workload once, so the summary has as many cells as there are results, which
is its worst case. One board gives a wrong checksum for one workload, and one is slow; the view must
mark exactly those. The results are a real job's, without its layers and its sensors' readings.
"""

import argparse
import json
import os
import random
import statistics
import sys
import time
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon
from support.fleet import QUANTIZED_JOB, digest, marks_by_board, simulated_job

GPUS = ["Mali-G31", "Mali-G52", "Mali-G57", "Mali-G610", "Mali-T860"]
WRONG_BOARD, SLOW_BOARD = 17, 23
BATCH = 1000
LIMIT_S = 1
QUERIES = [
    "",
    "?board=board0500",
    "?board_offset=950&workload_offset=950",
    "?boards=1000&workloads=10",
]


def board_name(board: int) -> str:
    return f"board{board:04}"


def fill(hub: Daemon, binary: str, boards: int, workloads: int) -> None:
    with Daemon(binary=binary, opencl=False) as real:
        template = real.run(QUANTIZED_JOB)
    del template["result"]["layers"], template["result"]["conditions"]
    # Each workload is written out once, or this script would be slower than the hub.
    texts = [
        json.dumps(simulated_job(template, "BOARD", workload, ms=100, gpu="GPU", uuid="UUID"))
        for workload in range(workloads)
    ]
    chance = random.Random(1)
    for board in range(boards):
        jobs = []
        for workload, text in enumerate(texts):
            ms = (
                chance.gauss(10, 0.15)
                * (1 + board % len(GPUS))
                * (1.5 if board == SLOW_BOARD else 1)
            )
            changes = {
                '"BOARD"': f'"{board_name(board)}"',
                '"GPU"': f'"{GPUS[board % len(GPUS)]}"',
                '"UUID"': f'"{uuid.uuid4()}"',
                '"median": 100,': f'"median": {ms:.6f},',
                "[99.0, 101.0]": f"[{ms * 0.99:.6f}, {ms * 1.01:.6f}]",
            }
            if (board, workload) == (WRONG_BOARD, 0):
                changes[digest((0, "right"))] = digest("wrong")
            job = text
            for old, new in changes.items():
                job = job.replace(old, new)
            jobs.append(job)
        for first in range(0, workloads, BATCH):
            batch = jobs[first : first + BATCH]
            body = f'{{"jobs":[{",".join(batch)}]}}'.encode()
            assert hub.post("/v1/hub/results", body).expect(200)["added"] == len(batch)
        if (board + 1) % 100 == 0:
            print(f"{board + 1} boards", file=sys.stderr, flush=True)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def time_request(hub: Daemon, path: str) -> float:
    started = time.monotonic()
    assert hub.request("GET", path).status == 200
    return time.monotonic() - started


def time_page(hub: Daemon) -> float:
    """From a new browser's first request until the table is there."""
    from support.browser import chromium

    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{hub.url}/healthz")
        page.goto(f"{hub.url}/#/fleet")
        shown = (
            "document.querySelector('.fleet td') && document.body.offsetHeight && performance.now()"
        )
        return float(page.wait_for_function(f"() => {shown}").json_value()) / 1000


def report(label: str, times: list[float]) -> float:
    median = statistics.median(times)
    print(f"{label:54} first {times[0]:.3f} s, median {median:.3f} s, most {max(times):.3f} s")
    return median


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", default="build/nnbenchd")
    parser.add_argument("--boards", type=int, default=1000)
    parser.add_argument("--workloads", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="keeps the hub here, and fills it only once")
    parser.add_argument("--browser", action="store_true", help="times the page in Chromium too")
    options = parser.parse_args()

    with Daemon(options.folder, binary=options.daemon, config={"hub": True}) as hub:
        if not hub.get("/v1/daemon")["seq"]:
            started = time.monotonic()
            fill(hub, options.daemon, options.boards, options.workloads)
            taken_s = time.monotonic() - started
            print(f"intake: {taken_s:.0f} s, and {cpu_seconds(hub.pid):.0f} s of the hub's CPU")
            hub.restart()
        size = (hub.state_dir / "nnbenchd.db").stat().st_size
        print(f"{hub.get('/v1/daemon')['seq']} results in {size / 1e9:.2f} GB")
        paths = [f"/v1/hub/fleet{query}" for query in QUERIES]
        medians = [report(path, [time_request(hub, path) for _ in range(9)]) for path in paths]
        if options.browser:
            medians.append(report("the page", [time_page(hub) for _ in range(5)]))
        marks = marks_by_board(hub.get("/v1/hub/fleet"))
        print(f"marked: {marks}\nload average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    expected = {board_name(WRONG_BOARD): ["checksum_differs"], board_name(SLOW_BOARD): ["slower"]}
    return 0 if marks == expected and max(medians) < LIMIT_S else 1


if __name__ == "__main__":
    sys.exit(main())
