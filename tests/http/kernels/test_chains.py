"""Several layers in one launch, on a test driver that has a Mali's name."""

import numpy as np
import pytest
from support import Daemon, wait_until
from support.mock_driver import MockDriver

VALUES = np.random.default_rng(1)
X = VALUES.integers(-4, 5, (1, 7, 5, 8))
WIDEN = VALUES.integers(-2, 3, (12, 1, 1, 8))
TAPS = VALUES.integers(-2, 3, (1, 3, 3, 12))
NARROW = VALUES.integers(-2, 3, (8, 1, 1, 12))


def given(name, values):
    return {"name": name, "shape": list(values.shape), "values": values.ravel().tolist()}


def layer(name, op, inputs, **params):
    return {"name": name, "op": op, "inputs": inputs, "params": {"bias": False, **params}}


BLOCK = {
    "graph": {
        "inputs": [given("x", X)],
        "constants": [given("w0", WIDEN), given("w1", TAPS), given("w2", NARROW)],
        "layers": [
            layer("widen", "conv2d", ["x", "w0"], filters=12, kernel=1, activation="relu"),
            layer("filter", "depthwise_conv2d", ["widen", "w1"], kernel=3, pad=1),
            layer("narrow", "conv2d", ["filter", "w2"], filters=8, kernel=1),
            {"name": "sum", "op": "add", "inputs": ["narrow", "x"]},
        ],
    },
    "device": "cl0",
    "tune": "full",
    "storage": "buffer",  # or each new cut would race the storages too
    "measure": {"runs": 2},
    "keep": True,
}
QUICK = {**BLOCK, "tune": "quick"}
WHOLE = [{"first": 0, "last": 2, "variant": "chain/h2w3m2x64s1"}]


def block_by_numpy():
    wide = np.pad(np.maximum(X[0] @ WIDEN[:, 0, 0].T, 0), [(1, 1), (1, 1), (0, 0)])
    filtered = sum(wide[y : y + 7, x : x + 5] * TAPS[0, y, x] for y in range(3) for x in range(3))
    return filtered @ NARROW[:, 0, 0].T + X


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return MockDriver(tmp_path_factory.mktemp("driver"), name="Mali-G52", type="gpu")


@pytest.fixture(scope="module")
def mali(driver):
    """Has tuned the block's chains. Its layers' quick records pass for full ones, to save time."""
    with Daemon(driver.folder / "daemon", **driver.daemon_options()) as daemon:
        daemon.run(QUICK)
        exported = daemon.get("/v1/tuning")
        (records,) = exported["tuning"].values()
        for record in records.values():
            record["tune"] = "full"
        daemon.request("PUT", "/v1/tuning", exported).expect(200)
        assert daemon.run(BLOCK)["result"]["setup_ms"]["tune"] > 0
        yield daemon


def impose(daemon, chains):
    """Which cut is fastest is up to the clock, so the tests import their own."""
    exported = daemon.get("/v1/tuning")
    (records,) = exported["tuning"].values()
    (record,) = (records[key] for key in records if key.startswith("chains "))
    record.update(chains=chains, tune="full")
    record.pop("failure", None)
    daemon.request("PUT", "/v1/tuning", exported).expect(200)


def steps_of(job):
    """The three convolutions, without the sum that is the last one's tail."""
    return job["result"]["layers"][1:4]


def test_a_chain_is_one_launch_and_is_verified_layer_by_layer(mali):
    impose(mali, WHOLE)
    job = mali.run(BLOCK)
    np.testing.assert_array_equal(mali.tensor(job), block_by_numpy())
    assert job["result"]["verify"]["method"] == "steps"
    assert job["result"]["setup_ms"]["tune"] == 0
    last = steps_of(job)[-1]["name"]
    assert [(step["launches"], step.get("fused_into")) for step in steps_of(job)] == [
        (0, last),
        (0, last),
        (1, None),
    ]
    assert {step["variant"] for step in steps_of(job)} == {WHOLE[0]["variant"]}


def test_a_profile_gives_a_chains_time_and_work_to_its_last_layer(mali):
    impose(mali, WHOLE)
    *inner, last = steps_of(mali.run({**BLOCK, "profile": True}))
    assert [step["time_ms"] for step in inner] == [0, 0]
    macs = 35 * 12 * (8 + 9 + 8)
    assert last["gflops"] * last["time_ms"] == pytest.approx(2e-6 * macs, rel=1e-3)


def test_quick_on_a_mali_follows_chains_but_does_not_look_for_them(mali):
    for chains, launches in (None, [1, 1, 1]), (WHOLE, [0, 0, 1]):
        impose(mali, chains)
        job = mali.run(QUICK)
        assert [step["launches"] for step in steps_of(job)] == launches
        assert job["result"]["setup_ms"]["tune"] == 0


def test_layerwise_keeps_layers_apart_and_tunes_nothing_again(mali):
    impose(mali, WHOLE)
    job = mali.run({**BLOCK, "conv_method": "layerwise"})
    assert [(step["launches"], step["tuned"]) for step in steps_of(job)] == [(1, True)] * 3
    assert job["result"]["setup_ms"]["tune"] == 0
    np.testing.assert_array_equal(mali.tensor(job), block_by_numpy())


@pytest.mark.parametrize(
    "chains",
    [
        [{**WHOLE[0], "last": 3}],
        [{**WHOLE[0], "variant": "chain/h99"}],
        [{**WHOLE[0], "last": 1}, {**WHOLE[0], "first": 1}],
    ],
)
def test_an_imported_cut_that_makes_no_sense_is_tuned_again(mali, chains):
    impose(mali, chains)
    job = mali.run(BLOCK)
    assert job["result"]["setup_ms"]["tune"] > 0
    np.testing.assert_array_equal(mali.tensor(job), block_by_numpy())


def run_despite(daemon, driver, action, request=BLOCK):
    """The warnings of a block whose layers run apart, because the driver breaks every chain."""
    fault = {"call": "clEnqueueNDRangeKernel", "match": "chain", "action": action}
    driver.set(faults=[fault], launch_us=2000)
    try:
        job = daemon.run(request)
    finally:
        driver.set()
    assert [step["launches"] for step in steps_of(job)] == [1, 1, 1]
    np.testing.assert_array_equal(daemon.tensor(job), block_by_numpy())
    return [warning["code"] for warning in job["result"]["warnings"]]


def test_a_chain_that_writes_nothing_is_fast_but_rejected(mali, driver):
    impose(mali, None)
    assert "variant_rejected" in run_despite(mali, driver, "skip")


def test_a_chain_that_the_driver_refuses_falls_to_its_layers(mali, driver):
    impose(mali, [{**WHOLE[0], "variant": "chain/h1w1m2x64s1"}])
    assert "variant_refused" in run_despite(mali, driver, "fail")


def test_a_driver_that_crashes_on_chains_costs_one_job(mali, driver):
    impose(mali, None)
    driver.set(faults=[{"call": "clEnqueueNDRangeKernel", "match": "chain", "action": "crash"}])
    assert mali.finish(BLOCK)["state"] == "failed"
    assert "chains_failed" in run_despite(mali, driver, "crash", QUICK)


def test_a_cancel_leaves_chains_to_be_tuned_again(mali, driver):
    impose(mali, None)
    driver.set(launch_us=50000)
    job = mali.submit(BLOCK)
    wait_until(lambda: "failure" in str(mali.get("/v1/tuning")))
    mali.cancel(job)
    assert mali.wait(job)["state"] == "cancelled"
    driver.set()
    result = mali.run(BLOCK)["result"]
    assert result["setup_ms"]["tune"] > 0
    assert "chains_failed" not in [warning["code"] for warning in result["warnings"]]
