"""Small models that other runtimes got wrong, or that we did, against their recorded outputs."""

import pytest
from support.cases import case_error, case_request

CASES = ["mask-minus-inf", "nchw-weights-input"]


@pytest.mark.parametrize("device", ["cpu", "cl0"])
@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_its_recorded_outputs(daemon, testdata, name, device):
    folder = testdata / "cases" / name
    how = {"device": device, "tune": "off", "measure": {"runs": 1}}
    job = daemon.run({**case_request(daemon, folder), **how})
    assert case_error(daemon, folder, job) <= 1
