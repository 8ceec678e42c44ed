"""The bounds on what a job may hold and name."""

import numpy as np
import pytest
from support.service import chain_job, quick_job


def test_a_graph_may_have_4096_layers(daemon):
    daemon.post("/v1/suites", {"job": chain_job(4096), "dry_run": True}).expect(200)
    problem = daemon.post("/v1/jobs", chain_job(4097)).expect(422)
    assert problem["pointer"] == "/graph/layers" and "4096" in problem["detail"]


def test_a_tensor_past_the_limit_is_refused_with_the_limit(daemon):
    limit = 2047 << 20
    problem = daemon.post("/v1/jobs", quick_job(op="relu", input=[2, limit // 2 + 1])).expect(422)
    assert problem["pointer"] == "/input" and str(limit) in problem["detail"]


@pytest.mark.parametrize("absolute", [False, True])
def test_a_job_reads_only_uploaded_files(daemon, absolute):
    path = daemon.folder / "outside.npy"
    np.save(path, np.ones((1, 4), np.float32))
    name = str(path) if absolute else "../../outside.npy"
    problem = daemon.post("/v1/jobs", quick_job(tensors={"input": {"file": name}})).expect(422)
    assert problem["pointer"] == "/tensors/input/file"


def test_a_kept_tensor_named_like_a_path_stays_in_the_store(daemon):
    name = "../../../escaped"
    request = {**chain_job(1), "keep": True}
    request["graph"]["layers"] = [{"op": "relu", "name": name}]
    assert daemon.tensor(daemon.run(request), name).shape == (1, 4)
    assert not list(daemon.folder.glob("escaped*"))
