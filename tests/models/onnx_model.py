"""Writes ONNX files, and runs them on ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from .case import Array, Case

INVALID_FOR_ONNXRUNTIME = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


class OnnxModel:
    """Tensors are names, and an operator is a call: `net("Relu", x)`. Its name may start with a
    domain."""

    def __init__(self, opset: int = 13) -> None:
        self.opset = opset
        self.random = np.random.default_rng(7)
        self.inputs: dict[str, Array] = {}
        self.graph = onnx.GraphProto(name="case")

    def input(
        self, *shape: int, dtype: npt.DTypeLike = np.float32, stated: Sequence[int | str] = ()
    ) -> str:
        """`stated` is the shape that the file gives, where some of it is symbolic."""
        low, high = (0, 256) if np.dtype(dtype) == np.uint8 else (-4, 4)
        return self.given(self.random.uniform(low, high, shape), dtype, stated)

    def given(
        self,
        values: npt.ArrayLike,
        dtype: npt.DTypeLike = np.int64,
        stated: Sequence[int | str] = (),
    ) -> str:
        """An input with these values."""
        name = f"x{len(self.inputs)}"
        array = self.inputs[name] = np.asarray(values).astype(dtype)
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, code, stated or array.shape))
        return name

    def constant(self, values: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def integers(self, values: npt.ArrayLike) -> str:
        return self.constant(values, np.int64)

    def weights(self, *shape: int, low: float = -0.5) -> str:
        return self.constant(self.random.uniform(low, low + 1, shape))

    def codes(self, *shape: int, dtype: npt.DTypeLike = np.uint8, bits: int = 8) -> str:
        low = 0 if np.dtype(dtype).name.startswith("u") else -(2 ** (bits - 1))
        return self.constant(self.random.integers(low, low + 2**bits, shape), dtype)

    def several(self, count: int, op: str, *inputs: str, **attributes: Any) -> list[str]:
        domain, _, op = op.rpartition(".")
        name = f"{op.lower()}{len(self.graph.node)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        node = helper.make_node(op, inputs, outputs, name, domain=domain, **attributes)
        self.graph.node.append(node)
        return outputs

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.several(1, op, *inputs, **attributes)[0]

    def conv(self, x: str, *shape: int, **attributes: Any) -> str:
        return self("Conv", x, self.weights(*shape), self.weights(shape[0]), **attributes)

    def normalize(self, x: str, channels: int) -> str:
        statistics = [self.weights(channels, low=low) for low in (0.5, -0.5, -0.5, 0.1)]
        return self("BatchNormalization", x, *statistics, epsilon=1e-3, momentum=0.8)

    def case(self, *outputs: str) -> Case:
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self.graph, opset_imports=opsets, ir_version=10)
        return Case(model.SerializeToString(), self.inputs)


def open_onnxruntime(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_onnxruntime(case: Case) -> dict[str, Array]:
    session = open_onnxruntime(case.model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, case.inputs), strict=True))
