"""With a real Slurm. They take minutes and need root, so only `make test-farm` runs them."""

import json
import signal
from collections import Counter

import numpy as np
import pytest
from support import wait_until
from support.fleet import QUANTIZED_JOB
from support.lab import Lab, is_isolated
from support.sysfs_tree import GPU_ZONE

pytestmark = pytest.mark.skipif(not is_isolated(), reason="run by make test-farm")

JOB = json.dumps(QUANTIZED_JOB)


@pytest.fixture(scope="module")
def lab():
    with Lab({"big1": "big", "big2": "big", "small": "small"}) as started:
        yield started


@pytest.fixture(autouse=True)
def _idle(lab):
    wait_until(lambda: all(lab.state(name) == "idle" for name in lab.nodes), 300)


def boards_of(outcome):
    return Counter(job["board"] for job in outcome.json["jobs"])


def test_any_each_and_all(lab):
    suite = ("farm", "run", JOB, "--sweep", "seed=1,2,3,4", "--json")
    assert set(boards_of(lab.cli(*suite))) == {"big1", "big2"}
    each = boards_of(lab.cli(*suite, "--to", "each"))
    assert (each["big1"] + each["big2"], each["small"]) == (4, 4)
    every = lab.cli(*suite, "--to", "all")
    assert boards_of(every) == {"big1": 4, "big2": 4, "small": 4}
    assert boards_of(lab.cli("farm", "run", JOB, "--json", "--on", "KIND-small|g52")) == {
        "small": 1
    }
    assert len(lab.cli(*suite, "--on", "kind-small|kind-big").json["jobs"]) == 4
    assert "kind-big" in lab.cli(*suite, "--on", "g52", code=2).err
    assert not lab.hub.get("/v1/files")["files"]


def test_files_travel_through_the_hub_and_a_bar_shows_progress(lab):
    np.save(lab.folder / "x.npy", np.full((1, 4), 7, np.float32))
    job = {"op": "relu", "input": [1, 4], "tensors": {"input": {"file": str(lab.folder / "x.npy")}}}
    with lab.cli.on_terminal(
        "farm", "run", json.dumps(job), "--runs", 2, "--to", "all"
    ) as terminal:
        terminal.expect(r"\] \d:\d\d  \d/3 jobs; tasks")
        assert terminal.finish() == 0
        assert "Boards: 3 of 3" in terminal.text
    results = lab.hub.get("/v1/jobs", op="relu")["jobs"]
    assert [job["result"]["outputs"][0]["stats"]["min"] for job in results] == [7, 7, 7]


def test_a_task_that_fails_says_why(lab):
    outcome = lab.cli("farm", "run", JOB, "--device", "cl7", "--on", "kind-small", code=1)
    assert 'small: nnbench: job 1: unknown device "cl7"' in outcome.err
    assert "1 of 1 jobs have no result" in outcome.err


def test_a_task_whose_board_is_in_trouble_goes_back_to_the_queue(lab):
    settings = lab.folder / "small" / "settings"
    sound = settings.read_text()
    settings.write_text(f"{sound}NNBENCH_HUB=127.0.0.1:1\nNNBENCH_FARM_PATIENCE=0\n")
    with lab.cli.on_terminal("farm", "run", JOB, "--on", "kind-small") as terminal:
        try:
            terminal.expect("small: nnbench: cannot reach")
        finally:
            settings.write_text(sound)
        assert terminal.finish() == 0


def test_ctrl_c_frees_the_boards(lab):
    board = lab.boards["small"]
    endless = json.dumps(QUANTIZED_JOB | {"measure": {"duration_s": 1000}})
    with lab.cli.on_terminal("farm", "run", endless, "--on", "kind-small") as terminal:
        (job,) = wait_until(lambda: board.get("/v1/jobs", state="running")["jobs"], 300)
        terminal.press_ctrl_c()
        assert terminal.finish() == -signal.SIGINT
    assert board.wait(job, 120)["state"] == "cancelled"
    wait_until(lambda: not board.get("/v1/leases")["leases"])


def test_the_health_check_drains_and_resumes(lab):
    def check(celsius):
        lab.sensors["small"].write({f"{GPU_ZONE}/temp": celsius * 1000})
        lab.cli("farm", "health", "--node", "small", "--url", lab.boards["small"].url)
        return lab.slurm("sinfo", "--noheader", "--Node", "--nodes=small", "--format=%E")

    lab.sensors["small"].write({f"{GPU_ZONE}/temp": 95000})
    wait_until(lambda: lab.state("small") == "drained")  # by Slurm's own call
    assert "small is left out" in lab.cli("farm", "run", JOB, "--to", "all", "--dry-run").err
    assert check(80) == "nnbench: too hot: 80 C"
    assert check(70) == "none"
    lab.boards["small"].post("/v1/drain", {"reason": "new fan"}).expect(200)
    assert check(70) == "nnbench: cpu is drained: new fan"
    lab.slurm("scontrol", "update", "NodeName=small", "State=DRAIN", "Reason=lent out")
    lab.boards["small"].post("/v1/resume").expect(200)
    assert check(70) == "lent out"
    lab.slurm("scontrol", "update", "NodeName=small", "State=RESUME")
