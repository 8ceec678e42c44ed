"""A node of a real Slurm dies. Only `make test-farm` runs this."""

import json
import subprocess

import pytest
from support import wait_until
from support.fleet import QUANTIZED_JOB
from support.lab import Lab, is_isolated

pytestmark = pytest.mark.skipif(not is_isolated(), reason="run by make test-farm")


def test_a_node_that_dies_in_mid_task_loses_and_doubles_nothing():
    seeds = list(range(12))
    suite = {"job": QUANTIZED_JOB | {"measure": {"duration_s": 2}}, "sweep": {"seed": seeds}}
    with Lab(dict.fromkeys(["a", "b", "c"], "same")) as lab:
        command = lab.cli.command("farm", "run", json.dumps(suite), "--json")
        with subprocess.Popen(command, env=lab.cli.env, stdout=subprocess.PIPE) as run:
            board = lab.boards["b"]
            wait_until(lambda: lab.hub.get("/v1/jobs", board="b")["jobs"], 300)
            board.post("/v1/drain").expect(200)
            (stranded,) = wait_until(lambda: board.get("/v1/jobs", state="queued")["jobs"])
            lab.nodes["b"].kill()
            lab.nodes["b"].wait()
            # It dies with a result that it has not handed in.
            board.post("/v1/resume").expect(200)
            assert board.wait(stranded)["state"] == "done"
            board.kill()
            reported = json.loads(run.communicate(timeout=900)[0])["jobs"]
        assert run.returncode == 0

        board.start()
        (pushed,) = lab.cli("farm", "push", "--url", board.url, "--json").json["boards"]
        jobs = lab.hub.get("/v1/jobs")["jobs"]
        assert jobs == reported
        assert sorted(job["request"]["seed"] for job in jobs) == seeds
        assert {job["state"] for job in jobs} == {"done"}
        assert stranded["uuid"] not in {job["uuid"] for job in jobs}
        assert (pushed["added"], pushed["repeated"]) == (
            0,
            1 + sum(j["board"] == "b" for j in jobs),
        )
