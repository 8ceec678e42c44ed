"""bool, i32 and i64 tensors, wherever a user meets a tensor."""

import io

import numpy as np
import pytest
from models.onnx_model import OnnxModel
from support.cli import QUICK, Cli
from support.generated_jobs import NUMPY_TYPES, ONCE

SHAPE = [1, 2, 1, 3]
VALUES = {
    "bool": [True, False, False, True, True, True],
    "i32": [-(2**31), 2**31 - 1, 0, 1, 2**24 + 1, -5],
    "i64": [-(2**53), 2**53 - 1, 0, 1, 2**32 + 1, -5],
}


def copying(dtype, **tensors):
    same = {"perm": [0, 1, 2, 3]}
    job = {"op": "permute", "params": same, "input": SHAPE, "dtype": dtype, "layout": "nchw"}
    return {**job, "tensors": tensors, **ONCE}


@pytest.mark.parametrize("dtype", VALUES)
def test_values_go_in_and_come_out_in_every_form(daemon, dtype):
    array = np.array(VALUES[dtype], NUMPY_TYPES[dtype]).reshape(SHAPE)
    archive = io.BytesIO()
    np.savez_compressed(archive, array)
    files = {"npy": array, "npz": archive.getvalue(), "raw": array.tobytes()}
    files["doubles"] = array.astype(">f8")
    sources = [{"file": daemon.upload(f"whole.{n}", file)["name"]} for n, file in files.items()]
    for source in [*sources, {"values": VALUES[dtype]}]:
        job = daemon.run(copying(dtype, input=source, output=source))
        assert job["result"]["verify"]["expected"]["status"] == "passed"
        for name in ("input", "output"):
            np.testing.assert_array_equal(daemon.tensor(job, name), array, strict=True)
    assert daemon.tensor_bytes(job, layout="nhwc") == array.transpose(0, 2, 3, 1).tobytes()
    output = job["result"]["outputs"][0]
    assert (output["dtype"], output["exact"]) == (dtype, True)
    assert (output["stats"]["min"], output["stats"]["max"]) == (array.min(), array.max())


@pytest.mark.parametrize("dtype", VALUES)
def test_an_output_that_is_off_by_one_fails(daemon, dtype):
    wrong = [
        VALUES[dtype][0],
        *(abs(value - 1) for value in VALUES[dtype][1:2]),
        *VALUES[dtype][2:],
    ]
    job = daemon.finish(copying(dtype, input={"values": VALUES[dtype]}, output={"values": wrong}))
    assert "1 of the 6 values" in job["error"]["detail"]


def test_all_64_bits_of_a_file_count(daemon):
    array = np.full(SHAPE, 2**62 + 1, np.int64)
    daemon.upload("wide.npy", array)
    daemon.upload("wide-less-1.npy", array - 1)
    job = daemon.run(copying("i64", input={"file": "wide.npy"}))
    np.testing.assert_array_equal(daemon.tensor(job), array)
    wrong = copying("i64", input={"file": "wide.npy"}, output={"file": "wide-less-1.npy"})
    assert daemon.finish(wrong)["state"] == "failed"


@pytest.mark.parametrize(
    ("dtype", "content", "words"),
    [
        ("bool", bytes([0, 1, 2, 0, 0, 0]), "element 2 is 2, but a bool is 0 or 1"),
        ("bool", np.full(6, 0.5), "a bool is 0 or 1"),
        ("i32", np.full(6, 2**31), "not a whole i32"),
        ("i64", np.full(6, 1.5), "not a whole i64"),
    ],
)
def test_a_value_that_the_type_cannot_hold_is_named(daemon, dtype, content, words):
    daemon.upload("unfit", content)
    assert words in daemon.refused(copying(dtype, input={"file": "unfit"}))["detail"]


def test_a_model_gets_valid_token_ids_and_a_mask_of_ones(daemon):
    net = OnnxModel()
    ids, mask = (net.input(1, 200, dtype=np.int64) for _ in range(2))
    rows = net("Gather", net.weights(7, 1), ids)
    weights = net("Unsqueeze", net("Cast", mask, to=1), net.integers([2]))
    daemon.upload("tokens.onnx", net.case(net("Mul", rows, weights)).model)
    job = daemon.run({"model": "tokens.onnx", **ONCE})
    assert set(daemon.tensor(job, ids).flat) == set(range(7))
    assert set(daemon.tensor(job, mask).flat) == {1}


def test_the_client_runs_and_shows_them(daemon, tmp_path):
    np.save(tmp_path / "expected.npy", np.array([True, False, False]))
    values = ("--set", "tensors.input.values=1,2,3", "--set", "tensors.input2.fill=2")
    job = ("less", "--dtype", "i64", "--input", 3, *values, "--expect", "expected.npy")
    assert "3 bool" in Cli(daemon.url, tmp_path)("run", *job, *QUICK).out
