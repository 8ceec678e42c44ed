#!/usr/bin/env python3
"""Runs the built-in networks with verification, and prints their times and the worker's memory."""

import argparse
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon, Json

ROW = "{:14}{:16}{:>10}{:>11}{:>9}{:>9}{:>9}  {}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--device", help="a device's id")
    parser.add_argument("--tune", default="off", choices=["off", "plain", "quick", "full"])
    parser.add_argument("--names", help="networks, with commas between; the default is all")
    parser.add_argument("--dtypes", default="f32,f16,qasymm8")
    parser.add_argument("--layout", default="nhwc", choices=["nhwc", "nchw"])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    return parser.parse_args()


def peak_megabytes(daemon: Daemon, device: str) -> str:
    """The most resident memory that the device's worker has held."""
    try:
        status = Path(f"/proc/{daemon.device(device)['worker']['pid']}/status").read_text()
    except OSError:
        return "-"
    peak = re.search(r"VmHWM:\s*(\d+) kB", status)
    return f"{int(peak[1]) * 1024 / 1e6:.0f}" if peak else "-"


def run_network(daemon: Daemon, request: Json) -> bool:
    started = time.monotonic()
    job = daemon.finish(request, timeout_s=3600)
    seconds = f"{time.monotonic() - started:.1f}"
    result = job["result"] or {}
    passed = job["state"] == "done" and result["verify"]["status"] == "passed"
    timing = result.get("timing") or {}
    wall, device = (
        f"{timing[clock]['median']:.3f}" if timing.get(clock) else "-"
        for clock in ("wall_ms", "device_ms")
    )
    macs = f"{result['work']['macs'] / 1e9:.3f}" if result else "-"
    verdict = "passed" if passed else f"FAILED {job['error']}"[:300]
    warnings = "".join(f", {warning['code']}" for warning in result.get("warnings", []))
    peak = peak_megabytes(daemon, job["device"])
    name, dtype = request["model"], request["dtype"]
    print(
        ROW.format(name, dtype, wall, device, macs, peak, seconds, verdict + warnings), flush=True
    )
    return bool(passed)


def main() -> int:
    arguments = parse_arguments()
    options = {
        "device": arguments.device,
        "tune": arguments.tune,
        "layout": arguments.layout,
        "batch": arguments.batch,
        "measure": {"runs": arguments.runs, "warmup": 1},
    }
    outcomes = []
    with Daemon(binary=arguments.daemon) as daemon:
        built_in = [model["name"] for model in daemon.get("/v1/models")["models"]]
        print(
            ROW.format("", "", "wall ms", "device ms", "GMAC", "peak MB", "job s", "verification")
        )
        for name in arguments.names.split(",") if arguments.names else built_in:
            for dtype in arguments.dtypes.split(","):
                # A new worker, so that the peak is this job's alone.
                daemon.restart()
                outcomes.append(run_network(daemon, {"model": name, "dtype": dtype} | options))
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
