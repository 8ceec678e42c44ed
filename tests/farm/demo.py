"""make farm-demo: runs a suite across three Slurm nodes, and prints the fleet table."""

import shlex
import subprocess
import sys

from support.lab import Lab

LAYERS = "mobilenet --op depthwise_conv2d --dtype qasymm8 --multiplier 0.25 --max-seconds 0.3"


def show(lab: Lab, line: str) -> int:
    print(f"\n$ {line}", flush=True)
    program, *arguments = shlex.split(line)
    command = lab.cli.command(*arguments) if program == "nnbench" else [program, *arguments]
    return subprocess.run(command, env=lab.cli.env, cwd=lab.folder, check=False).returncode


def main() -> int:
    print(
        "Starting slurmctld, three nodes and a hub. The nodes share this machine's CPU.", flush=True
    )
    with Lab(dict.fromkeys(["board1", "board2", "board3"], "demo")) as lab:
        return (
            show(lab, "sinfo --Node --format '%N %T %f'")
            or show(lab, f"nnbench farm run {LAYERS}")
            or show(lab, f"nnbench farm run {LAYERS} --to all")
        )


if __name__ == "__main__":
    sys.exit(main())
