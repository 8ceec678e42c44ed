"""Seeded random graphs against ONNX Runtime."""

import numpy as np
from models.onnx_model import run_onnxruntime
from models.onnx_random import random_case
from models.runners import on_device


def check(run, seed):
    case = random_case(seed)
    outcome, expected = run(case), run_onnxruntime(case)
    assert (outcome.refusal, list(outcome.outputs)) == ("", list(expected)), seed
    for name, values in expected.items():
        # An output may be what is left when terms of order 1 cancel.
        allowed = 1e-5 * max(1, np.abs(values).max())
        np.testing.assert_allclose(
            outcome.outputs[name], values, 0, allowed, err_msg=f"{name} of seed {seed}", strict=True
        )


def test_on_the_reference(in_process):
    for seed in range(200):
        check(in_process, seed)


def test_on_opencl(daemon):
    check(on_device(daemon, "cl0"), 0)
