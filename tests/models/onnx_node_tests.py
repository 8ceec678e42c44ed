"""ONNX's own node tests, from the `onnx` package. As a program, it lists their outcomes:

PYTHONPATH=tests python -m models.onnx_node_tests --device cl0 --match resize
"""

import argparse
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from .case import Array, Case
from .onnx_model import INVALID_FOR_ONNXRUNTIME, run_onnxruntime
from .runners import Runner, open_runner

PASSED, PASSED_AS_EXPORTED, REFUSED = "passed", "passed with constant operands", "refused"
ROUNDED_AS_OTHERS, WRONG = "outside the tolerance, but agrees with another runtime", "WRONG"

# ONNX Runtime lacks these, so only the node tests cover them.
ONLY_IN_NODE_TESTS = {"Expm1", "Log1p", "Swish", "SwiGLU", "GeGLU"}

# What a refusal may name in place of an operator.
OTHER_CAUSES = r"is not a finite f\d+ value|a tensor is of type \w+|has no \w+ with any elements"


@dataclass
class NodeTest:
    name: str
    model: onnx.ModelProto
    inputs: dict[str, Any]
    expected: list[Any]
    rtol: float
    atol: float


def as_array(value: Any) -> Any:
    """Sequences and optionals stay as they are."""
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def node_tests() -> list[NodeTest]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they overflow and divide by zero on purpose
        cases: Any = collect_testcases(None)
    tests = []
    for case in cases:
        inputs, expected = ([as_array(value) for value in side] for side in case.data_sets[0])
        named = dict(zip([info.name for info in case.model.graph.input], inputs, strict=False))
        tests.append(NodeTest(case.name, case.model, named, expected, case.rtol, case.atol))
    return tests


def as_exported(test: NodeTest) -> NodeTest | None:
    """The tests have shapes, axes and weights as inputs, and exported models as constants."""
    first, *later = test.inputs or [""]
    if not later or not all(isinstance(values, np.ndarray) for values in test.inputs.values()):
        return None
    if not test.inputs[first].size:
        return None
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    model.graph.initializer.extend(numpy_helper.from_array(test.inputs[n], n) for n in later)
    return replace(test, model=model, inputs={first: test.inputs[first]})


def difference(test: NodeTest, outputs: Sequence[Array], stated: Iterable[Array]) -> str:
    """By the test's own tolerance. A result leaves out the outputs that have no elements."""
    expected = [np.atleast_1d(values) for values in stated if values.size]
    forms = [[(values.dtype, values.shape) for values in side] for side in (outputs, expected)]
    if forms[0] != forms[1]:
        return f"{forms[0]} is not {forms[1]}"
    for actual, wanted in zip(outputs, expected, strict=True):
        right = actual == wanted
        if wanted.dtype.kind == "f":
            right = np.isclose(actual, wanted, test.rtol, test.atol, equal_nan=True)
        if not right.all():
            return f"{actual[~right][:4]} is not {wanted[~right][:4]}"
    return ""


def is_rounded_as_others(test: NodeTest, case: Case, outputs: Sequence[Array]) -> bool:
    """Some expanded functions lose what their test asks for, and some f16 tests expect NumPy's own
    rounding errors."""
    evaluated: Any = ReferenceEvaluator(test.model).run(None, test.inputs)
    try:
        return not difference(test, outputs, evaluated) or not difference(
            test, outputs, run_onnxruntime(case).values()
        )
    except INVALID_FOR_ONNXRUNTIME:
        return False


def operators_in(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def attempt(run: Runner, test: NodeTest) -> tuple[str, str]:
    inputs = {name: v for name, v in test.inputs.items() if isinstance(v, np.ndarray)}
    case = Case(test.model.SerializeToString(), inputs)
    try:
        outcome = run(case)
    except AssertionError as error:
        return WRONG, str(error)
    if refusal := outcome.refusal:
        listed = refusal.partition("unsupported operators: ")[2]
        named = any(op in listed for op in operators_in(test.model.graph))
        return REFUSED if named or re.search(OTHER_CAUSES, refusal) else WRONG, refusal
    outputs = list(outcome.outputs.values())
    if problem := difference(test, outputs, test.expected):
        return ROUNDED_AS_OTHERS if is_rounded_as_others(test, case, outputs) else WRONG, problem
    return PASSED, ""


def outcome_of(run: Runner, test: NodeTest) -> tuple[str, str]:
    """With its cause. Both forms of a test run, since constants take other paths."""
    first, exported = attempt(run, test), as_exported(test)
    if first[0] == WRONG or not exported:
        return first
    second = attempt(run, exported)
    if first[0] == REFUSED:
        return (PASSED_AS_EXPORTED, first[1]) if second[0] == PASSED else second
    return first if second[0] == first[0] else (WRONG, f"with constant operands: {second[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs ONNX's node tests.")
    parser.add_argument("--device", help="a daemon's; by default they run without one")
    parser.add_argument("--match", default="", help="a regular expression for their names")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with open_runner(arguments.device) as run:
        for test in node_tests():
            if re.search(arguments.match, test.name):
                outcome, cause = outcome_of(run, test)
                counts[outcome] += 1
                print(f"{test.name}: {outcome}: {cause[:400]}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
