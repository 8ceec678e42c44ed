"""What each operator accepts, and what it says about the rest."""

import pytest

IMAGE = [1, 8, 8, 4]
ONCE = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}}


def test_every_example_runs_and_its_request_repeats_it(daemon):
    for op in daemon.get("/v1/ops")["ops"]:
        first = daemon.run({**op["example"], **ONCE})
        again = daemon.run(first["request"])
        assert again["request"] == first["request"]
        assert again["result"]["outputs"] == first["result"]["outputs"]
        assert first["result"]["outputs"][0]["stats"]["max"] > 0, op["name"]


@pytest.mark.parametrize(
    ("op", "shape", "params", "pointer", "words"),
    [
        ("conv2d", IMAGE, {"kernel": 3}, "/params/filters", "required"),
        ("conv2d", IMAGE, {"filters": 4}, "/params/kernel", "required"),
        ("conv2d", [8, 8], {"filters": 4, "kernel": 3}, "/input", "4 dimensions"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 11, "pad": 1}, "/params/kernel", "larger than"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 3, "dilation": 4}, "/params/kernel", "dilation"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": [3, 0]}, "/params/kernel/1", "0"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 3, "stride": -1}, "/params/stride", "-1"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 3, "pad": "full"}, "/params/pad", "same"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 3, "pad": [1] * 3}, "/params/pad", "list of 3"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 1, "groups": 3}, "/params/groups", "divide"),
        ("conv2d", IMAGE, {"filters": 4, "kernel": 1, "pad": 2**24}, None, "too large"),
        ("conv2d", IMAGE, {"filters": 2**30, "kernel": 2**24}, None, "too large"),
        ("depthwise_conv2d", IMAGE, {"kernel": 1, "multiplier": 2**30}, None, "too many"),
        ("transpose_conv2d", IMAGE, {"filters": 1, "kernel": 1, "pad": 4}, None, "size 0"),
        ("transpose_conv2d", IMAGE, {"filters": 1, "kernel": 1, "stride": 2**24}, None, "across"),
        ("fully_connected", IMAGE, {}, "/params/units", "required"),
        ("gemm", IMAGE, {"n": 4}, "/input", "2 dimensions"),
        ("max_pool2d", IMAGE, {}, "/params/kernel", "required"),
        ("max_pool2d", IMAGE, {"kernel": 2, "pad": 2}, "/params/pad", "no input"),
        ("avg_pool2d", IMAGE, {"kernel": 9}, "/params/kernel", "larger than"),
        ("softmax", IMAGE, {"beta": 0}, "/params/beta", "above 0"),
        ("lrn", IMAGE, {"kappa": 0}, "/params/kappa", "above 0"),
        ("resize_bilinear", IMAGE, {}, "/params/size", "required"),
        ("resize_bilinear", IMAGE, {"size": 2**24}, None, "too large"),
        ("reshape", IMAGE, {"shape": [3, 5]}, "/params/shape", "256"),
        ("permute", IMAGE, {"perm": [0, 1, 1, 2]}, "/params/perm", "twice"),
        ("permute", IMAGE, {"perm": [1, 0]}, "/params/perm", "4 axes"),
        ("concat", IMAGE, {"axis": 4}, "/params/axis", "-4 to 3"),
        ("slice", IMAGE, {"begin": [0, 8, 0, 0]}, "/params/begin", "axis 1"),
        ("slice", IMAGE, {"step": [1, 0, 1, 1]}, "/params/step", "not be 0"),
        ("slice", IMAGE, {"shape": [1, 9, 8, 4]}, "/params/shape", "[1,8,8,4]"),
        ("pad", IMAGE, {"before": [2**30] * 4, "after": [2**30] * 4}, None, "outside"),
        ("clip", IMAGE, {"low": 2, "high": 1}, "/params/low", "above high"),
        ("dequantize", IMAGE, {}, "/dtype", "qasymm8"),
    ],
)
def test_bad_parameters(daemon, op, shape, params, pointer, words):
    problem = daemon.refused({"op": op, "input": shape, "params": params})
    assert words in problem["detail"]
    assert pointer is None or problem["pointer"] == pointer


@pytest.mark.parametrize(
    ("op", "params", "tensors", "words"),
    [
        ("div", {}, {}, "f32 or f16"),
        ("softmax", {}, {"output": {"scale": 0.5}}, "0.00390625"),
        ("reshape", {}, {"input": {"scale": 1}, "output": {"scale": 2}}, "scale"),
        ("resize_bilinear", {"size": 4, "border_value": 256}, {}, "0 to 255"),
        (
            "conv2d",
            {"filters": 3, "kernel": 1},
            {"weights": {"scale": [1, 2]}},
            "3 output channels",
        ),
        ("add", {}, {"input2": {"shape": [3]}}, "do not broadcast"),
    ],
)
def test_bad_8_bit_jobs(daemon, op, params, tensors, words):
    job = {"op": op, "dtype": "qasymm8", "input": IMAGE, "params": params, "tensors": tensors}
    assert words in daemon.refused(job)["detail"]
