"""ONNX's own test cases, from Debian's libonnx-testdata. `pytest -s` shows the counts."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from models.case import Case, job_for, outputs_of
from models.documented import documented_operators
from onnx import numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")


def load_tensors(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def input_names(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [info.name for info in model.graph.input if info.name not in constants]


def is_refused_by_name(daemon, model):
    daemon.upload("case.model", model.SerializeToString())
    response = daemon.request("GET", "/v1/models/case.model")
    if response.status == 200:
        return False
    detail = response.expect(422)["detail"]
    assert "unsupported operators" in detail, detail
    assert any(f"{node.op_type} (" in detail for node in model.graph.node), detail
    return True


def check_outputs(daemon, model, folder):
    inputs = dict(zip(input_names(model), load_tensors(folder, "input"), strict=False))
    job = daemon.run(job_for(daemon, Case(model.SerializeToString(), inputs)))
    outputs = outputs_of(daemon, job).values()
    for actual, stated in zip(outputs, load_tensors(folder, "output"), strict=True):
        expected = np.atleast_1d(stated)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6)
        else:
            np.testing.assert_array_equal(actual, expected)


def make_later_inputs_constant(model, folder):
    """Most cases pass shapes and weights as inputs, which exported models have as constants."""
    names = input_names(model)
    if len(names) < 2 or not all(info.type.HasField("tensor_type") for info in model.graph.input):
        return False
    for name, values in list(zip(names, load_tensors(folder, "input"), strict=True))[1:]:
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return True


def outcome(daemon, model, folder):
    if not is_refused_by_name(daemon, model):
        check_outputs(daemon, model, folder)
        return "passed"
    if not make_later_inputs_constant(model, folder) or is_refused_by_name(daemon, model):
        return "refused"
    check_outputs(daemon, model, folder)
    return "refused, but passed with constant operands"


@pytest.mark.skipif(not DATA.is_dir(), reason="libonnx-testdata is not installed")
def test_every_case_of_a_listed_operator_passes_or_is_refused_by_name(daemon):
    listed = documented_operators("ONNX")
    counts, wrong = Counter(), {}
    for path in sorted(DATA.glob("*/*/model.onnx")):
        model = onnx.load(path)
        if all(node.op_type in listed for node in model.graph.node):
            try:
                counts[outcome(daemon, model, path.parent / "test_data_set_0")] += 1
            except AssertionError as error:
                wrong[path.parent.name] = str(error)[:400]
    print(dict(counts))
    assert not wrong
    assert counts["passed"] >= 272
