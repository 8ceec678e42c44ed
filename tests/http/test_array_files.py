"""Tensors and weights from files that NumPy wrote."""

import io
import zipfile

import numpy as np
import pytest

QUICK = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}, "keep": True}
VALUES = np.arange(24).reshape(1, 2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def npz(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def job_reading(daemon, content, **fields):
    daemon.upload("array", content)
    tensors = {"input": {"file": "array"}}
    return {**QUICK, "op": "reshape", "input": list(VALUES.shape), "tensors": tensors, **fields}


def read(daemon, content, **fields):
    return daemon.tensor(daemon.run(job_reading(daemon, content, **fields)), "input")


@pytest.mark.parametrize(
    "code", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "i1", ">i2", "<i4", ">i8", "u1", ">u4", "?"]
)
def test_every_type_and_order(daemon, code):
    array = ((VALUES - 12) * 1.25 if code[-2:-1] in ("f", "i") else VALUES).astype(code)
    np.testing.assert_array_equal(read(daemon, npy(array)), array)
    np.testing.assert_array_equal(read(daemon, npy(np.asfortranarray(array))), array)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(npy(VALUES, (2, 0)), id="version 2"),
        pytest.param(npy(VALUES, (3, 0)), id="version 3"),
        pytest.param(npy(VALUES.ravel()), id="flat"),
        pytest.param(npy(VALUES[0]), id="no batch axis"),
        pytest.param(npz(x=VALUES), id="stored"),
        pytest.param(npz(np.savez_compressed, x=VALUES), id="deflated"),
        pytest.param(VALUES.astype(np.uint8).tobytes(), id="raw"),
    ],
)
def test_every_container(daemon, content):
    np.testing.assert_array_equal(read(daemon, content, dtype="qasymm8"), VALUES)


def test_zip64(daemon, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    content = npz(np.savez_compressed, x=VALUES)
    assert b"PK\x06\x06" in content
    np.testing.assert_array_equal(read(daemon, content), VALUES)


def test_an_array_is_in_the_order_of_the_layout(daemon):
    job = daemon.run(job_reading(daemon, npy(VALUES), layout="nchw"))
    nhwc = daemon.tensor(job, "input", layout="nhwc")
    np.testing.assert_array_equal(nhwc, VALUES.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("content", "dtype", "cause"),
    [
        (npy(VALUES)[:-1], "f32", "truncated"),
        (npy(VALUES)[:40], "f32", "truncated"),
        (npy(VALUES.reshape(1, 4, 2, 3)), "f32", "[1,4,2,3]"),
        (npy(VALUES.astype(complex)), "f32", "c16"),
        (npy(VALUES.astype([("a", "f4")])), "f32", "records"),
        (npy(VALUES + np.nan), "f32", "nan"),
        (npy(VALUES * 3000), "f16", "element 22 is 66000"),
        (npy(VALUES / 2), "qasymm8", "element 1 is 0.5"),
        (npy(VALUES * 6), "qasymm8_signed", "element 22 is 132"),
        (bytes(95), "f32", "96 bytes, not 95"),
        (npz(a=VALUES, b=VALUES), "f32", "2 arrays"),
        (npz(a=VALUES)[:-30], "f32", "truncated"),
        (npz(a=VALUES).replace(b"\x17" + bytes(7), b"\x18" + bytes(7)), "f32", "CRC"),
        (npz(np.savez_compressed, a=np.zeros(100_000)), "f32", "too many for 24 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(daemon, content, dtype, cause):
    assert cause in daemon.refused(job_reading(daemon, content, dtype=dtype))["detail"]


@pytest.mark.parametrize(("dtype", "share"), [("f32", 1e-6), ("qasymm8", 0.02), ("int8", 0.02)])
def test_trained_weights_in_each_type(daemon, dtype, share):
    random = np.random.default_rng(1)
    weights, bias = random.normal(size=(300, 24)), random.normal(size=300)
    daemon.upload("dense.npz", npz(**{"dense/weights": weights, "dense/bias": bias}))
    graph = {
        "inputs": [{"name": "x", "shape": [1, 24]}],
        "layers": [
            {"name": "dense", "op": "fully_connected", "inputs": ["x"], "params": {"units": 300}}
        ],
        "outputs": ["dense"],
    }
    x = random.normal(size=24)
    request = {**QUICK, "graph": graph, "weights": "dense.npz", "dtype": dtype}
    job = daemon.run({**request, "tensors": {"x": {"values": x.tolist()}}})
    output = job["result"]["outputs"][0]
    actual = daemon.tensor(job)[0].astype(float)
    if dtype != "f32":
        actual = (actual - output["zero_point"]) * output["scale"]
    expected = weights @ x + bias
    np.testing.assert_allclose(actual, expected, atol=share * np.abs(expected).max())
