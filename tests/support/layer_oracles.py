"""One operator's result, from LiteRT's reference kernels or from ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .layer_jobs import Array, Codes, values_of


def _tflite_tensor(tensor: Array | Codes, buffer: int, channel_axis: int) -> Any:
    values = values_of(tensor)
    result = schema.TensorT()
    result.shape = list(values.shape)
    result.type = getattr(schema.TensorType, values.dtype.name.upper())
    result.buffer = buffer
    if isinstance(tensor, Codes):
        scales = np.atleast_1d(tensor.scale).tolist()
        result.quantization = schema.QuantizationParametersT()
        result.quantization.scale = scales
        result.quantization.zeroPoint = [tensor.zero_point] * len(scales)
        result.quantization.quantizedDimension = channel_axis if values.ndim == 4 else 0
    return result


def _tflite_operator(input_count: int, options: tuple[str, dict[str, Any]] | None) -> Any:
    operator = schema.OperatorT()
    operator.inputs, operator.outputs = list(range(input_count)), [input_count]
    if options:
        name, members = options
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        operator.builtinOptions = getattr(schema, f"{name}T")()
        for member, value in members.items():
            assert hasattr(operator.builtinOptions, member)
            setattr(operator.builtinOptions, member, value)
    return operator


def litert_layer(
    builtin: str,
    inputs: Sequence[Array | Codes],
    output: Array | Codes,
    options: tuple[str, dict[str, Any]] | None = None,
) -> Array:
    """Every input is a constant. Of `output`, only the type and quantization count."""
    model, graph, code = schema.ModelT(), schema.SubGraphT(), schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, builtin)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT() for _ in range(len(inputs) + 1)]

    channel_axis = 3 if builtin == "DEPTHWISE_CONV_2D" else 0
    graph.tensors = []
    for index, tensor in enumerate(inputs):
        model.buffers[index + 1].data = np.frombuffer(values_of(tensor).tobytes(), np.uint8)
        graph.tensors.append(_tflite_tensor(tensor, index + 1, channel_axis))
    graph.tensors.append(_tflite_tensor(output, 0, 0))
    graph.inputs, graph.outputs = [], [len(inputs)]
    graph.operators = [_tflite_operator(len(inputs), options)]

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    result: Array = interpreter.get_tensor(len(inputs))
    return result


def onnx_layer(op: str, inputs: Sequence[Array | None], **attributes: Any) -> Array:
    """The first output. None stands for an input that is left out."""
    names = ["" if values is None else f"x{index}" for index, values in enumerate(inputs)]
    feeds = {name: values for name, values in zip(names, inputs, strict=True) if values is not None}
    declared = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(values.dtype), values.shape
        )
        for name, values in feeds.items()
    ]
    node = onnx.helper.make_node(op, names, ["y"], **attributes)
    graph = onnx.helper.make_graph([node], op, declared, [onnx.ValueInfoProto(name="y")])
    model = onnx.helper.make_model(
        graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 19)]
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    result: Array = session.run(None, feeds)[0]
    return result
