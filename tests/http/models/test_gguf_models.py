"""GGUF language models, from the file to the logits, against transformers."""

import re
from dataclasses import replace

import gguf
import numpy as np
import pytest
from models import tiny_llms as tiny
from support import Daemon
from support.mock_driver import MockDriver

ON_CPU = {
    "model": "tiny.gguf",
    "llm": {"prompt": tiny.PROMPT, "generate": tiny.GENERATE},
    "keep": True,
    "device": "cpu",
    "tune": "off",
    "measure": {"runs": 1, "warmup": 0},
}
ON_BOARD = ON_CPU | {"device": "cl0"}

# As a share of the largest logit: a few roundings of the cache to f16.
TOLERANCE = 2**-9


@pytest.fixture
def upload(daemon, tmp_path):
    def upload_as_job(name, amend=None):
        daemon.upload("tiny.gguf", tiny.TINY_LLMS[name].write(tmp_path / "tiny.gguf", amend))
        return ON_CPU

    return upload_as_job


def assert_as_recorded(daemon, job, name):
    expected = np.load(tiny.RECORDED)[name]
    assert job["result"]["verify"]["status"] == "passed"
    assert job["result"]["llm"]["tokens"] == expected.argmax(axis=1).tolist()
    allowed = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(daemon.tensor(job, "logits"), expected, rtol=0, atol=allowed)


@pytest.mark.parametrize("name", tiny.TINY_LLMS)
def test_each_architecture_matches_transformers(daemon, upload, name):
    assert_as_recorded(daemon, daemon.run(upload(name)), name)


@pytest.mark.parametrize(
    ("halved", "products"),
    [("q_proj", ["q", "kv"]), ("k_proj", ["q", "k", "v"]), ("v_proj", ["qk", "v"])],
)
def test_projections_of_different_types_are_separate_products(daemon, tmp_path, halved, products):
    """A Q4_K_M file is such a mixture."""
    model = replace(tiny.TINY_LLMS["qwen2"], halved=(f"0.self_attn.{halved}.weight",))
    daemon.upload("tiny.gguf", model.write(tmp_path / "tiny.gguf"))
    job = daemon.run(ON_CPU)
    assert_as_recorded(daemon, job, "qwen2")
    names = [layer["name"] for layer in job["result"]["layers"] if layer["op"] == "packed_matmul"]
    assert re.findall(r"decode/blk\.0\.attn_([qkv]+)\b", " ".join(names)) == products


def test_a_long_prompt_is_read_in_chunks(daemon, upload):
    request = upload("llama") | {"llm": {"prompt": tiny.LONG_PROMPT, "generate": tiny.GENERATE}}
    assert_as_recorded(daemon, daemon.run(request), "long")


def test_a_depth_is_the_start_of_a_longer_prompt(daemon, upload):
    """At this size, attention is also verified on only some of its rows."""
    request = upload("qwen2")
    whole, deep = (
        daemon.run(request | {"llm": {"depth": depth, "prompt": 800 - depth, "generate": 3}})
        for depth in (0, 288)
    )
    assert deep["result"]["llm"]["depth"] == 288
    assert deep["result"]["llm"]["prefill"]["tokens"] == 512
    np.testing.assert_array_equal(daemon.tensor(deep, "logits"), daemon.tensor(whole, "logits"))


def test_the_rates_are_those_of_the_timed_runs(daemon, upload):
    once = daemon.run(upload("llama"))["result"]
    prefill, decode = once["llm"]["prefill"], once["llm"]["decode"]
    assert (prefill["tokens"], decode["tokens"]) == (len(tiny.PROMPT), tiny.GENERATE)
    prefill_ms, decode_ms = (1000 * r["tokens"] / r["tokens_per_s"] for r in (prefill, decode))
    assert once["llm"]["first_token_ms"] == pytest.approx(prefill_ms, rel=1e-3)
    assert once["timing"]["wall_ms"]["median"] == pytest.approx(prefill_ms + decode_ms, rel=1e-3)
    assert prefill["ci95"] is None

    request = upload("llama") | {"measure": {"runs": 3, "warmup": 2}, "profile": True}
    result = daemon.run(request)["result"]
    for rate in (result["llm"]["prefill"], result["llm"]["decode"]):
        assert rate["runs"] == 3
        assert rate["ci95"][0] <= rate["tokens_per_s"] <= rate["ci95"][1]
    timed = {layer["name"] for layer in result["layers"] if layer.get("time_ms")}
    assert {"prefill/blk.0.attention", "decode/blk.0.attention"} <= timed


def test_a_slow_model_still_gets_intervals(daemon, upload):
    request = upload("llama") | {"measure": {"max_seconds": 0.001}}
    decode = daemon.run(request)["result"]["llm"]["decode"]
    assert decode["runs"] >= 5 and decode["ci95"]


def test_one_token_in_and_out_beside_another_length(daemon, upload):
    versus = {"llm": {"prompt": 2, "generate": 2}}
    request = upload("llama3") | {"llm": {"prompt": 1, "generate": 1}, "versus": versus}
    result = daemon.run(request)["result"]
    assert [len(side["llm"]["tokens"]) for side in (result, result["versus"]["result"])] == [1, 2]
    weights = tiny.TINY_LLMS["llama3"].weights().values()
    assert result["work"]["params"] == sum(values.size for values in weights)


@pytest.mark.parametrize(
    ("amend", "words"),
    [
        (lambda w: w.add_string("general.architecture", "gemma2"), '"gemma2"'),
        (lambda w: w.add_rope_scaling_type(gguf.RopeScalingType.YARN), '"yarn"'),
        (lambda w: w.add_expert_count(8), "expert_count is 8"),
        (lambda w: w.add_rope_dimension_count(8), "dimension_count is 8"),
        (lambda w: w.add_block_count(3), "blk.2.attn_q.weight"),
        (lambda w: w.add_block_count(1), "blk.1."),
        (lambda w: w.add_head_count_kv(3), "attn_k"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(daemon, upload, amend, words):
    problem = daemon.refused(upload("llama", amend))
    assert problem["pointer"] == "/model"
    assert words in problem["detail"]


def test_a_token_past_the_vocabulary_is_refused(daemon, upload):
    problem = daemon.refused(upload("llama") | {"llm": {"prompt": [1, tiny.VOCABULARY]}})
    assert problem["pointer"] == "/llm/prompt/1"


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A daemon with little memory, whose driver can be made to fail."""
    folder = tmp_path_factory.mktemp("board")
    driver = MockDriver(folder)
    with Daemon(folder, **driver.daemon_options(memory_budget_mb=64)) as small:
        small.upload("tiny.gguf", tiny.TINY_LLMS["llama"].write(folder / "tiny.gguf"))
        yield small, driver


def test_opencl_matches_transformers_and_stays_warm(board):
    small, _ = board
    first, again = small.run(ON_BOARD), small.run(ON_BOARD)
    assert_as_recorded(small, first, "llama")
    assert_as_recorded(small, again, "llama")
    assert again["result"]["warm"]

    roots = {layer["name"]: layer.get("fused_into") for layer in first["result"]["layers"]}
    for layer, root in {
        "attn_norm": "attn_qkv",
        "ffn_norm": "ffn_up",
        "ffn_gate": "ffn_up",
        "ffn_silu": "ffn_up",
        "ffn_residual": "ffn_down",
    }.items():
        assert roots[f"decode/blk.0.{layer}"] == f"decode/blk.0.{root}"
    weights = sum(values.nbytes for values in tiny.TINY_LLMS["llama"].weights().values())
    assert weights <= first["result"]["memory"]["weights_bytes"] < 1.1 * weights


def test_a_model_that_does_not_fit_is_refused_with_its_bytes(board):
    small, _ = board
    depth = 500_000
    job = small.finish(ON_BOARD | {"llm": {"depth": depth}})
    cache_bytes = tiny.LAYERS * 2 * tiny.CACHE_HEADS * depth * (tiny.WIDTH // tiny.HEADS) * 2
    assert int(re.search(r"needs (\d+) bytes", job["error"]["detail"])[1]) > cache_bytes


@pytest.mark.parametrize("kernel", ["cache_append", "attention"])
def test_a_kernel_that_writes_nothing_fails_verification(board, kernel):
    small, driver = board
    driver.set(faults=[{"call": "clEnqueueNDRangeKernel", "action": "skip", "match": kernel}])
    job = small.finish(ON_BOARD)
    driver.set()
    assert job["state"] == "failed"
    assert job["result"]["verify"]["status"] == "failed"
