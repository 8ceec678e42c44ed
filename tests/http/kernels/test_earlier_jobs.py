"""The jobs in a state folder that commit 4ef01d6 wrote run again, beside its tuning records."""

import tarfile
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("jobs_of_4ef01d6.tar.xz")


def test_earlier_jobs_keep_their_workloads_inputs_and_outputs(make_daemon):
    daemon = make_daemon(start=False)
    with tarfile.open(FOLDER) as archive:
        archive.extractall(daemon.state_dir)
    daemon.start()
    for earlier in map(daemon.job, range(1, 6)):
        again = daemon.run(earlier["request"])
        assert again["workload"] == earlier["workload"]
        assert again["result"]["verify"]["status"] == "passed"
        (output,), (before,) = again["result"]["outputs"], earlier["result"]["outputs"]
        name = "x" if output["name"] == "y" else "input"
        assert daemon.tensor_bytes(again, name) == daemon.tensor_bytes(earlier, name)
        assert output["exact"] == output["dtype"].startswith("q")
        if output["exact"]:
            assert output["sha256"] == before["sha256"]
        values = [daemon.tensor(job, output["name"]) for job in (again, earlier)]
        np.testing.assert_allclose(*values, rtol=1e-5, atol=1e-5)
