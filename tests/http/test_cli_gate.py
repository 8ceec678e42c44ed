"""nnbench compare as a gate: outputs, pairing, baselines in files, and budgets."""

import json

import numpy as np
import pytest
from support import Daemon
from support.cli import QUICK, Cli
from support.detectors import BRIEF, DETECTOR, detections, retrained_suites

ANY_TIME = ("--threshold", 1e9)
DRIVER = "OpenCL 3.0 v1.r32p1-01eac0." + "0123456789abcdef" * 8


@pytest.fixture(scope="module")
def board():
    with Daemon(opencl=False) as daemon:
        yield daemon


@pytest.fixture
def cli(board, tmp_path):
    return Cli(board.url, tmp_path)


@pytest.fixture(scope="module")
def suites(board):
    return retrained_suites(board)


def job_giving(board, values, **fields):
    """The id of a job whose output is `values`, which are not negative."""
    board.upload("values.npy", values)
    request = {"op": "relu", "input": values.shape, "tensors": {"input": {"file": "values.npy"}}}
    return board.run(request | {"device": "cpu", "measure": {"runs": 1}} | fields)["id"]


def save(cli, name, *what, edit=None):
    cli("show", *what, "--output", name)
    if edit:
        document = json.loads((cli.folder / name).read_text())
        for job in document.get("jobs", [document]):
            edit(job["result"])
        (cli.folder / name).write_text(json.dumps(document))
    return name


def forget_slices(result):
    for output in result["outputs"]:
        del output["slices"]


@pytest.mark.parametrize(("dtype", "rounding"), [("f32", 1e-5), ("f16", 2e-3)])
def test_scores_are_not_drowned_by_coordinates(cli, board, dtype, rounding):
    found = detections(2000)
    noise = 1 + rounding * np.random.default_rng(1).standard_normal(found.shape, np.float32)
    one_more = found.copy()
    one_more[0, 17, 1234] = 0.95
    a, rounded, blind, changed = (
        job_giving(board, values, dtype=dtype)
        for values in (found, found * noise, detections(0), one_more)
    )
    assert cli("compare", a, rounded, "--strict", "--json", *ANY_TIME).json["outputs_match"]
    assert "along axis 1 it differs at 4 to 83;" in cli("compare", a, blind, code=5).out
    text = cli("compare", a, changed, code=5).out
    assert "axis 1 it differs at 17; at 17 the maximum went from 0.6" in text
    assert len(json.dumps(board.job(a)["result"]["outputs"][0]["slices"])) < 2300


def test_a_difference_is_placed_in_the_jobs_own_layout(cli, board):
    values = np.ones((1, 6, 5, 7), np.float32)
    a = job_giving(board, values, layout="nchw")
    values[:, 2] = 3
    text = cli("compare", a, job_giving(board, values, layout="nchw"), code=5).out
    assert "along axis 1 it differs at 2; at 2 the minimum went from 1 to 3" in text


def test_results_without_slices_never_match_without_evidence(cli, board):
    found, blind, halved = (
        job_giving(board, values) for values in (detections(200), detections(0), detections(0) / 2)
    )
    old = save(cli, "old.json", found, edit=forget_slices)
    assert cli("compare", old, found, "--strict", "--json").json["outputs_match"] is True
    assert cli("compare", old, blind, "--json", *ANY_TIME).json["outputs_match"] is None
    assert "could not be compared" in cli("compare", old, blind, "--strict", *ANY_TIME, code=6).out
    cli("compare", old, blind, "--strict", "--ignore-outputs", *ANY_TIME)
    assert "its max went from" in cli("compare", old, halved, code=5).out

    def damage(result):
        result["outputs"][0]["slices"]["axes"][0]["values"] = "?" * 16

    cli(
        "compare",
        save(cli, "damaged.json", found, edit=damage),
        blind,
        "--strict",
        *ANY_TIME,
        code=6,
    )


def test_a_retrained_model_is_paired_by_name_and_its_repeats_are_pooled(cli, board, suites):
    a, b = suites
    ids = ("--suite", a["id"], b["id"])
    comparison = cli("compare", *ids, "--json", code=5).json
    assert comparison == board.get("/v1/compare", kind="suite", a=a["id"], b=b["id"])
    model, relu = comparison["groups"]
    assert (model["a"], model["b"]) == (a["job_ids"][::2], b["job_ids"][::3])
    assert (model["paired_by"], model["regression"], relu["paired_by"]) == (
        "name",
        True,
        "workload",
    )
    times = [board.job(job)["result"]["timing"]["wall_ms"]["median"] for job in model["b"]]
    assert model["b_ms"] == pytest.approx(np.exp(np.log(times).mean()))
    assert comparison["unpaired"] == {"a": [], "b": b["job_ids"][2::3]}

    cli("compare", *ids, "--ignore-outputs", code=4)
    cli("compare", *ids, "--ignore-outputs", *ANY_TIME)
    strict = cli("compare", *ids, "--ignore-outputs", "--strict", *ANY_TIME, code=6)
    assert f"B's job {b['job_ids'][2]}: softmax 1x91" in strict.out


def test_a_history_follows_a_model_across_retraining(cli, board, suites):
    a, b = suites
    ids = a["job_ids"][::2] + b["job_ids"][::3]
    for job in (ids[0], ids[-1]):
        (series,) = cli("history", job, "--json").json["series"]
        assert [point["id"] for point in series["points"]] == ids
    (series,) = cli("history", ids[0], "--limit", 4, "--json").json["series"]
    assert [point["id"] for point in series["points"]] == ids[-4:]
    before, after = (board.job(job)["files"][DETECTOR] for job in (ids[0], ids[-1]))
    text = cli("history", ids[0]).out
    assert f"files.{DETECTOR}: {before} to {after}" in text
    assert "boxes: along axis 1 it differs at 4 to 83" in text


def test_either_side_may_be_a_file(cli, suites):
    a, b = (suite["id"] for suite in suites)
    file_a, file_b = save(cli, "a.json", "--suite", a), save(cli, "b.json", "--suite", b)
    expected = cli("compare", "--suite", a, b, "--json", code=5).json
    for sides in ((file_a, b), (a, file_b), (file_a, file_b)):
        assert cli("compare", *sides, "--json", code=5).json == expected

    first, second = (suite["job_ids"][0] for suite in suites)
    job_file = save(cli, "job.json", second)
    cli("compare", first, job_file, "--ignore-outputs", code=4)
    assert "holds a job" in cli("compare", file_a, job_file, code=2).err


def test_what_changed_is_named_in_full(cli, suites):
    suite = suites[0]["id"]
    old = save(
        cli, "a.json", "--suite", suite, edit=lambda r: r["environment"].update(driver=DRIVER)
    )
    assert cli("compare", old, suite).out.count(f"environment.driver: {DRIVER} to ") == 1


@pytest.mark.parametrize(
    "content",
    [None, "", "[]", '{"op": "relu"}', '{"id": 1, "state": "done", "jobs": [7]}'],
)
def test_a_file_without_results_is_refused(cli, content):
    if content is not None:
        (cli.folder / "bad.json").write_text(content)
    assert "bad.json" in cli("compare", "bad.json", 1, code=2).err


def test_budgets(cli, board):
    relu = ("relu", "--input", "1,4096", *QUICK)
    within = cli("run", *relu, "--budget", 1e6, "--json").json
    over = cli("run", *relu, "--budget", 1e-5, "--json", code=4)
    assert "over its budget of 1e-05 ms" in over.err and over.json["state"] == "done"
    assert over.json["workload"] == within["workload"]
    cli("show", over.json["id"], "--wait", code=4)
    cli("compare", within["id"], over.json["id"], *ANY_TIME, code=4)
    cli("compare", over.json["id"], within["id"], *ANY_TIME)
    cli("suite", *relu, "--repeat", 2, "--budget", 1e-5, code=4)

    plain = board.run({"op": "relu", "input": [1, 4096], **BRIEF})
    assert "budget_ms" not in plain["request"]
    median = plain["result"]["timing"]["wall_ms"]["median"]
    cli("compare", plain["id"], plain["id"], "--budget", median * 1.01)
    cli("compare", plain["id"], plain["id"], "--budget", f"{median * 0.99}ms", code=4)
    assert "--budget" in cli("compare", 1, 1, "--budget", 0, code=2).err
    assert "budget_ms" in cli("run", *relu, "--budget", -1, code=2).err


def test_one_run_has_no_interval(cli, board):
    job = job_giving(board, np.ones((1, 9), np.float32), profile=True)
    assert board.job(job)["result"]["timing"]["wall_ms"]["ci95"] is None
    assert "95%" not in cli("show", job).out
    (metrics,) = cli("show", job, "--format", "bencher").json.values()
    assert list(metrics["latency"]) == ["value"]
