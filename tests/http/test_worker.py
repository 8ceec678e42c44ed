"""The worker's results, what it keeps warm, and comparisons of real jobs, all on `cpu`."""

import hashlib

import numpy as np
import pytest

ONCE = {"device": "cpu", "measure": {"runs": 1}}
POOL = {"op": "max_pool2d", "input": [1, 16, 12, 8], "params": {"kernel": 2}, "device": "cpu"}


def codes(job):
    return {warning["code"] for warning in job["result"]["warnings"]}


def test_timing_summarizes_the_samples(daemon):
    job = daemon.run({**POOL, "measure": {"runs": 40, "warmup": 3}})
    timing = job["result"]["timing"]
    samples = daemon.get(f"/v1/jobs/{job['id']}/samples")
    times = np.array(samples["wall_ms"])
    assert (len(times), timing["runs"], timing["warmup_runs"]) == (40, 40, 3)
    assert (timing["stopped_by"], timing["device_ms"], samples["device_ms"]) == ("runs", None, None)
    low, high = timing["wall_ms"].pop("ci95")
    assert times.min() <= low <= np.median(times) <= high <= times.max()
    assert timing["wall_ms"] == pytest.approx(
        {
            "median": np.median(times),
            "min": times.min(),
            "mean": times.mean(),
            "p90": np.percentile(times, 90),
            "p99": np.percentile(times, 99),
            "max": times.max(),
            "stddev": times.std(ddof=1),
        }
    )


def test_outputs_describe_the_kept_tensor(daemon):
    job = daemon.run({**POOL, **ONCE, "layout": "nchw", "keep": True})
    (output,) = job["result"]["outputs"]
    values = daemon.tensor(job)
    assert output["shape"] == list(values.shape) == [1, 16, 11, 7]
    assert output["sha256"] == hashlib.sha256(values.tobytes()).hexdigest()
    as_nhwc = values.transpose(0, 2, 3, 1).tobytes()
    assert output["canonical_sha256"] == hashlib.sha256(as_nhwc).hexdigest()
    stats = [output["stats"][name] for name in ("min", "max", "mean", "rms")]
    assert stats == pytest.approx(
        [values.min(), values.max(), values.mean(), np.sqrt((values**2).mean())], rel=1e-5
    )


@pytest.mark.parametrize(
    ("dtype", "tensor", "code"),
    [
        ("f32", {"fill": 0}, "output_all_zero"),
        ("f32", {"fill": 3}, "output_constant"),
        ("qasymm8", {"fill": 128, "scale": 1, "zero_point": 128}, "output_all_zero"),
        ("qasymm8", {"range": [254, 255], "scale": 1, "zero_point": 0}, "output_saturated"),
        ("f16", {}, "f16_computed_as_f32"),
    ],
)
def test_warnings_about_outputs(daemon, dtype, tensor, code):
    assert code not in codes(daemon.run({**POOL, **ONCE}))
    assert code in codes(daemon.run({**POOL, **ONCE, "dtype": dtype, "tensors": {"input": tensor}}))


def test_an_output_that_overflows_never_passes(daemon):
    huge = {"fill": 60000}
    request = {
        "op": "add",
        "dtype": "f16",
        "input": [4],
        "tensors": {"input": huge, "input2": huge},
    }
    job = daemon.finish({**request, **ONCE})
    assert (job["state"], job["result"]["verify"]["status"]) == ("failed", "failed")
    assert "overflows" in job["error"]["detail"]
    unverified = daemon.run({**request, **ONCE, "verify": False})
    assert unverified["result"]["verify"]["status"] == "skipped"
    assert "output_not_finite" in codes(unverified)


def test_top_classes(daemon):
    daemon.upload("letters.txt", b"a\nb\nc\nd\ne\nf\n")
    values = [1, 5, 5, 0, 9, 2]
    request = {"op": "softmax", "input": [1, 6], "tensors": {"input": {"values": values}}}
    top = daemon.run({**request, **ONCE, "labels": "letters.txt"})["result"]["top"]
    assert "".join(entry["label"] for entry in top) == "ebcfa"
    assert top[0]["score"] == pytest.approx(np.exp(9) / np.exp(values).sum())


def test_the_plan_cache_keeps_to_its_budget(make_daemon):
    daemon = make_daemon(config={"plan_cache_mb": 4}, opencl=False)

    def is_warm(seed, height):
        request = {"op": "relu", "input": [1, height, 256, 4], "seed": seed, **ONCE}
        return daemon.run(request)["result"]["warm"]

    assert [is_warm(1, 1), is_warm(2, 1), is_warm(1, 1)] == [False, False, True]
    assert [is_warm(3, 2048), is_warm(3, 2048), is_warm(1, 1)] == [False, False, False]


def test_a_cancel_keeps_the_worker_warm(daemon):
    daemon.run({**POOL, **ONCE})
    worker = daemon.device("cpu")["worker"]["pid"]
    job = daemon.wait_running(daemon.submit({**POOL, "measure": {"duration_s": 600}}))
    daemon.cancel(job)
    assert daemon.wait(job)["state"] == "cancelled"
    assert daemon.run({**POOL, **ONCE})["result"]["warm"]
    assert daemon.device("cpu")["worker"]["pid"] == worker


def test_an_interleaved_job(daemon):
    request = {**POOL, "measure": {"runs": 40}, "profile": True}
    job = daemon.run({**request, "versus": {"input": [1, 256, 192, 8]}})
    versus = job["result"]["versus"]
    samples = daemon.get(f"/v1/jobs/{job['id']}/samples")
    ratios = np.array(samples["versus"]["wall_ms"]) / samples["wall_ms"]
    assert versus["ratio"] == pytest.approx(np.median(ratios))
    assert (versus["verdict"], versus["outputs_match"]) == ("slower", False)
    assert versus["result"]["verify"]["status"] == "passed"
    assert len(versus["layers"]) == 1
    other_layout = daemon.run({**POOL, **ONCE, "versus": {"layout": "nchw"}})
    assert other_layout["result"]["versus"]["outputs_match"]


def test_comparing_jobs_and_their_history(daemon):
    request = {**POOL, "seed": 7, "measure": {"runs": 20}, "profile": True}
    first, repeat = daemon.run(request), daemon.run(request)
    reseeded = daemon.run({**request, "seed": 8})

    comparison = daemon.get("/v1/compare", a=first["id"], b=repeat["id"])
    medians = [job["result"]["timing"]["wall_ms"]["median"] for job in (first, repeat)]
    assert comparison["ratio"] == pytest.approx(medians[1] / medians[0])
    assert comparison["changes"] == []
    assert comparison["outputs_match"] and comparison["same_workload"]
    assert [layer["op"] for layer in comparison["layers"]] == ["max_pool2d"]
    assert not daemon.get("/v1/compare", a=first["id"], b=reseeded["id"])["outputs_match"]

    (series,) = daemon.get("/v1/history", workload=first["result"]["workload"])["series"]
    assert [point["id"] for point in series["points"]] == [first["id"], repeat["id"]]


def test_earlier_repeats_inform_a_comparison_and_suites_pair_up(daemon):
    suite = {"job": {**POOL, **ONCE}, "sweep": {"seed": [11, 12]}, "repeat": 3}
    first, second = daemon.run_suite(suite), daemon.run_suite(suite)
    comparison = daemon.get("/v1/compare", a=first["id"], b=second["id"], kind="suite")
    pairs = [(pair["a"], pair["b"]) for pair in comparison["pairs"]]
    assert pairs == list(zip(first["job_ids"], second["job_ids"], strict=True))
    assert comparison["outputs_match"]
    assert daemon.get("/v1/compare", a=pairs[0][0], b=pairs[0][1])["a"]["observations"] == 2
