"""A stand-in for llama.cpp's llama-bench, which prints what build 9222 does and computes nothing.

It runs as a script, so it imports nothing of `support`.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

COUNTS = ("n-prompt", "n-gen", "n-depth", "repetitions", "threads")
USUAL = {"prefill_ms": 2, "decode_ms": 50, "fault": "", "build": 9222, "pause_s": 0}

# Enough for the device `llama`, which leaves the rest of the file to the program.
MODEL = b"GGUF" + bytes(20)


class StandIn:
    """Writes the program into `folder`. Its runs take 1.000, 1.001, ... times the usual time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = folder / "llama bench; $HOME"
        self.program.write_text(f"#!{sys.executable} -IS\n{Path(__file__).read_text()}")
        self.program.chmod(0o755)
        self.set()

    def set(self, **order: object) -> None:
        """Says how it behaves from now on; the times are for one token."""
        (self.folder / "order.json").write_text(json.dumps(USUAL | order))
        (self.folder / "calls").write_text("")

    @property
    def calls(self) -> list[Any]:
        """The options and the process id of each test since `set`."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


def main() -> None:
    folder = Path(__file__).parent
    order = json.loads((folder / "order.json").read_text())
    parser = argparse.ArgumentParser()
    parser.add_argument("-o", choices=["json"], required=True)
    for name in ("model", "device", "flash-attn"):
        parser.add_argument(f"--{name}")
    for name in COUNTS:
        parser.add_argument(f"--{name}", type=int, required=True)
    for name in ("progress", "no-warmup"):
        parser.add_argument(f"--{name}", action="store_true")
    if order["fault"] == "hang at once":
        signal.pause()
    options = parser.parse_args()
    with (folder / "calls").open("a") as calls:
        print(json.dumps(vars(options) | {"pid": os.getpid()}), file=calls)

    kind = "prompt" if options.n_prompt else "generation"
    print(f"llama-bench: benchmark 1/1: {kind} run 1/{options.repetitions}", file=sys.stderr)
    time.sleep(order["pause_s"])
    ms = options.n_prompt * order["prefill_ms"] + options.n_gen * order["decode_ms"]
    entry = {
        "build_commit": "3c585b3",
        "build_number": order["build"],
        "gpu_info": "Stand-in GPU",
        "backends": "Vulkan",
        "model_size": 1000,
        "model_n_params": 2000,
        "n_gpu_layers": 99,
        "n_prompt": options.n_prompt,
        "n_gen": options.n_gen,
        "n_depth": options.n_depth,
        "samples_ns": [round(ms * 1e3 * (1000 + run)) for run in range(options.repetitions)],
    }
    match order["fault"]:
        case "hang":
            signal.pause()
        case "crash":
            signal.raise_signal(signal.SIGKILL)
        case "fail":
            sys.exit("main: error: failed to load model")
        case "prose":
            print("| model | t/s |")
        case "no times":
            print(json.dumps([entry | {"samples_ns": [0] * options.repetitions}]))
        case "two tests":
            print(json.dumps([entry, entry]))
        case _:
            print(json.dumps([entry]))


if __name__ == "__main__":
    main()
