"""Writes TFLite files, and runs them on LiteRT's reference kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import Array, Case

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4

Quant = tuple[Any, int]  # a scale or a list of them, and a zero point


@dataclass
class ComputedCase(Case):
    """For what is newer than the tests' LiteRT, with outputs from NumPy."""

    outputs: dict[str, Array]


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


class TfliteModel:
    """A model in one element type. Tensors are indices; 8-bit ones get scales that suit them."""

    def __init__(self, dtype: npt.DTypeLike = np.float32, seed: int = 7) -> None:
        self.dtype = np.dtype(dtype)
        self.random = np.random.default_rng(seed)
        self.inputs: dict[str, Array] = {}
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.subgraphs, self.model.operatorCodes = [self.graph], []
        self.model.buffers = [schema.BufferT()]
        self.types: list[np.dtype[Any]] = []
        self.quants: list[Quant | None] = []

    def spanning(self, low: float, high: float, dtype: npt.DTypeLike | None = None) -> Quant | None:
        """The quantization of a range, or None for a type that has none."""
        kind = np.dtype(dtype or self.dtype)
        if kind.name not in ("int8", "uint8"):
            return None
        scale = (high - low) / 256
        return scale, min(round(-low / scale), 255) + int(np.iinfo(kind.name).min)

    def tensor(self, shape: Sequence[int], dtype: npt.DTypeLike, quant: Quant | None) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.shape = list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if quant:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(np.float32(quant[0]))
            tensor.quantization.zeroPoint = [quant[1]] * len(tensor.quantization.scale)
        self.graph.tensors.append(tensor)
        self.types.append(np.dtype(dtype))
        self.quants.append(quant)
        return len(self.types) - 1

    def draw(self, shape: Sequence[int], dtype: npt.DTypeLike, bound: float) -> Array:
        kind = np.dtype(dtype)
        if kind.kind == "f":
            return self.random.uniform(-bound, bound, shape).astype(kind)
        if kind.kind == "b":
            return self.random.integers(0, 2, shape).astype(kind)
        if kind.itemsize > 1:
            return self.random.integers(-int(bound), int(bound) + 1, shape).astype(kind)
        limits = np.iinfo(kind.name)
        return self.random.integers(max(limits.min, -127), limits.max + 1, shape).astype(kind)

    def input(self, *shape: int, dtype: npt.DTypeLike | None = None, bound: float = 4) -> int:
        kind = dtype or self.dtype
        quant = self.spanning(-0.9 * bound, 1.1 * bound, kind)
        return self.given(self.draw(shape, kind, bound), quant)

    def given(self, values: Array, quant: Quant | None = None) -> int:
        """An input with these elements."""
        index = self.tensor(values.shape, values.dtype, quant)
        self.graph.inputs.append(index)
        self.inputs[f"t{index}"] = values
        return index

    def indices(self, limit: int, *shape: int, dtype: npt.DTypeLike = np.int32) -> int:
        return self.given(self.random.integers(0, limit, shape).astype(dtype))

    def positive(self, *shape: int) -> int:
        """An input from 0 to 5, without 0."""
        if quant := self.spanning(0, 5):
            codes = self.random.integers(1, 256, shape) + quant[1]
            return self.given(codes.astype(self.dtype), quant)
        least = 1 if self.dtype.kind == "i" else 0.1
        return self.given(self.random.uniform(least, 5, shape).astype(self.dtype))

    def constant(self, values: Array, quant: Quant | None = None) -> int:
        index = self.tensor(values.shape, values.dtype, quant)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def integers(self, values: npt.ArrayLike) -> int:
        return self.constant(np.array(values, np.int32))

    def operand(self, *shape: int, bound: float = 1) -> int:
        quant = self.spanning(-0.8 * bound, 1.2 * bound)
        return self.constant(self.draw(shape, self.dtype, bound), quant)

    def weights(self, x: int, *shape: int, axis: int = 0, per_channel: bool = True) -> list[int]:
        """Weights and a bias for the input `x`, with the output channels along `axis`."""
        channels = shape[axis]
        bound = 1.5 / np.sqrt(np.prod(shape) / channels)
        values = self.draw(shape, self.dtype, bound)
        if not (quant := self.quants[x]):
            return [self.constant(values), self.operand(channels)]
        signed = self.dtype == np.int8
        count = channels if signed and per_channel else 1
        scales = np.float32(bound / 127 * self.random.uniform(0.5, 1.5, count))
        weights = self.constant(values, (scales, 0 if signed else 125))
        self.graph.tensors[weights].quantization.quantizedDimension = axis
        bias = self.random.integers(-2000, 2000, channels).astype(np.int32)
        return [weights, self.constant(bias, (scales * np.float32(quant[0]), 0))]

    def layer(
        self, name: str, inputs: Sequence[int], outputs: Sequence[int], kind: str, **options: object
    ) -> None:
        """`kind` names the table of `options`, less its "Options"."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = name if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
        code.version = 2 if name == "BROADCAST_TO" else 1  # it has no first version
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), list(outputs)
        if kind:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            operator.builtinOptions = getattr(schema, f"{kind}OptionsT")()
        for key, value in options.items():
            assert hasattr(operator.builtinOptions, camel_case(key)), key
            setattr(operator.builtinOptions, camel_case(key), value)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)

    def compute(
        self,
        name: str,
        inputs: Sequence[int],
        kind: str = "",
        span: tuple[float, float] = (-7, 8),
        dtype: npt.DTypeLike | None = None,
        **options: object,
    ) -> int:
        """A layer whose output has a quantization of its own, which covers `span`."""
        output = self.tensor([], dtype or self.dtype, self.spanning(*span, dtype))
        self.layer(name, inputs, [output], kind, **options)
        return output

    def like(self, x: int) -> int:
        return self.tensor([], self.types[x], self.quants[x])

    def move(self, name: str, inputs: Sequence[int], kind: str = "", **options: object) -> int:
        """A layer whose output has the type and quantization of its first input."""
        output = self.like(inputs[0])
        self.layer(name, inputs, [output], kind, **options)
        return output

    def conv(self, x: int, *shape: int, stride: int = 1, **options: Any) -> int:
        inputs = [x, *self.weights(x, *shape)]
        return self.compute("CONV_2D", inputs, "Conv2D", **strides(stride, stride), **options)

    def pack(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def case(self, *outputs: int) -> Case:
        self.graph.outputs = list(outputs)
        return Case(self.pack(), self.inputs)

    def computed_case(self, outputs: dict[int, Array]) -> Case:
        named = {f"t{index}": values for index, values in outputs.items()}
        return ComputedCase(self.case(*outputs).model, self.inputs, named)

    def case_with_appended_buffers(self, *outputs: int) -> Case:
        """The form of models over 2 GB, whose buffers follow the flatbuffer."""
        self.graph.outputs = list(outputs)
        start, appended = 1 << 13, b""
        for buffer in self.model.buffers[1:]:
            buffer.offset, buffer.size = start + len(appended), len(buffer.data)
            appended += buffer.data.tobytes() + bytes(-buffer.size % 16)
            buffer.data = None
        front = self.pack()
        assert len(front) <= start
        return Case(front.ljust(start, b"\0") + appended, self.inputs)


def strides(height: int, width: int) -> dict[str, Any]:
    return {"stride_h": height, "stride_w": width}


def operators_in(model: bytes) -> set[str]:
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    root = schema.Model.GetRootAs(model)
    codes = [root.OperatorCodes(i) for i in range(root.OperatorCodesLength())]
    return {(code.CustomCode() or b"").decode() or names[code.BuiltinCode()] for code in codes}


def open_litert(model: bytes) -> Any:
    used = operators_in(model)
    kernels = OpResolverType.BUILTIN_REF
    # The first two have no reference kernel, and LRN's leaves the last channel out of each window.
    if used & {"CUMSUM", "ELU", "LOCAL_RESPONSE_NORMALIZATION"}:
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if "Convolution2DTransposeBias" in used:  # only the XNNPACK delegate has it
        kernels = OpResolverType.AUTO
    return Interpreter(model_content=model, experimental_op_resolver_type=kernels)


def expected_outputs(case: Case) -> dict[str, Array]:
    return case.outputs if isinstance(case, ComputedCase) else run_litert(case)


def run_litert(case: Case) -> dict[str, Array]:
    interpreter = open_litert(case.model)
    inputs = interpreter.get_input_details()
    for details in inputs:
        interpreter.resize_tensor_input(details["index"], case.inputs[details["name"]].shape)
    interpreter.allocate_tensors()
    for details in inputs:
        interpreter.set_tensor(details["index"], case.inputs[details["name"]])
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return {details["name"]: interpreter.get_tensor(details["index"]) for details in outputs}
