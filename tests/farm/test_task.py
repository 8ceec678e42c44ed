"""What runs on a board, without Slurm: a task, the node line, and the LAVA definition."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import wait_until
from support.external_data import external_model, weights_of, write_external_model
from support.fleet import QUANTIZED_JOB
from support.mock_driver import MockDriver

EXAMPLES = Path(__file__).resolve().parents[2] / "systemd" / "farm"
SLOW_JOB = QUANTIZED_JOB | {"measure": {"duration_s": 1000}}
SINFO_LINE = "row|a|idle|boards*|nnbench,kind-a|none"


def store_plan(hub, jobs, files=None):
    hub.upload(
        "farm-1.json", json.dumps({"version": 1, "jobs": jobs, "files": files or {}}).encode()
    )


def task(board, *more):
    return ("farm", "task", "farm-1", "--url", board.url, *more)


@pytest.fixture
def start(cli):
    started = []

    def start_one(*arguments):
        started.append(subprocess.Popen(cli.command(*arguments), env=cli.env))
        return started[-1]

    yield start_one
    for process in started:
        process.kill()
        process.wait()


def seeds(daemon):
    return sorted(job["request"]["seed"] for job in daemon.get("/v1/jobs")["jobs"])


def test_a_task_runs_its_shard_once(hub, cli, make_board):
    store_plan(hub, [QUANTIZED_JOB | {"seed": seed} for seed in range(5)])
    first, second = make_board("first"), make_board("second")
    cli(*task(first, "--shard", 1, "--shards", 2))
    assert seeds(hub) == [1, 3]
    assert all(job["request"]["lease"] for job in first.get("/v1/jobs")["jobs"])
    assert not first.get("/v1/leases")["leases"]
    cli(*task(second, "--shard", 1, "--shards", 2))
    assert not seeds(second)
    cli(*task(second, "--shard", 1, "--shards", 2, "--group", 1))
    assert seeds(hub) == [1, 1, 3, 3]


def test_a_first_attempt_that_comes_back_changes_nothing(hub, cli, make_board, start):
    store_plan(hub, [QUANTIZED_JOB])
    dying, other = make_board("dying"), make_board("other")
    dying.post("/v1/drain").expect(200)
    attempt = start(*task(dying))
    (job,) = wait_until(lambda: dying.get("/v1/jobs")["jobs"])
    attempt.kill()
    attempt.wait()
    dying.post("/v1/resume").expect(200)
    assert dying.wait(job)["state"] == "done"

    cli(*task(other))
    assert cli("farm", "push", "--url", dying.url, "--json").json["boards"][0]["repeated"] == 1
    assert [job["board"] for job in hub.get("/v1/jobs")["jobs"]] == ["other"]


def test_a_task_waits_for_a_lease_and_takes_another_if_it_loses_its_own(hub, make_board, start):
    store_plan(hub, [QUANTIZED_JOB])
    board = make_board("a")
    board.post("/v1/drain").expect(200)
    held = board.post("/v1/leases", {"device": "cpu", "owner": "someone"}).expect(201)
    attempt = start(*task(board))
    assert not board.get("/v1/jobs")["jobs"]
    board.request("DELETE", f"/v1/leases/{held['id']}").expect(204)
    (job,) = wait_until(lambda: board.get("/v1/jobs")["jobs"])
    board.request("DELETE", f"/v1/leases/{job['request']['lease']}").expect(204)
    board.post("/v1/resume").expect(200)
    assert attempt.wait(120) == 0
    assert [job["state"] for job in board.get("/v1/jobs")["jobs"]] == ["done", "cancelled"]
    assert len(seeds(hub)) == 1


def test_a_cancelled_task_leaves_the_board_free(hub, make_board, start):
    store_plan(hub, [SLOW_JOB])
    board = make_board("a")
    attempt = start(*task(board))
    (job,) = wait_until(lambda: board.get("/v1/jobs", state="running")["jobs"])
    attempt.terminate()
    attempt.wait(120)
    assert board.wait(job)["state"] == "cancelled"
    assert not board.get("/v1/leases")["leases"]


def test_a_task_brings_only_files_that_the_board_lacks(hub, cli, make_board):
    board = make_board("a")
    sha256 = hub.upload("x.npy", np.full((1, 4), 7, np.float32))["sha256"]
    hub.upload(f"farm-{sha256}", np.full((1, 4), 7, np.float32))
    board.upload("x.npy", np.zeros((1, 4), np.float32))
    job = {"op": "relu", "input": [1, 4], "tensors": {"input": {"file": "x.npy"}}}
    store_plan(hub, [job | {"measure": {"runs": 1}}] * 2, {"x.npy": sha256})
    assert cli(*task(board)).err.count("Uploaded") == 1
    assert hub.job(2)["result"]["outputs"][0]["stats"]["min"] == 7

    hub.upload(f"farm-{sha256}", b"something else")
    assert "not the one" in cli(*task(make_board("b"), "--group", 1), code=2).err


def test_models_reach_a_board_with_their_own_data(hub, cli, make_board, tmp_path):
    for program, output in [("sinfo", SINFO_LINE), ("sbatch", "1")]:
        (tmp_path / program).write_text(f"#!/bin/sh\ncat >/dev/null\necho '{output}'\n")
        (tmp_path / program).chmod(0o755)
    write_external_model(tmp_path / "one/a.onnx", 2)
    write_external_model(tmp_path / "two/a.onnx", 3)
    hub.upload("on-hub.onnx", external_model("weights.bin"))
    hub.upload("weights.bin", weights_of(4))
    run = cli(
        *("farm", "run", "one/a.onnx", "two/a.onnx", "on-hub.onnx", "--no-wait"),
        *("--set", "tensors.x.fill=1", "--runs", 1),
        env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
    ).out.strip()
    cli("farm", "task", run, "--url", make_board("a").url)
    outputs = [hub.job(id)["result"]["outputs"][0] for id in (1, 2, 3)]
    assert [output["stats"]["mean"] for output in outputs] == [2, 3, 4]


def test_a_refused_job_spares_the_rest_and_a_board_in_trouble_is_told_apart(hub, cli, make_board):
    store_plan(hub, [QUANTIZED_JOB | {"device": "cl7"}, QUANTIZED_JOB])
    board = make_board("a")
    assert "job 1: unknown device" in cli(*task(board), code=2).err
    assert len(seeds(hub)) == 1
    board.post("/v1/drain").expect(200)
    assert "drained" in cli(*task(board, "--group", 1, "--patience", 1), code=3).err


def test_the_node_line_has_the_devices_features(cli, make_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G52 r1p0", type="gpu", extensions="cl_khr_fp16")
    board = make_daemon(**driver.daemon_options(board_name="board7.lab.example"))
    kind = f"kind-g52-{board.device('cl0')['fingerprint'][:6]}"
    node = ("farm", "node", "--url", board.url)
    assert (
        cli(*node).out
        == f"NodeName=board7 Features=nnbench,{kind},opencl,gpu,mali,g52,bifrost,fp16\n"
    )
    line = cli(*node, "--node", "b", "--kind", "Rock 5B", "--feature", "fan").out
    assert re.fullmatch(r"NodeName=b Features=nnbench,kind-rock-5b,.*,fan\n", line)
    assert "--node" in cli(*node, "--node", "a b", code=2).err


def run_lava_steps(cli, board, **changed):
    """Does what LAVA's test shell does: sets the parameters, and runs the steps in one shell."""
    head, steps = (EXAMPLES / "lava-test.yaml").read_text().split("\nrun:\n  steps:\n")
    params = dict(re.findall(r'^  ([A-Z_]+): "(.*)"$', head, re.MULTILINE))
    script = "\n".join(re.findall(r"^    - (.*)$", steps, re.MULTILINE))
    helper = 'lava_test_case() { echo "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=$1 RESULT=$3>"; }\n'
    env = cli.env | params | {"URL": board.url, **changed}
    env["PATH"] = f"{cli.binary.parent}{os.pathsep}{env['PATH']}"
    script = helper + script.replace("lava-test-case", "lava_test_case")
    ended = subprocess.run(
        ["sh", "-ec", script], env=env, cwd=cli.folder, capture_output=True, text=True, check=True
    )
    return re.findall(
        r"^<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=(\S+) RESULT=(\w+)(.*)>$", ended.stdout, re.MULTILINE
    )


def test_the_lava_definition_reports_each_job(hub, cli, make_board):
    board = make_board("a")
    wrong = {"op": "relu", "input": [1, 2], "tensors": {"output": {"values": [-1, -1]}}}
    suite = json.dumps({"jobs": [QUANTIZED_JOB, wrong]})
    daemon, good, bad, whole, push = run_lava_steps(
        cli, board, SUITE=suite, OPTIONS="--runs 2", HUB=hub.url
    )
    assert [case[1] for case in (daemon, good, bad, whole, push)] == [
        "pass",
        "pass",
        "fail",
        "fail",
        "pass",
    ]
    median = board.job(1)["result"]["timing"]["wall_ms"]["median"]
    assert good[2] == f" UNITS=ms MEASUREMENT={median:.6f}"
    assert len(seeds(hub)) == 2
