"""A job's `inputs`: shapes for the inputs that a model leaves open."""

import json
from urllib.parse import urlencode

import numpy as np
import pytest
from models.case import assert_outputs, job_for, outputs_of
from models.onnx_model import OnnxModel, run_onnxruntime
from support.cli import QUICK, Cli

ONCE = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}}
PAST = "past_key_values.0.key"


def decoder(past, new=2):
    """Appends to a key-value cache."""
    net = OnnxModel()
    x = net.input(1, 3, new, 4, stated=[1, 3, "new", 4])
    net.input(1, 3, past, 4, stated=[1, 3, "past", 4])
    net.graph.input[1].name = PAST
    net.inputs[PAST] = net.inputs.pop("x1")
    return net.case(net("Softmax", net("Concat", PAST, x, axis=2), axis=2))


def shapes_of(case):
    return {name: list(values.shape) for name, values in case.inputs.items()}


@pytest.fixture
def model(daemon):
    daemon.upload("decoder.onnx", decoder(1).model)
    return {"model": "decoder.onnx", **ONCE}


@pytest.mark.parametrize("past", [0, 5])
def test_each_open_input_gets_its_shape(daemon, past):
    case = decoder(past)
    job = daemon.run(job_for(daemon, case, inputs=shapes_of(case)))
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    assert job["request"]["inputs"] == shapes_of(case)
    assert daemon.run(job["request"])["workload"] == job["workload"]


def test_an_empty_input_takes_empty_data_and_no_other(daemon, model):
    request = {**model, "inputs": shapes_of(decoder(0))}
    daemon.upload("empty.npy", np.zeros((1, 3, 0, 4), np.float32))
    for data in ({"file": "empty.npy"}, {"values": []}):
        job = daemon.run({**request, "tensors": {PAST: data}})
        assert job["result"]["outputs"][0]["shape"] == [1, 3, 2, 4]
    refusal = daemon.refused({**request, "tensors": {PAST: {"values": [1]}}})
    assert refusal["pointer"] == f"/tensors/{PAST}"


@pytest.mark.parametrize("past", [0, 5])
def test_shapes_are_in_the_order_of_the_layout(daemon, past):
    case = decoder(past)
    (expected,) = run_onnxruntime(case).values()
    case.inputs = {name: values.transpose(0, 2, 3, 1) for name, values in case.inputs.items()}
    job = daemon.run(job_for(daemon, case, inputs=shapes_of(case), layout="nhwc"))
    np.testing.assert_allclose(daemon.tensor(job), expected.transpose(0, 2, 3, 1), atol=1e-6)


def test_the_workload_follows_the_shapes_and_not_their_spelling(daemon, model):
    def workload(inputs, **more):
        return daemon.run({**model, "inputs": inputs, **more})["workload"]

    first = workload({"x0": [1, 3, 2, 4], PAST: [1, 3, 5, 4]})
    assert workload({PAST: ["1", 3.0, 5, 4], "x0": [1, 3, 2, 4], "unset": None}) == first
    assert workload({"x0": [1, 3, 2, 4], PAST: [1, 3, 6, 4]}) != first
    assert workload({}, model="lenet") == workload(None, model="lenet")


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({}, "/input", f'"{PAST}" [1,3,"past",4]'),
        ({"input": [1, 3, 2, 4], "inputs": {PAST: [1, 3, 5]}}, "/inputs", "has 3 axes"),
        ({"input": [1, 3, 2, 4], "inputs": {PAST: [1, 2, 5, 4]}}, "/inputs", "fixes axis 1 at 3"),
        ({"input": [1, 3, 2, 4], "inputs": {"x0": [1, 3, 1, 4]}}, "/inputs", "and `input`"),
        ({"inputs": {"past": [1]}}, "/inputs", f'no input "past"; it has x0, {PAST}'),
        ({"inputs": [[1, 3]]}, "/inputs", "shapes by name"),
        ({"inputs": {"a/b": 3}}, "/inputs/a~1b", "a shape is a list"),
        ({"inputs": {"x0": [1] * 7}}, "/inputs/x0", "up to 6"),
        ({"inputs": {"x0": [1, -1]}}, "/inputs/x0/1", "must be from 0"),
        ({"inputs": {"x0": [2**20, 2**20]}}, "/inputs/x0", "too large"),
        ({"inputs": {"input": [1, 28, 28, 1]}, "model": "lenet"}, "/inputs", "uploaded models"),
    ],
)
def test_a_wrong_shape_is_named(daemon, model, fields, pointer, words):
    refusal = daemon.refused({**model, **fields})
    assert (refusal["pointer"], words in refusal["detail"]) == (pointer, True), refusal


def test_a_model_is_described_with_its_open_inputs(daemon, model):
    path = f"/v1/models/{model['model']}"
    assert '"x0" [1,3,"new",4]' in daemon.request("GET", path).expect(422)["detail"]
    described = daemon.get(path, input="[1,3,2,4]", inputs=json.dumps({PAST: [1, 3, 7, 4]}))
    assert described["open_inputs"] == {"x0": [1, 3, "new", 4], PAST: [1, 3, "past", 4]}
    assert described["outputs"][0]["shape"] == [1, 3, 9, 4]
    refusal = daemon.request("GET", f"{path}?{urlencode({'inputs': '{'})}").expect(422)
    assert refusal["pointer"] == "/inputs"


def test_a_sweep_reaches_an_input_whose_name_has_dots(daemon, model):
    job = {**model, "inputs": shapes_of(decoder(1))}
    suite = daemon.run_suite({"job": job, "sweep": {f"inputs.{PAST}.2": [0, 3]}})
    outputs = [daemon.job(id)["result"]["outputs"][0] for id in suite["job_ids"]]
    assert [output["shape"][2] for output in outputs] == [2, 5]
    refusal = daemon.post("/v1/suites", {"job": job, "sweep": {f"inputs.{PAST}.2": [1, -1]}})
    assert refusal.expect(422)["pointer"] == f"/sweep/inputs.{PAST}.2/1"


def test_the_client_has_an_option(daemon, model, tmp_path):
    shapes = ("--shape", "x0=1x3x2x4", "--shape", f"{PAST}=1,3,0,4")
    job = Cli(daemon.url, tmp_path)("run", model["model"], *shapes, "--json", *QUICK).json
    assert job["request"]["inputs"] == shapes_of(decoder(0))


@pytest.mark.parametrize("name", ["values", "image"])
def test_an_input_may_have_the_name_of_a_field(daemon, tmp_path, name):
    net = OnnxModel()
    net.input(3, stated=["n"])
    net.graph.input[0].name = name
    daemon.upload("named.onnx", net.case(net("Relu", name)).model)
    request = json.dumps({"model": "named.onnx", "inputs": {name: ["3"]}})
    Cli(daemon.url, tmp_path)("run", request, *QUICK)
    assert daemon.get("/v1/jobs", limit=1)["jobs"][0]["request"]["inputs"] == {name: [3]}
