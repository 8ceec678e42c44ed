"""Runs one operator on given arrays, through the daemon."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt

from .client import Client, Json

Array = npt.NDArray[Any]

DTYPE_NAMES = {"float32": "f32", "float16": "f16", "uint8": "qasymm8", "int8": "qasymm8_signed"}


@dataclass
class Codes:
    """An 8-bit tensor, or just the quantization of one."""

    scale: float | list[float]
    zero_point: int
    values: Array | None = None


def values_of(tensor: Array | Codes) -> Array:
    values = tensor.values if isinstance(tensor, Codes) else tensor
    assert values is not None
    return values


def layer_job(op: str, params: Json, tensors: Mapping[str, Array | Codes]) -> Json:
    """An operator job on `cpu`. `tensors` has the names of a job's, with "input" among them."""
    first = values_of(tensors["input"])
    described: Json = {}
    for name, tensor in tensors.items():
        described[name] = {}
        if isinstance(tensor, Codes):
            described[name] = {"scale": tensor.scale, "zero_point": tensor.zero_point}
        if name != "output":
            described[name]["values"] = values_of(tensor).ravel().tolist()
        if name == "input2" or (name == "weights" and op == "prelu"):
            described[name]["shape"] = list(values_of(tensor).shape)
    return {
        "op": op,
        "dtype": DTYPE_NAMES[first.dtype.name],
        "input": list(first.shape),
        "params": params,
        "tensors": described,
        "device": "cpu",
    }


def output_of(daemon: Client, job: Json) -> Array:
    """Runs a job once, and gives its output in NHWC order."""
    done = daemon.run({"tune": "off", "measure": {"runs": 1, "warmup": 0}, **job, "keep": True})
    return daemon.tensor(done, layout="nhwc")


def run_layer(daemon: Client, op: str, params: Json, **tensors: Array | Codes) -> Array:
    return output_of(daemon, layer_job(op, params, tensors))
