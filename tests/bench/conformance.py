#!/usr/bin/env python3
"""Runs Schemathesis against /openapi.json: no request may get a 5xx or an undocumented answer."""

import argparse
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import Daemon
from support.service import quick_job

# Two checks are left out. The daemon takes more than its schemas show, such as "3" for 3, and it
# refuses some of what they allow, such as a kernel larger than its input.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]

# The event stream never ends, so it is read up to its first event, or for half a second.
SETTINGS = """
[parameters]
"query.wait" = 0

[[operations]]
include-operation-id = "streamEvents"
max-stream-events = 1
request-timeout = 0.5
"""

# The queue stays drained so that no random job runs. What would resume it gets a daemon of its own.
RESUMING = "^resume"


def conforms(binary: Path | None, command: list[str]) -> bool:
    with Daemon(binary=binary, opencl=False) as daemon:
        daemon.run_suite({"job": quick_job(keep=True, profile=True), "repeat": 2})
        daemon.post("/v1/drain").expect(200)
        (daemon.folder / "schemathesis.toml").write_text(SETTINGS)
        done = subprocess.run([*command, f"{daemon.url}/openapi.json"], cwd=daemon.folder)
        return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--program", default=Path(sys.executable).with_name("schemathesis"))
    parser.add_argument("--examples", default="50", help="for each operation")
    arguments, others = parser.parse_known_args()

    command = [str(arguments.program), "run", "--seed", "1", "--checks", ",".join(CHECKS)]
    command += ["--max-examples", arguments.examples, "--phases", "examples,coverage,fuzzing"]
    command += ["--suppress-health-check", "all", *others]
    results = [
        conforms(arguments.daemon, [*command, f"--{choice}-operation-id-regex", RESUMING])
        for choice in ("exclude", "include")
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
