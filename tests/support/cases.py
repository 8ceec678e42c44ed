"""Runs a recorded case: a folder with a model, its inputs, and another runtime's outputs."""

import json
from pathlib import Path

import numpy as np

from .client import Client, Json


def read_case(folder: Path) -> Json:
    return json.loads((folder / "case.json").read_text())


def case_request(client: Client, folder: Path) -> Json:
    """Uploads the case's files, and gives its job. A large model lies beside the folder."""
    case = read_case(folder)
    model = folder / case["model"]
    model = model if model.exists() else folder.parent / case["model"]
    for path in model.parent.glob(f"{model.name}.data"):
        client.upload(path.name, path)
    client.upload(model.name, model)
    for file in case["inputs"].values():
        client.upload(file, folder / file)
    tensors = {name: {"file": file} for name, file in case["inputs"].items()}
    return {"model": model.name, "tensors": tensors or None, "keep": True, **case.get("job", {})}


def generation_error(client: Client, folder: Path, job: Json) -> float:
    """Logits are compared as far as the first token that differs, after which the two texts part.
    If that token's logits agree too, it was a near tie."""
    case = read_case(folder)
    tokens, expected = (np.load(folder / case["outputs"][name]) for name in ("tokens", "logits"))
    actual = client.tensor(job, "logits")
    if job["result"]["llm"]["tokens"] != actual.argmax(axis=1).tolist():
        return float("inf")
    shared = 1 + min(np.flatnonzero(actual.argmax(axis=1) != tokens), default=len(tokens))
    error = np.abs(actual - expected)[:shared].max()
    return float(error / (case["tolerance"] * np.abs(expected).max()))


def case_error(client: Client, folder: Path, job: Json) -> float:
    """The largest error of the job's outputs, as a share of what the case allows."""
    if "llm" in job["result"]:
        return generation_error(client, folder, job)
    case = read_case(folder)
    outputs = {output["name"]: output for output in job["result"]["outputs"]}
    worst = 0.0
    for name, file in case["outputs"].items():
        expected = np.load(folder / file)
        actual = client.tensor(job, name).reshape(expected.shape).astype(np.float64)
        finite = np.isfinite(expected)
        floats = np.issubdtype(expected.dtype, np.floating)
        if floats and outputs[name]["dtype"].startswith("qasymm8"):
            actual = (actual - outputs[name]["zero_point"]) * outputs[name]["scale"]
        allowed = case["tolerance"] * np.abs(expected[finite]).max(initial=0) if floats else 0
        error = np.abs(actual[finite] - expected[finite]).max(initial=0)
        same_rest = np.array_equal(actual[~finite], expected[~finite], equal_nan=True)
        if not same_rest or not np.isfinite(error):
            return float("inf")
        worst = max(worst, error / allowed if allowed else float("inf") if error else 0.0)
    return worst
