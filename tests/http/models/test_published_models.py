"""The published models of the test data, against the outputs recorded with them."""

import pytest
from models.published import largest_error, manifest_entries, run_published

ON_OPENCL = ["mobilenet_v1_0.25_128_quant.tflite", "mobilenet_v2_1.0_224_quant.tflite"]
ON_OPENCL += ["opt-mnist.onnx"]
ON_CPU = [
    *ON_OPENCL,
    "deeplabv3_mnv2_dm05_pascal_quant.tflite",
    "kws_ref_model.tflite",
    "pretrainedResnet_quant.tflite",
    "pretrainedResnet.tflite",
    "version-slim-320_simplified.onnx",
]


@pytest.mark.parametrize(
    ("device", "name"),
    [("cpu", name) for name in ON_CPU] + [("cl0", name) for name in ON_OPENCL],
)
def test_output_is_within_tolerance(daemon, testdata, device, name):
    folder = testdata / "models"
    entry = manifest_entries(folder)[name]
    once = {"runs": 1, "warmup": 0}
    job = run_published(
        daemon, folder, entry, device=device, tune="off", verify=False, measure=once
    )
    assert job["state"] == "done", job["error"]
    assert largest_error(daemon, job, folder, entry) <= entry["tolerance"]
