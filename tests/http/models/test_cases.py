"""Small models that other runtimes got wrong, or that we did, against their recorded outputs."""

import os
from pathlib import Path

import pytest
from support.cases import case_error, case_request, read_case

CASES = Path(os.environ.get("NNBENCH_TESTDATA", "absent")) / "cases"
NAMES = sorted(path.parent.name for path in CASES.glob("*/case.json"))


def test_the_cases_are_found(testdata):
    assert NAMES


@pytest.mark.parametrize("device", ["cpu", "cl0"])
@pytest.mark.parametrize("name", NAMES)
def test_a_case_gives_its_recorded_outputs(daemon, name, device):
    folder = CASES / name
    may_refuse = read_case(folder).get("may_refuse")
    how = {"device": device, "tune": "off", "measure": {"runs": 1, "warmup": 0}}
    answer = daemon.post("/v1/jobs", {**case_request(daemon, folder), **how})
    if may_refuse and answer.status == 422:
        assert answer.json["pointer"] == "/batch"
        return
    job = daemon.wait(answer.expect(200, 202))
    assert job["state"] == "done", job["error"]
    warned = any("batch" in warning["code"] for warning in job["result"]["warnings"])
    assert (may_refuse and warned) or case_error(daemon, folder, job) <= 1
