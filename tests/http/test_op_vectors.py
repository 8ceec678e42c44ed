"""Operator jobs against TensorFlow Lite's recorded outputs.

NNBENCH_TEST_TUNE picks the tune mode of the OpenCL runs, and NNBENCH_TEST_DEVICE their device.
"""

import json
import os

import numpy as np
import pytest
from support.layer_jobs import output_of

OPERATORS = [
    "conv2d",
    "depthwise_conv2d",
    "fully_connected",
    "avg_pool2d",
    "max_pool2d",
    "softmax",
    "resize_bilinear",
    "add",
]


@pytest.fixture(scope="module")
def cases(testdata):
    return json.loads((testdata / "data/op-vectors.json").read_text())["cases"]


def test_every_case_is_run(cases):
    assert {case["job"]["op"] for case in cases} == set(OPERATORS)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("device", ["cpu", os.environ.get("NNBENCH_TEST_DEVICE", "cl0")])
def test_recorded_outputs(daemon, cases, device, op):
    tune = os.environ.get("NNBENCH_TEST_TUNE", "off")
    for case in cases:
        if case["job"]["op"] == op:
            actual = output_of(daemon, {**case["job"], "device": device, "tune": tune})
            expected = np.reshape(case["expected"]["values"], case["expected"]["shape"])
            assert actual.shape == expected.shape, case["name"]
            np.testing.assert_allclose(
                actual, expected, rtol=0, atol=case["tolerance"], err_msg=case["name"]
            )
