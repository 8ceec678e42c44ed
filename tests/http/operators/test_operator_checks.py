"""What each operator accepts, and what it says about the rest."""

import pytest
from support import REPOSITORY

IMAGE = [1, 8, 8, 4]
ONCE = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}}


def test_every_example_runs_and_its_request_repeats_it(daemon):
    for op in daemon.get("/v1/ops")["ops"]:
        first = daemon.run({**op["example"], **ONCE})
        again = daemon.run(first["request"])
        assert again["request"] == first["request"]
        assert again["result"]["outputs"] == first["result"]["outputs"]
        never_true = op["name"] in ("equal", "is_nan")  # of generated floats
        assert never_true or first["result"]["outputs"][0]["stats"]["rms"] > 0, op["name"]


def test_every_operator_is_in_the_manual(daemon):
    manual = (REPOSITORY / "docs/operators.md").read_text()
    assert [
        op["name"] for op in daemon.get("/v1/ops")["ops"] if f"`{op['name']}`" not in manual
    ] == []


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
        ("block_matmul", IMAGE, {}, "/params/n", "required"),
        ("block_matmul", IMAGE, {"n": 4, "bits": 5}, "/params/bits", "4 or 8"),
        ("block_matmul", IMAGE, {"n": 4, "block": 12}, "/params/block", "multiple of 8"),
        ("block_matmul", IMAGE, {"n": 2**30, "block": 2**24}, None, "too large"),
        ("attention", [8], {}, "/input", "2"),
        ("attention", [2**20, 2], {}, None, "too large"),
        ("gru", IMAGE, {"units": 4}, "/input", "3 dimensions"),
        ("gru", [2, 1, 4], {}, "/params/units", "required"),
        ("gru", [2, 1, 4], {"units": 2**24}, None, "too large"),
        ("reduce_sum", IMAGE, {"axes": [4]}, "/params/axes", "-4 to 3"),
        ("cumsum", IMAGE, {"axis": -5}, "/params/axis", "-4 to 3"),
        ("arg_min", IMAGE, {"to": "f32"}, "/params/to", "i32"),
        ("top_k", IMAGE, {}, "/params/k", "required"),
        ("top_k", IMAGE, {"k": 5}, "/params/k", "4 values"),
        ("layer_norm", IMAGE, {"epsilon": -1}, "/params/epsilon", "from 0"),
        ("group_norm", IMAGE, {"groups": 3}, "/params/groups", "divide"),
        ("instance_norm", [4], {}, "/input", "batch axis"),
        ("resize_bicubic", IMAGE, {}, "/params/size", "required"),
        ("cast", IMAGE, {"to": "f64"}, "/params/to", "bool"),
        ("broadcast", IMAGE, {"shape": [3]}, "/params/shape", "cannot be broadcast"),
        ("broadcast", [2**20, 1], {"shape": [2**20]}, None, "too large"),
        ("gather", IMAGE, {"axis": 4}, "/params/axis", "-4 to 3"),
    ],
)
def test_bad_parameters(daemon, op, shape, params, pointer, words):
    problem = daemon.refused({"op": op, "input": shape, "params": params})
    assert words in problem["detail"]
    assert pointer is None or problem["pointer"] == pointer


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"op": "attention", "tensors": {"keys": {"shape": [8, 3]}}}, "[...,k,d]"),
        (
            {"op": "attention", "params": {"masked": True}, "tensors": {"mask": {"shape": [3]}}},
            "mask",
        ),
        ({"op": "gather", "tensors": {"indices": {"shape": [1] * 4}}}, "more than 6 axes"),
        ({"op": "gather", "tensors": {"indices": {"fill": 0.5}}}, "whole number"),
        ({"op": "gather_elements", "tensors": {"indices": {"shape": [4]}}}, "input's shape"),
        ({"op": "where", "tensors": {"condition": {"shape": [3]}}}, "do not broadcast"),
        ({"op": "where", "tensors": {"condition": {"fill": 2}}}, "from 0 to 1"),
        ({"op": "layer_norm", "tensors": {"weights": {"shape": [3]}}}, "[4]"),
        ({"op": "add", "dtype": "i32", "params": {"activation": "relu"}}, "no activation"),
        ({"op": "softmax", "dtype": "i64"}, "not i64"),
    ],
)
def test_bad_operands(daemon, job, words):
    assert words in daemon.refused({"input": IMAGE, **job})["detail"]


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
