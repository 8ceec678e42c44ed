#!/usr/bin/env python3
"""Compares the median of device onnxruntime with that of ONNX Runtime's own Python API.

The two take turns in short rounds, on the same library, model, inputs, threads and cores, so that
whatever else the machine does falls on both. It fails if they are more than 5% apart.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from support import Daemon
from support.runtimes import onnxruntime_library

LARGEST_DIFFERENCE = 0.05
WARMUP_RUNS = 2
# After a run, ONNX Runtime's threads spin for a while, which would slow the other side.
REST_S = 0.1


def compare(daemon: Daemon, model: Path, threads: int, rounds: int, runs: int) -> bool:
    request = {
        "model": model.name,
        "device": "onnxruntime",
        "runtime": {"threads": threads},
        "measure": {"runs": runs, "warmup": WARMUP_RUNS - 1},
        "verify": False,
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    first = daemon.run({**request, "keep": True})
    inputs = {each.name: daemon.tensor(first, each.name) for each in session.get_inputs()}

    def python_ms() -> float:
        started = time.perf_counter()
        session.run(None, inputs)
        return (time.perf_counter() - started) * 1e3

    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(rounds):
        time.sleep(REST_S)
        theirs += [python_ms() for _ in range(WARMUP_RUNS + runs)][WARMUP_RUNS:]
        time.sleep(REST_S)
        ours += daemon.get(f"/v1/jobs/{daemon.run(request)['id']}/samples")["wall_ms"]
    our_ms, their_ms = statistics.median(ours), statistics.median(theirs)
    print(
        f"{model.name}, {threads} threads, {len(ours)} runs each: nnbenchd {our_ms:.3f} ms, "
        f"Python {their_ms:.3f} ms, ratio {our_ms / their_ms:.3f}"
    )
    return abs(our_ms / their_ms - 1) <= LARGEST_DIFFERENCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file that holds its own weights")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--runs", type=int, default=10, help="of each side in a round")
    arguments = parser.parse_args()
    config = {"onnxruntime_library": onnxruntime_library(), "worker_cpus": "all"}
    with Daemon(config=config, opencl=False) as daemon:
        daemon.upload(arguments.model.name, arguments.model)
        close = [
            compare(daemon, arguments.model, threads, arguments.rounds, arguments.runs)
            for threads in arguments.threads
        ]
    return 0 if all(close) else 1


if __name__ == "__main__":
    sys.exit(main())
