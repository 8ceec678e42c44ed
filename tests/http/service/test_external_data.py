"""ONNX models whose weights are another upload."""

import hashlib
import json

import numpy as np
import onnx
import pytest
from models.case import assert_outputs, job_for, outputs_of
from models.onnx_model import OnnxModel, run_onnxruntime
from support.cli import QUICK, Cli
from support.external_data import ONES, external_model, weights_of, write_external_model

JOB = {"model": "a.onnx", "device": "cpu", "measure": {"runs": 1, "warmup": 0}, **ONES}
FILL = ("--set", "tensors.x.fill=1", "--json", *QUICK)


@pytest.fixture
def board(make_daemon):
    return make_daemon(opencl=False)


def weight(job):
    return job["result"]["outputs"][0]["stats"]["mean"]


def doubts(job):
    return [w["detail"] for w in job["result"]["warnings"] if w["code"] == "data_file_mismatch"]


@pytest.mark.parametrize("one_file", [True, False])
def test_what_onnx_saves_runs_as_on_onnx_runtime(daemon, tmp_path, one_file):
    net = OnnxModel()
    shift = net("Constant", value=onnx.numpy_helper.from_array(np.float32([[[1]], [[2]]]), "shift"))
    case = net.case(
        net("Add", net.conv(net.conv(net.input(1, 3, 6, 6), 4, 3, 3, 3), 2, 4, 1, 1), shift)
    )
    onnx.save(
        onnx.load_from_string(case.model),
        tmp_path / "saved.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        location="saved.onnx.data",
        size_threshold=0,
        convert_attribute=True,
    )
    request = {**job_for(daemon, case), "model": "saved.onnx"}
    job = Cli(daemon.url, tmp_path)("run", json.dumps(request), "--json").json
    assert_outputs(outputs_of(daemon, job), run_onnxruntime(case))
    data = sorted(path.name for path in tmp_path.iterdir() if path.name != "saved.onnx")
    assert len(data) == (1 if one_file else 5) and set(data) < set(job["files"])
    assert sorted(daemon.get("/v1/models/saved.onnx")["data_files"]) == data
    assert not doubts(job)
    layers = daemon.post("/v1/suites", {"layers_of": {"model": "saved.onnx"}, "dry_run": True})
    assert "conv2d" in [layer["op"] for layer in layers.expect(200)["jobs"]]


def test_a_queued_job_keeps_its_data_and_other_data_is_another_workload(board):
    board.upload("a.onnx", external_model("w.bin"))
    board.post("/v1/drain").expect(200)
    jobs = []
    for value in (2, 3):
        sha256 = board.upload("w.bin", weights_of(value))["sha256"]
        jobs.append(board.submit(JOB))
        assert jobs[-1]["files"]["w.bin"] == sha256
    board.request("DELETE", "/v1/files/w.bin").expect(204)
    board.restart().post("/v1/resume").expect(200)
    ended = [board.wait(job) for job in jobs]
    assert [weight(job) for job in ended] == [2, 3]
    assert [job["workload"] for job in ended] == [job["workload"] for job in jobs]
    assert jobs[0]["workload"] != jobs[1]["workload"]


def test_missing_or_short_data_is_named(board):
    board.upload("a.onnx", external_model("w.bin"))
    for request, pointer in [
        (JOB, "/model"),
        ({"model": "lenet", "versus": {"model": "a.onnx"}}, "/versus/model"),
    ]:
        refusal = board.post("/v1/jobs", request).expect(422)
        assert (
            refusal["pointer"] == pointer and '"w.bin" has not been uploaded' in refusal["detail"]
        )
    assert '"w.bin"' in board.request("GET", "/v1/models/a.onnx").expect(422)["detail"]
    for content, words in [(weights_of(1, 3), "has 12 bytes"), (b"", "empty")]:
        board.upload("w.bin", content)
        detail = board.refused(JOB)["detail"]
        assert '"w.bin"' in detail and words in detail


def test_a_location_names_nothing_but_an_upload(board):
    outside = board.folder / "w.bin"
    outside.write_bytes(weights_of(9))
    locations = [str(outside), "../../w.bin", "..\\..\\w.bin", "sub/w.bin"]
    for location in [*locations, "..", "sub/", ""]:
        board.upload("a.onnx", external_model(location))
        assert board.refused(JOB)["pointer"] == "/model"
    board.upload("w.bin", weights_of(2))
    for location in locations:
        board.upload("a.onnx", external_model(location))
        assert weight(board.run(JOB)) == 2


def test_two_data_files_of_one_base_name_are_refused(board):
    model = onnx.load_from_string(external_model("a/w.bin"))
    model.graph.initializer.append(
        onnx.load_from_string(external_model("b/w.bin")).graph.initializer[0]
    )
    model.graph.initializer[1].name = model.graph.node[0].input[0] = "v"
    board.upload("a.onnx", model.SerializeToString())
    board.upload("w.bin", weights_of(2))
    assert '"a/w.bin" and "b/w.bin" have one base name' in board.refused(JOB)["detail"]


def test_damaged_data_is_noticed(board):
    board.upload("a.onnx", external_model("w.bin"))
    stored = board.state_dir / "files" / board.upload("w.bin", weights_of(2))["sha256"]
    board.run(JOB)
    stored.write_bytes(weights_of(3))
    assert '"w.bin" has changed on disk' in board.finish(JOB)["error"]["detail"]
    stored.write_bytes(weights_of(2, 1))
    assert '"w.bin"' in board.post("/v1/jobs", {**JOB, "seed": 1}).expect(409)["detail"]
    board.upload("w.bin", weights_of(2))
    assert weight(board.run(JOB)) == 2


def test_data_that_does_not_suit_the_model_gives_a_warning(board):
    checksum = hashlib.sha1(weights_of(2)).hexdigest()
    board.upload("a.onnx", external_model("w.bin", checksum=checksum))
    for content, words in [(weights_of(2, 5), "has 20 bytes"), (weights_of(3), "checksum")]:
        board.upload("w.bin", content)
        for _ in ("cold", "warm"):
            (doubt,) = doubts(board.run(JOB))
            assert words in doubt
    board.upload("w.bin", weights_of(2))
    assert not doubts(board.run(JOB))


def test_data_that_came_with_a_later_model_gives_a_warning(board):
    for name, value in [("a.onnx", 2), ("b.onnx", 3)]:
        board.upload(name, external_model("w.bin"))
        board.upload("w.bin", weights_of(value))
        assert not doubts(board.run({**JOB, "model": name}))
    (doubt,) = doubts(board.run(JOB))
    assert '"b.onnx"' in doubt

    board.upload("a.onnx+w.bin", weights_of(2))
    job = board.run({**JOB, "versus": {"model": "b.onnx"}})
    assert (weight(job), weight(job["result"]["versus"]), doubts(job)) == (2, 3, [])


def test_the_client_sends_each_model_its_own_data(board, tmp_path):
    cli = Cli(board.url, tmp_path)
    models = {"one/a.onnx": 2, "two/a.onnx": 3, "three/b.onnx": 4}
    for path, value in models.items():
        write_external_model(tmp_path / path, value, "data/w.bin")
    suite = cli("suite", "one/a.onnx", "--sweep", f"model={','.join(models)}", *FILL).json
    assert [weight(job) for job in suite["jobs"]] == list(models.values())

    for path in [*models, "one/a.onnx"]:
        job = cli("run", path, *FILL).json
        assert (weight(job), doubts(job)) == (models[path], [])
    assert "Uploaded" not in cli("run", "one/a.onnx", *FILL).err
    board.upload("a.onnx+w.bin", weights_of(9))
    assert weight(cli("run", "one/a.onnx", *FILL).json) == 2


def test_the_client_sends_nothing_from_outside_the_models_folder(board, tmp_path):
    cli = Cli(board.url, tmp_path)
    (tmp_path / "private.bin").write_bytes(weights_of(9))
    (tmp_path / "models").mkdir()
    for location in ("../private.bin", str(tmp_path / "private.bin"), "absent.bin"):
        (tmp_path / "models/a.onnx").write_bytes(external_model(location))
        assert f"models/{location.split('/')[-1]}" in cli("run", "models/a.onnx", code=2).err
    assert not board.get("/v1/files")["files"]
