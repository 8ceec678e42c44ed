"""Results of boards that do not exist, made from a real one."""

import hashlib
import uuid

from .client import Json

QUANTIZED_JOB = {
    "op": "depthwise_conv2d",
    "dtype": "qasymm8",
    "input": [1, 8, 8, 4],
    "params": {"kernel": 3},
    "device": "cpu",
    "measure": {"runs": 6, "warmup": 0},
}


def digest(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()


def simulated_job(
    template: Json,
    board: str,
    workload: int = 0,
    *,
    ms: float = 10,
    gpu: str = "Mali-G52",
    checksum: str = "right",
    verify: str = "passed",
    **members: Json,
) -> Json:
    """`template` is a job that is done. It is not changed, but the answer shares parts with it."""
    result = template["result"]
    wall = result["timing"]["wall_ms"] | {"median": ms, "ci95": [ms * 0.99, ms * 1.01]}
    is_wrong = verify == "failed"
    return template | {
        "uuid": str(uuid.uuid4()),
        "state": "failed" if is_wrong else "done",
        "error": {"title": "Wrong output", "detail": "simulated"} if is_wrong else None,
        "board": board,
        "device": "cl0",
        "workload": digest(workload),
        "request": template["request"] | {"input": [1, 8, 8, 4 + workload]},
        "result": result
        | {
            "workload": digest(workload),
            "timing": result["timing"] | {"wall_ms": wall},
            "verify": result["verify"] | {"status": verify},
            "outputs": [result["outputs"][0] | {"canonical_sha256": digest((workload, checksum))}],
            "environment": result["environment"]
            | {"device": gpu, "device_type": "gpu", "board": "Test Board"},
        },
        **members,
    }


def marks_by_board(fleet: Json) -> dict[str, list[str]]:
    """Of the marked boards of an answer of /v1/hub/fleet."""
    return {board["board"]: board["marks"] for board in fleet["boards"] if board["marks"]}
