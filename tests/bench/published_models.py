#!/usr/bin/env python3
"""Runs published models on a device, and compares their outputs with the recorded ones."""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from models.published import largest_error, manifest_entries, run_published
from support import Client, Daemon, Json


def check(client: Client, folder: Path, entry: Json, **fields: object) -> bool:
    job = run_published(client, folder, entry, **fields)
    if job["state"] != "done":
        print(f"{entry['file']:42} FAILED: {job['error']['detail']}", flush=True)
        return False
    error, result = largest_error(client, job, folder, entry), job["result"]
    passed = bool(error <= entry["tolerance"])
    print(
        f"{entry['file']:42} {result['timing']['wall_ms']['median']:10.3f}"
        f" {result['setup_ms']['total'] / 1000:8.1f} {error:9.2g} {entry['tolerance']:9g}"
        f"  {'ok' if passed else 'WRONG'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the models whose name contains one of these")
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--device", default="cl0")
    parser.add_argument("--tune", default="quick", choices=["quick", "off", "full", "plain"])
    parser.add_argument("--seconds", type=float, default=0.5, help="of measuring, for each model")
    parser.add_argument("--testdata", type=Path, default=os.environ.get("NNBENCH_TESTDATA"))
    options = parser.parse_args()
    if not options.testdata:
        parser.error("give --testdata, or set NNBENCH_TESTDATA")

    folder = options.testdata / "models"
    entries = [
        entry
        for file, entry in manifest_entries(folder).items()
        if any(name in file for name in options.names or [""])
    ]
    fields = {
        "device": options.device,
        "tune": options.tune,
        "measure": {"max_seconds": options.seconds},
    }
    with Daemon(binary=options.daemon) as daemon:
        print(f"{daemon.device(options.device)['name']}, tune {options.tune}")
        print(f"{'model':42} {'wall_ms':>10} {'setup_s':>8} {'error':>9} {'allowed':>9}")
        passed = sum(check(daemon, folder, entry, **fields) for entry in entries)
    print(f"{passed} of {len(entries)} models are within their tolerance")
    return 0 if entries and passed == len(entries) else 1


if __name__ == "__main__":
    sys.exit(main())
