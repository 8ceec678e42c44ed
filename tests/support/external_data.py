"""Writes ONNX models that keep their weights in another file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIZE = 4
ONES = {"tensors": {"x": {"fill": 1}}}


def external_model(location: str, **entries: object) -> bytes:
    """y = x * w, so an input of ONES gives the weights. `entries` join the location."""
    weights = numpy_helper.from_array(np.zeros(SIZE, np.float32), "w")
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, "length": 4 * SIZE, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, SIZE]) for n in "xy")
    graph = helper.make_graph(
        [helper.make_node("Mul", ["x", "w"], ["y"])], "net", [x], [y], [weights]
    )
    model: bytes = helper.make_model(graph).SerializeToString()
    return model


def weights_of(value: float, count: int = SIZE) -> bytes:
    return np.full(count, value, np.float32).tobytes()


def write_external_model(path: Path, value: float, location: str = "weights.bin") -> None:
    (path.parent / location).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(external_model(location))
    (path.parent / location).write_bytes(weights_of(value))
