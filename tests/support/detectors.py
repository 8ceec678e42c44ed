"""A stand-in for a detector, in versions whose scores and times a test chooses."""

import numpy as np
import numpy.typing as npt
from onnx import TensorProto, helper, numpy_helper

from .client import Client, Json

DETECTOR = "detector.onnx"
BRIEF = {"device": "cpu", "measure": {"runs": 20, "warmup": 1}}


def detections(found: int, anchors: int = 2100) -> npt.NDArray[np.float32]:
    """As YOLO gives them: four rows of coordinates up to 640, then 80 of scores near zero."""
    random = np.random.default_rng(5)
    values = random.uniform(0, 1e-3, (1, 84, anchors))
    values[0, :4] = random.uniform(0, 640, (4, anchors))
    values[0, 4 + np.arange(found) % 80, random.integers(0, anchors, found)] = 0.6
    return values.astype(np.float32)


def detector(found: int, layers: int) -> bytes:
    """Its input is scaled to nothing, so it gives `detections(found)`, after `layers` of work."""
    values = detections(found, anchors=20)
    nodes = [helper.make_node("Tanh", [f"x{i}"], [f"x{i + 1}"]) for i in range(layers)]
    nodes += [
        helper.make_node("Mul", [f"x{layers}", "tiny"], ["nothing"]),
        helper.make_node("Add", ["nothing", "values"], ["boxes"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, values.shape)]
        for name in ("x0", "boxes")
    ]
    constants = [
        numpy_helper.from_array(values, "values"),
        numpy_helper.from_array(np.array(1e-20, np.float32), "tiny"),
    ]
    graph = helper.make_graph(nodes, "detector", ends[0], ends[1], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def retrained_suites(daemon: Client) -> tuple[Json, Json]:
    """Two suites of three repeats. The second has one job more, and a detector that finds nothing
    and does a hundred times the work."""
    jobs = [{"model": DETECTOR, **BRIEF}, {"op": "relu", "input": [1, 91], **BRIEF}]
    daemon.upload(DETECTOR, detector(found=80, layers=1))
    before = daemon.run_suite({"jobs": jobs, "repeat": 3})
    daemon.upload(DETECTOR, detector(found=0, layers=150))
    jobs.append({"op": "softmax", "input": [1, 91], **BRIEF})
    return before, daemon.run_suite({"jobs": jobs, "repeat": 3})
