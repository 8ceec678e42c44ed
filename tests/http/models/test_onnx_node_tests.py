"""All of ONNX's node tests. `pytest -s` shows the counts."""

from collections import Counter

import pytest
from models.onnx_node_tests import (
    ONLY_IN_NODE_TESTS,
    PASSED,
    PASSED_AS_EXPORTED,
    ROUNDED_AS_OTHERS,
    WRONG,
    node_tests,
    operators_in,
    outcome_of,
)


@pytest.mark.timeout(600)
def test_each_passes_or_is_refused_with_its_cause(in_process):
    counts, wrong, covered = Counter(), {}, set()
    for test in node_tests():
        outcome, cause = outcome_of(in_process, test)
        counts[outcome] += 1
        if outcome == WRONG:
            wrong[test.name] = cause
        if outcome == PASSED:
            covered.update(operators_in(test.model.graph))
    print(dict(counts))
    assert not wrong
    assert covered >= ONLY_IN_NODE_TESTS
    assert counts[PASSED] >= 1086
    assert counts[PASSED] + counts[PASSED_AS_EXPORTED] >= 1290
    assert counts[ROUNDED_AS_OTHERS] <= 13
