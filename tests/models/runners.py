"""Two ways to run a model: on a daemon's device, or much faster without a daemon."""

import json
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from support import Client, Daemon, Json, build_dir

from .case import Array, Case, operators_of, outputs_of

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "qasymm8": np.uint8,
    "qasymm8_signed": np.int8,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.bool_,
}


@dataclass
class Outcome:
    refusal: str = ""
    outputs: dict[str, Array] = field(default_factory=dict)
    operators: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


# Takes a case, and further fields of its job as keywords.
Runner = Callable[..., Outcome]


def request_and_files(case: Case, fields: Json) -> tuple[Json, dict[str, bytes]]:
    given = {name: values for name, values in case.inputs.items() if values.size}
    tensors = {name: {"file": f"case-{index}.bin"} for index, name in enumerate(given)}
    files = {tensors[name]["file"]: values.tobytes() for name, values in given.items()}
    return {"model": "case.model", "tensors": tensors, **fields}, {
        "case.model": case.model,
        **files,
    }


def on_device(client: Client, device: str) -> Runner:
    once = {"device": device, "tune": "off", "keep": True, "measure": {"runs": 1, "warmup": 0}}

    def run(case: Case, **fields: Any) -> Outcome:
        request, files = request_and_files(case, {**once, **fields})
        for name, content in files.items():
            client.upload(name, content)
        response = client.post("/v1/jobs", request)
        if response.status == 422:
            return Outcome(response.json["detail"])
        job = client.wait(response.expect(202))
        assert job["state"] == "done", job["error"]
        warnings = [warning["code"] for warning in job["result"]["warnings"]]
        return Outcome("", outputs_of(client, job), operators_of(job), warnings)

    return run


class InProcess:
    """Speaks to run_jobs.c. A crash fails one case, and the next starts the program again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process: subprocess.Popen[bytes] | None = None

    def __call__(self, case: Case, **fields: Any) -> Outcome:
        request, files = request_and_files(case, fields)
        for name, content in files.items():
            (self.folder / name).unlink(missing_ok=True)
            (self.folder / name).write_bytes(content)
        paths = {name: {"path": str(self.folder / name)} for name in files}
        self.process = self.process or subprocess.Popen(
            build_dir() / "tests/models/run_jobs", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"request": request, "files": paths}).encode() + b"\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line:
            self.close()
        answer = json.loads(line)
        if "refusal" in answer:
            return Outcome(answer["refusal"])
        outputs: dict[str, Array] = {}
        for name, dtype, shape in answer["outputs"]:
            content = self.process.stdout.read(math.prod(shape) * np.dtype(DTYPES[dtype]).itemsize)
            outputs[name] = np.frombuffer(content, DTYPES[dtype]).reshape(shape)
        return Outcome("", outputs, answer["operators"], [w["code"] for w in answer["warnings"]])

    def close(self) -> None:
        process, self.process = self.process, None
        if process:
            process.communicate()
            assert process.returncode == 0, f"run_jobs ended with status {process.returncode}"


@contextmanager
def open_runner(device: str | None = None) -> Iterator[Runner]:
    """With a device, it starts a daemon."""
    if device:
        with Daemon() as daemon:
            yield on_device(daemon, device)
        return
    with tempfile.TemporaryDirectory() as folder:
        runner = InProcess(Path(folder))
        yield runner
        runner.close()
