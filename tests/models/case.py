"""A model with its inputs, and how the daemon runs it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from support import Client, Json

Array = npt.NDArray[Any]


@dataclass
class Case:
    model: bytes
    inputs: dict[str, Array]


def job_for(client: Client, case: Case, **fields: object) -> Json:
    """Uploads the case, and gives the request that runs it once on the reference."""
    client.upload("case.model", case.model)
    tensors = {}
    for index, (name, values) in enumerate(case.inputs.items()):
        client.upload(f"case-{index}.bin", values.tobytes())
        tensors["input" if index == 0 else name] = {"file": f"case-{index}.bin"}
    once = {"device": "cpu", "keep": True, "measure": {"runs": 1, "warmup": 0}}
    return {"model": "case.model", "tensors": tensors, **once, **fields}


def outputs_of(client: Client, job: Json) -> dict[str, Array]:
    names = [output["name"] for output in job["result"]["outputs"]]
    return {name: client.tensor(job, name if i else "output") for i, name in enumerate(names)}


def assert_outputs(
    actual: Mapping[str, Array], expected: Mapping[str, Array], tolerance: float = 1e-5
) -> None:
    """Integers must be equal; floats may differ by `tolerance` of the largest value."""
    assert list(actual) == list(expected)
    for name, values in expected.items():
        wanted = np.atleast_1d(values)
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(actual[name], wanted, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(actual[name], wanted)


def operators_of(job: Json) -> list[str]:
    """The operators that ran, in order."""
    operators = [layer["op"] for layer in job["result"]["layers"]]
    return [op for op in operators if op not in ("input", "output")]
