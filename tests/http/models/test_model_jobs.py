"""What a job can ask of an uploaded model, beyond running it as it is."""

import numpy as np
import pytest
from models.case import assert_outputs, job_for, operators_of
from models.onnx_cases import CASES
from models.onnx_model import OnnxModel, run_onnxruntime


@pytest.fixture(scope="module")
def case():
    return CASES["residual_classifier-15"]()


@pytest.fixture(scope="module")
def expected(case):
    (scores,) = run_onnxruntime(case).values()
    return scores


def test_a_model_is_described_without_running_it(daemon, case):
    daemon.upload("described.onnx", case.model)
    model = daemon.get("/v1/models/described.onnx")
    assert [(x["name"], x["shape"]) for x in model["inputs"]] == [("x0", [2, 3, 6, 6])]
    assert [y["shape"] for y in model["outputs"]] == [[2, 5]]
    assert "depthwise_conv2d" in [layer["op"] for layer in model["layers"]]
    assert model["work"]["macs"] == 2 * (36 * 4 * 27 + 36 * 4 * 9 + 36 * 5)


# As shares of the largest output: a few roundings to f16, and a few steps of 8 bits.
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("f16", 2**-9), ("qasymm8", 2**-5), ("qasymm8_signed", 2**-5)]
)
def test_a_float_model_runs_in_other_types(daemon, dtype, tolerance):
    net = OnnxModel()
    x = net("Relu", net.normalize(net.conv(net.input(1, 3, 6, 6), 4, 3, 3, 3), 4))
    small = net.case(net("Gemm", net("Flatten", x), net.weights(64, 9), net.weights(9)))
    job = daemon.run(job_for(daemon, small, dtype=dtype))
    output, values = job["result"]["outputs"][0], daemon.tensor(job).astype(np.float32)
    assert output["dtype"] == dtype
    if dtype != "f16":
        values = (values - output["zero_point"]) * output["scale"]
        assert "calibrated" in [warning["code"] for warning in job["result"]["warnings"]]
    assert_outputs({output["name"]: values}, run_onnxruntime(small), tolerance)


def test_an_onnx_model_takes_channels_last_input_when_the_job_says_so(daemon, case, expected):
    request = job_for(daemon, case, layout="nhwc")
    daemon.upload("case-0.bin", case.inputs["x0"].transpose(0, 2, 3, 1).tobytes())
    job = daemon.run(request)
    assert "permute" not in operators_of(job)
    np.testing.assert_allclose(daemon.tensor(job), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("offset", "status"), [(0, "passed"), (2e-4, "failed")])
def test_a_job_is_verified_against_the_output_that_it_supplies(
    daemon, case, expected, offset, status
):
    daemon.upload("expected.npy", expected + np.float32(offset))
    request = job_for(daemon, case)
    request["tensors"]["output"] = {"file": "expected.npy", "tolerance": 1e-4}
    job = daemon.finish(request)
    assert job["result"]["verify"]["status"] == status
    assert job["state"] == {"passed": "done", "failed": "failed"}[status]
