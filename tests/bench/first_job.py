#!/usr/bin/env python3
"""Times a small job from POST to answer, cold and warm, and weighs the idle supervisor."""

import argparse
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon, Json

JOBS: list[Json] = [
    {"op": "conv2d", "input": [1, 28, 28, 32], "params": {"filters": 32, "kernel": 3, "pad": 1}},
    {
        "op": "depthwise_conv2d",
        "dtype": "qasymm8",
        "input": [1, 112, 112, 32],
        "params": {"kernel": 3},
    },
]


def answer_ms(daemon: Daemon, job: Json) -> float:
    started = time.monotonic()
    daemon.run(job)
    return (time.monotonic() - started) * 1e3


def status_number(daemon: Daemon, name: str) -> int:
    return int(re.findall(rf"\n{name}:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    binary = parser.parse_args().daemon
    for job in JOBS:
        with (
            tempfile.TemporaryDirectory() as cache,
            Daemon(binary=binary, env={"POCL_CACHE_DIR": cache}) as daemon,
        ):
            first_ms = answer_ms(daemon, job)
            warm = [answer_ms(daemon, {**job, "measure": {"runs": 1}}) for _ in range(30)]
            time.sleep(1)
            before = status_number(daemon, "voluntary_ctxt_switches")
            time.sleep(2)
            wakings = status_number(daemon, "voluntary_ctxt_switches") - before
            print(
                f"{job['op']}: first {first_ms / 1e3:.1f} s; "
                f"warm {statistics.median(warm):.1f} ms, "
                f"at worst {max(warm):.1f}; idle {status_number(daemon, 'VmRSS') / 1e3:.1f} MB, "
                f"woken {wakings} times in 2 s"
            )


if __name__ == "__main__":
    main()
