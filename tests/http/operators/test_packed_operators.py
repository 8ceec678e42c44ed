"""Products and gathers on each type of GGUF block, against the gguf package's unpacking."""

import gguf
import numpy as np
import pytest
from support.generated_jobs import ONCE, assert_matches, run_generated
from support.mock_driver import MockDriver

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


def stacked_job(name, *shapes, **params):
    constants = [{"name": f"w{i}", "shape": shape} for i, shape in enumerate(shapes)]
    inputs = ["x", *(constant["name"] for constant in constants)]
    layer = {"op": "packed_matmul", "inputs": inputs, "params": {"type": name, **params}}
    graph = {"inputs": [{"name": "x", "shape": [2, 256]}], "constants": constants}
    return {"graph": graph | {"layers": [layer]}}


@pytest.mark.parametrize(("name", "row_bytes"), [("q4_0", 144), ("q6_k", 210)])
@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_several_matrices_are_stacked(daemon, name, row_bytes, device):
    job = stacked_job(name, [5, row_bytes], [1, row_bytes], [3, row_bytes])
    ran = run_generated(daemon, job | {"device": device}, ["x", "w0", "w1", "w2"])
    rows, *matrices = ran.operands
    assert_matches(ran.output, rows @ unpacked(np.concatenate(matrices), name).T, "f32")


@pytest.mark.parametrize(
    ("shapes", "params", "words"),
    [
        ([[4, 144], [4, 72]], {}, "144"),
        ([[4, 144], [2, 144]], {"n": 4}, "n is 4"),
        ([[4, 144]] * 4, {}, "inputs"),
    ],
)
def test_matrices_that_do_not_stack_are_refused(daemon, shapes, params, words):
    assert words in daemon.refused(stacked_job("q4_0", *shapes, **params) | ONCE)["detail"]


def test_a_decode_step_keeps_small_inputs_beside_an_outlier(make_daemon, tmp_path):
    """With 8-bit codes, all but the outliers would be rounded to 0."""
    extension = "cl_arm_integer_dot_product_accumulate_int8"
    driver = MockDriver(tmp_path, name="Mali-G610", type="gpu", extensions=extension)
    values = np.random.default_rng(0).uniform(-1, 1, 256)
    values[::32] = 300
    job = {
        "op": "packed_matmul",
        "input": [1, 256],
        "params": {"n": 64},
        "tensors": {"input": {"values": values.tolist()}},
        "device": "cl0",
        "variant": "packed/q2",
    }
    ran = run_generated(make_daemon(**driver.daemon_options()), job, ["weights"])
    assert ran.job["result"]["layers"][1]["arithmetic"] == "arm_dot_acc"
    weights = unpacked(ran.operands[0], "q4_0")
    half_a_step = 300 / 2**16
    assert (np.abs(ran.output - weights @ values) < half_a_step * np.abs(weights).sum(1)).all()
