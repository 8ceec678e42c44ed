"""The operator tables of the docs name what the other tests run."""

import onnx
from models import onnx_cases, tflite_cases
from models.documented import documented_operators
from models.onnx_node_tests import ONLY_IN_NODE_TESTS
from models.tflite import operators_in


def test_the_tflite_table_is_what_the_cases_use():
    used = {name for make in tflite_cases.CASES.values() for name in operators_in(make().model)}
    assert documented_operators("TFLite") == used


def test_the_onnx_table_is_what_the_cases_use():
    models = [onnx.load_from_string(make().model) for make in onnx_cases.CASES.values()]
    used = {node.op_type for model in models for node in model.graph.node}
    assert documented_operators("ONNX") == used | ONLY_IN_NODE_TESTS
