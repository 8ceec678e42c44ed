"""What nnbench says of where a job's time and memory go, and of an A/B job's other side."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from support.cli import QUICK, Cli

FEW_RUNS = {"runs": 2, "warmup": 0, "max_seconds": 0.1}


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(daemon.url, tmp_path)


def table(text, heading):
    """The rows, split into cells, of the table whose first column has that heading."""
    (found,) = [part for part in text.split("\n\n") if part.startswith(heading + " ")]
    return [re.split(r"  +", line) for line in found.splitlines()[1:]]


def test_a_profile_leads_with_totals_and_the_slowest_layers(daemon, cli):
    ops = ["softmax" if n % 4 == 0 else "tanh" for n in range(200)]
    layers = [{"op": op, "name": f"net/stage{n // 50}/{op}{n}"} for n, op in enumerate(ops)]
    graph = {"inputs": [{"name": "x", "shape": [1, 8]}], "layers": layers}
    job = daemon.run({"graph": graph, "device": "cpu", "profile": True, "measure": FEW_RUNS})
    profile = job["result"]["profile"]
    timed = [layer for layer in job["result"]["layers"] if "time_ms" in layer]
    text = cli("show", job["id"]).out
    assert len(text.splitlines()) < 40
    totals = table(text, "Operator")
    assert {row[0]: int(row[1]) for row in totals} == Counter(ops)
    for op, _, _, share in totals:
        expected = sum(layer["share"] for layer in timed if layer["op"] == op)
        assert float(share[:-1]) == pytest.approx(100 * expected, abs=0.051)
    slowest = sorted(timed, key=lambda layer: (-layer["time_ms"], layer["name"]))[:10]
    assert [row[0] for row in table(text, "Layer")] == [layer["name"] for layer in slowest]

    small = [layer["time_ms"] for layer in timed if 0 < layer["time_ms"] < 0.02]
    shares = {
        "small_layers": (sum(small) / profile["total_ms"], 0.1),
        "no_products": (profile["layers_ms"] / profile["total_ms"], 0.2),
        "one_layer": (slowest[0]["share"], 0.2),
        "gaps": (profile["gaps_ms"] / profile["total_ms"], 0.15),
    }
    expected = {code: share for code, (share, least) in shares.items() if share >= least}
    assert expected
    assert {f["code"]: f["share"] for f in profile["findings"]} == pytest.approx(expected)
    assert re.findall(r"Finding +(.*)", text) == [f["detail"] for f in profile["findings"]]

    text = cli("show", job["id"], "--group-by", "block", "--match", "SOFT", "--rows", 0).out
    softmaxes = [layer["name"] for layer in layers if layer["op"] == "softmax"]
    blocks = Counter(name.rsplit("/", 1)[0] for name in softmaxes)
    assert {row[0]: int(row[1]) for row in table(text, "Block")} == blocks
    assert [row[0] for row in table(text, "Layer")] == softmaxes
    assert "0 of 200 layers" in cli("show", job["id"], "--match", "absent").out
    assert "--group-by" in cli("show", job["id"], "--group-by", "colour", code=2).err


@pytest.mark.parametrize("device", ["cpu", "cl0"])
def test_memory_is_that_of_the_jobs_tensors(daemon, cli, device):
    request = {"op": "fully_connected", "input": [1, 512], "params": {"units": 256}}
    job = daemon.run({**request, "device": device, "tune": "off", "measure": FEW_RUNS})
    memory = job["result"]["memory"]
    # A kernel may keep a small table beside its weights.
    extra = memory["weights_bytes"] - 4 * (512 * 256 + 256)
    assert extra in (range(256) if device == "cl0" else [0])
    assert memory["activations_bytes"] == 4 * (512 + 256)
    assert 2 * memory["total_bytes"] == sum(memory.values())
    assert re.search(r"Memory +0\.5\d+ MB \(weights 0\.525", cli("show", job["id"]).out)


def test_an_ab_job_shows_side_b(daemon, cli):
    values = np.linspace(-4, -1, 16, dtype=np.float32)
    job = {"op": "abs", "input": [1, 16], "tensors": {"input": {"values": values.tolist()}}}

    def run(versus):
        ended = cli("run", json.dumps({**job, "versus": versus}), *QUICK, "--json").json
        side_b = cli("show", ended["id"]).out.split("Side B")[1]
        return ended["result"]["versus"]["differences"][0], side_b

    difference, text = run({"dtype": "f16"})
    errors = (values - values.astype(np.float16)).astype(np.float64)
    assert difference["differing"] == np.count_nonzero(errors)
    assert difference["max_abs_error"] == np.abs(errors).max()
    assert difference["snr_db"] == pytest.approx(
        10 * np.log10((values @ values) / (errors @ errors))
    )
    assert '{"dtype":"f16"}' in text
    assert f"{np.count_nonzero(errors)} of 16 values differ" in text
    assert re.search(
        r"relu.*do not match.*by up to 4;.*Warning +output_all_zero", run({"op": "relu"})[1], re.S
    )
    assert "identical" in run({"op": "neg"})[1]
    assert "not comparable: 1x16 and 2x8" in run({"input": [2, 8]})[1]


def test_a_suite_is_named(daemon, cli):
    arguments = ("suite", "softmax", "--input", "1,8", *QUICK, "--name")
    suite = cli(*arguments, "Nightly é", "--json").json
    assert daemon.get("/v1/suites", limit=1)["suites"][0]["name"] == "Nightly é"
    assert f"Suite {suite['id']}, Nightly é: 1 done" in cli("show", "--suite", suite["id"]).out
    assert "limit of 200" in cli(*arguments, "n" * 201, code=2).err


def test_a_list_has_no_html(cli):
    assert "writes no html" in cli("jobs", "--output", "jobs.html", code=2).err
