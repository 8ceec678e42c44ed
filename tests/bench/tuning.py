#!/usr/bin/env python3
"""Runs one network under each `tune` mode on an empty state folder: what tuning costs and gains."""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon, Json


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--device", default="cl0")
    parser.add_argument("--modes", nargs="+", default=["quick", "plain", "off", "full"])
    parser.add_argument("jobs", nargs="*", type=json.loads, default=[{"model": "mobilenet"}])
    return parser.parse_args()


def setup_seconds(result: Json) -> str:
    return ", ".join(
        f"{part} {result['setup_ms'][part] / 1e3:.1f} s" for part in ("total", "compile", "tune")
    )


def main() -> None:
    arguments = parse_arguments()
    for job in arguments.jobs:
        print(json.dumps(job))
        with Daemon(binary=arguments.daemon) as daemon:
            for mode in arguments.modes:
                request = {**job, "device": arguments.device, "tune": mode}
                result = daemon.run(request, timeout_s=3600)["result"]
                wall_ms = result["timing"]["wall_ms"]["median"]
                print(f"  {mode:6}{wall_ms:9.3f} ms; {setup_seconds(result)}", flush=True)


if __name__ == "__main__":
    main()
