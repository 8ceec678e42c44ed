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

# The event stream never ends, and the queue stays drained so that no random job runs.
SETTINGS = """
[parameters]
"query.wait" = 0

[[operations]]
include-operation-id = ["streamEvents", "resumeAll", "resumeDevice"]
enabled = false
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the nnbenchd binary")
    parser.add_argument("--program", default=Path(sys.executable).with_name("schemathesis"))
    parser.add_argument("--examples", default="50", help="for each operation")
    arguments, others = parser.parse_known_args()

    with Daemon(binary=arguments.daemon, opencl=False) as daemon:
        daemon.run_suite({"job": quick_job(keep=True, profile=True), "repeat": 2})
        daemon.post("/v1/drain").expect(200)
        (daemon.folder / "schemathesis.toml").write_text(SETTINGS)
        command = [arguments.program, "run", f"{daemon.url}/openapi.json", "--seed", "1"]
        command += ["--checks", ",".join(CHECKS), "--max-examples", arguments.examples]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        command += others
        return subprocess.run(command, cwd=daemon.folder).returncode


if __name__ == "__main__":
    sys.exit(main())
