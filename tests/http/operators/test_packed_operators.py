"""Products and gathers on each type of GGUF block, against the gguf package's unpacking."""

import gguf
import numpy as np
import pytest
from support.generated_jobs import ONCE, assert_matches, run_generated

TYPES = ["f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q4_k", "q5_k", "q6_k"]


def unpacked(blocks, name):
    return gguf.dequantize(blocks, gguf.GGMLQuantizationType[name.upper()]).astype(np.float64)


def check_product(daemon, name, dtype, **more):
    job = {"op": "packed_matmul", "input": [3, 512], "params": {"n": 7, "type": name}}
    ran = run_generated(daemon, {**job, "dtype": dtype, **more}, ["input", "weights"])
    rows, blocks = ran.operands
    assert 0.1 < ran.output.std() < 2
    assert_matches(ran.output, rows @ unpacked(blocks, name).T, dtype)


@pytest.mark.parametrize("name", TYPES)
def test_a_product_matches(daemon, name):
    check_product(daemon, name, "f32")
    check_product(daemon, name, "f16")


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_a_gather_unpacks_exactly_and_keeps_to_the_matrix(daemon, name, device):
    job = {
        "op": "packed_gather",
        "dtype": "i32",
        "input": [6],
        "params": {"n": 5, "k": 512, "type": name},
        "tensors": {"input": {"values": [3, 0, -1, 5, -(2**31), 2**31 - 1]}},
        "device": device,
    }
    ran = run_generated(daemon, job, ["weights"])
    np.testing.assert_array_equal(ran.output, unpacked(ran.operands[0], name)[[3, 0, 4, 4, 0, 4]])


def test_a_product_matches_on_opencl(daemon):
    check_product(daemon, "q4_k", "f32", device="cl0")


@pytest.mark.parametrize(("name", "depth", "multiple"), [("f16", 48, 32), ("q6_k", 576, 256)])
def test_rows_must_be_whole_blocks(daemon, name, depth, multiple):
    job = {"op": "packed_matmul", "input": [1, depth], "params": {"n": 4, "type": name}, **ONCE}
    reply = daemon.request("POST", "/v1/jobs", job)
    assert reply.status == 422
    assert f"multiple of {multiple}" in reply.body.decode()
