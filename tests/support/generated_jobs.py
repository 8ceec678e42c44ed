"""Runs one operator on generated data, and reads back what it was given."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from .client import Client, Json

Array = npt.NDArray[Any]

ONCE = {"device": "cpu", "tune": "off", "keep": True, "measure": {"runs": 1, "warmup": 0}}
NUMPY_TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "qasymm8": np.uint8,
    "qasymm8_signed": np.int8,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.bool_,
}

# As shares of the largest result: sums of some dozen floats, and one rounding to f16.
TOLERANCES = {"float32": 2e-6, "float16": 2**-10}


@dataclass
class Ran:
    job: Json
    operands: list[Array]
    output: Array


def run_generated(client: Client, request: Json, operands: Iterable[str] = ("input",)) -> Ran:
    """The operands come in NHWC order, and floats among them as doubles."""
    job = client.run({**ONCE, **request})
    arrays = [client.tensor(job, name, layout="nhwc") for name in operands]
    widened = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
    return Ran(job, widened, client.tensor(job, layout="nhwc"))


def assert_matches(actual: Array, expected: Array, dtype: str) -> None:
    """A value that is not finite fails, since generated data must lie in an operator's domain."""
    expected = np.atleast_1d(expected)
    assert (actual.dtype, actual.shape) == (np.dtype(NUMPY_TYPES[dtype]), expected.shape)
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    assert np.isfinite(expected).all()
    allowed = TOLERANCES[actual.dtype.name] * np.abs(expected).max()
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=allowed)
