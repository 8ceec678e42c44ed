"""Runs the models of a manifest.json. Needs only the standard library and NumPy."""

import json
from pathlib import Path

import numpy as np
from support import Client, Json


def manifest_entries(folder: Path) -> dict[str, Json]:
    manifest = json.loads((folder / "manifest.json").read_text())
    return {entry["file"]: entry for entry in manifest["models"]}


def run_published(client: Client, folder: Path, entry: Json, **fields: object) -> Json:
    """The finished job, in whatever state, of a model on its recorded input."""
    for name in (entry["file"], entry["input"]["file"]):
        client.upload(name, folder / name)
    tensors = {"input": {"file": entry["input"]["file"]}}
    return client.finish({"model": entry["file"], "tensors": tensors, "keep": True, **fields})


def largest_error(client: Client, job: Json, folder: Path, entry: Json) -> float:
    """How far the job's first output is from the recorded one; infinite for another shape."""
    recorded = entry["expected"]
    expected = np.fromfile(folder / recorded["file"], recorded["dtype"]).reshape(recorded["shape"])
    actual = client.tensor(job)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return float("inf")
    return float(np.abs(actual.astype(np.float64) - expected).max())
