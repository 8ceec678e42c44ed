"""nnbench farm push and pull."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

from support import wait_until
from support.fleet import QUANTIZED_JOB


def counts(outcome):
    return [(b["board"], b["added"], b["repeated"]) for b in outcome.json["boards"]]


def test_push_sends_only_what_is_new(hub, cli, make_board):
    board = make_board("a")
    job = board.run(QUANTIZED_JOB)
    board.post("/v1/drain").expect(200)
    board.cancel(board.submit(QUANTIZED_JOB))
    waiting = board.submit(QUANTIZED_JOB)
    push = ("farm", "push", "--url", board.url, "--json")
    assert counts(cli(*push)) == [("a", 1, 0)]
    assert hub.job(1)["result"] == job["result"]
    assert hub.get("/v1/jobs/1/samples") == board.get("/v1/jobs/1/samples")
    assert counts(cli(*push)) == [("a", 0, 0)]

    board.post("/v1/resume").expect(200)
    board.wait(waiting)
    assert counts(cli(*push, "--brief")) == [("a", 1, 0)]
    assert "layers" not in hub.job(2)["result"]
    assert counts(cli(*push, "--rescan")) == [("a", 0, 2)]


def test_every_kind_of_job_is_taken(hub, cli, make_board):
    board = make_board("a")
    graph = {
        "inputs": [{"name": "x", "shape": [1, 4]}],
        "layers": [{"name": "y", "op": "relu", "inputs": ["x"]}],
        "outputs": ["y"],
    }
    kinds = [
        {"model": "lenet", "profile": True},
        {"graph": graph},
        {"ck": {"program": "softmax-armcl-opencl-uint8", "env": {"CK_IN_SHAPE_C": 10}}},
        QUANTIZED_JOB | {"versus": {"layout": "nchw", "input": [1, 4, 8, 8]}},
        QUANTIZED_JOB | {"measure": {"duration_s": 0.05}},
        {"op": "relu", "input": [1, 2], "tensors": {"output": {"values": [-1, -1]}}},
        {"model": "lenet", "seed": 1, "measure": {"runs": 100000}, "timeout_s": 0.05},
    ]
    jobs = [board.finish({"measure": {"runs": 1, "warmup": 0}} | kind) for kind in kinds]
    assert counts(cli("farm", "push", "--url", board.url, "--json")) == [("a", len(kinds), 0)]
    for job in jobs:
        assert hub.job(job) | {"seq": job["seq"]} == job
    assert hub.get("/v1/hub/fleet")["total_workloads"] == len(kinds) - 1  # not the A/B job


def test_pull_goes_on_past_a_board_that_is_offline(hub, cli, make_board):
    away, there = make_board("away"), make_board("there")
    away.run_suite({"job": QUANTIZED_JOB, "repeat": 205})  # more than a page
    there.run(QUANTIZED_JOB)
    away.stop()
    outcome = cli("farm", "pull", away.url, there.url, "--json", code=3)
    assert counts(outcome) == [(away.url, 0, 0), ("there", 1, 0)]
    away.start()
    outcome = cli("farm", "pull", away.url, there.url, "--json")
    assert counts(outcome) == [("away", 205, 0), ("there", 0, 0)]
    assert len({job["uuid"] for job in hub.get("/v1/jobs", limit=1000)["jobs"]}) == 206


def test_a_frozen_board_holds_up_no_other(hub, cli, make_board):
    frozen, other = make_board("frozen"), make_board("other")
    other.run(QUANTIZED_JOB)
    os.kill(frozen.pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        pulled = pool.submit(cli, "farm", "pull", frozen.url, other.url, "--json")
        try:
            wait_until(lambda: hub.get("/v1/jobs")["jobs"])
        finally:
            os.kill(frozen.pid, signal.SIGCONT)
    assert counts(pulled.result()) == [("frozen", 0, 0), ("other", 1, 0)]


def test_a_push_fits_the_hubs_memory(hub, cli, make_board):
    hub.config["client_memory_mb"] = 8
    hub.restart()
    board = make_board("a")
    values = {"input": {"values": [1] * 20000}}
    job = {"op": "softmax", "input": [1, 20000], "tensors": values, "measure": {"runs": 1}}
    board.run_suite({"job": job, "repeat": 12})
    outcome = cli("farm", "push", "--url", board.url, "--hub", hub.url, "--json")
    assert counts(outcome) == [("a", 12, 0)]
    assert hub.job(12)["request"] == board.job(12)["request"]


def test_a_restored_or_cloned_database_loses_nothing(cli, make_board, tmp_path):
    board = make_board("a")
    board.stop()
    shutil.copytree(board.state_dir, tmp_path / "image")
    board.start().run_suite({"job": QUANTIZED_JOB, "repeat": 2})
    cli("farm", "push", "--url", board.url)
    for name, jobs in (("a", 1), ("clone", 3)):
        board.stop()
        shutil.rmtree(board.state_dir)
        shutil.copytree(tmp_path / "image", board.state_dir)
        board.config["board_name"] = name
        board.start().run_suite({"job": QUANTIZED_JOB, "repeat": jobs})
        assert counts(cli("farm", "push", "--url", board.url, "--json")) == [(name, jobs, 0)]


def test_a_job_too_large_for_the_hub_goes_without_its_details(hub, cli, make_board):
    hub.config["max_body_mb"] = 1
    hub.restart()
    board = make_board("a")
    values = {"input": {"values": [0.015625] * 150000}}
    board.run({"op": "softmax", "input": [1, 150000], "tensors": values, "measure": {"runs": 1}})
    outcome = cli("farm", "push", "--url", board.url, "--hub", hub.url, "--json")
    assert counts(outcome) == [("a", 1, 0)]
    assert "max_body_mb" in outcome.err


def test_the_hub_and_the_boards_may_have_different_tokens(hub, cli, make_board, tmp_path):
    (tmp_path / "hub").write_text("token-of-the-hub-0123456789\n")
    (tmp_path / "board").write_text("token-of-a-board-0123456789 read\n")
    hub.config["token_file"] = tmp_path / "hub"
    hub.restart()
    board = make_board("a", token_file=tmp_path / "board")
    pull = ("farm", "pull", board.url, "--hub", hub.url, "--token-file", "board")
    assert "token" in cli(*pull, code=3).err
    cli(*pull, "--hub-token-file", "hub")


def test_a_board_is_not_taken_for_a_hub(cli, make_board):
    board = make_board("a")
    assert "not a hub" in cli("farm", "push", "--url", board.url, "--hub", board.url, code=2).err
    assert "--hub" in cli("farm", "fleet", env={"NNBENCH_HUB": ""}, code=2).err
