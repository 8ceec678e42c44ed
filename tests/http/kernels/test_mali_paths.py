"""Generated text that only a Mali gets, on the mock driver posing as one."""

import math

import numpy as np
from support.mock_driver import MockDriver


def test_erf_and_gelu_are_right_lane_by_lane(make_daemon, tmp_path):
    daemon = make_daemon(**MockDriver(tmp_path, name="Mali-G610", type="gpu").daemon_options())
    graph = {
        "inputs": [{"name": "x", "shape": [256, 256], "range": [-4, 4]}],
        "layers": [{"op": "gelu"}, {"op": "erf"}],
    }
    job = daemon.run({"graph": graph, "device": "cl0", "tune": "off", "keep": True})
    assert "elementwise/v4" in [layer.get("variant") for layer in job["result"]["layers"]]
    x, erf = daemon.tensor(job, "x").astype(np.float64), np.vectorize(math.erf)
    expected = erf(x / 2 * (1 + erf(x / math.sqrt(2))))
    np.testing.assert_allclose(daemon.tensor(job), expected, atol=4e-6)
