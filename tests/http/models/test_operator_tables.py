"""The operator tables of the docs name what the other tests run."""

import onnx
from ai_edge_litert import schema_py_generated as schema
from models import onnx_cases, tflite_cases
from models.documented import documented_operators


def test_the_tflite_table_is_what_the_cases_use():
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    models = [schema.ModelT.InitFromPackedBuf(make().model) for make in tflite_cases.CASES.values()]
    used = {names[code.builtinCode] for model in models for code in model.operatorCodes}
    assert documented_operators("TFLite") == used


def test_the_onnx_table_is_what_the_cases_use():
    models = [onnx.load_from_string(make().model) for make in onnx_cases.CASES.values()]
    used = {node.op_type for model in models for node in model.graph.node}
    assert documented_operators("ONNX") == used
