"""The device `llama` on a stand-in, and with its exact times, what is made of a model's rates."""

import csv
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
from models.tiny_llms import TINY_LLMS
from support import Daemon, build_dir, wait_until
from support.cli import Cli
from support.llama_bench import MODEL, StandIn

JOB = {"model": "tiny.gguf", "device": "llama"}
RUN = ("tiny.gguf", "--device", "llama")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def board(program):
    hwmon = program.folder / "sys/class/hwmon/hwmon0"
    hwmon.mkdir(parents=True)
    (hwmon / "name").write_text("ina226\n")
    (hwmon / "power1_input").write_text("4000000\n")
    config = {
        "llama_bench": program.program,
        "llama_options": "flash-attn=1",
        "sysfs_root": program.folder / "sys",
    }
    with Daemon(program.folder, config=config, opencl=False) as daemon:
        daemon.upload("tiny.gguf", MODEL)
        yield daemon


@pytest.fixture
def cli(board, program, tmp_path):
    program.set()
    return Cli(board.url, tmp_path)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_rates_are_those_of_the_programs_runs(board, program):
    program.set(pause_s=0.15)
    job = board.run(JOB)
    assert job["request"]["llm"] == {"prompt": 512, "generate": 128, "depth": 0}
    llm = job["result"]["llm"]
    for name, tokens, ms in (("prefill", 512, 2), ("decode", 128, 50)):
        assert llm[name]["tokens"] == tokens
        assert llm[name]["tokens_per_s"] == pytest.approx(1000 / ms / 1.002)
        assert llm[name]["ci95"] == pytest.approx([1000 / ms / 1.004, 1000 / ms])
        assert llm[name]["energy_per_token_mj"] == pytest.approx(4 * ms * 1.002)
    assert llm["first_token_ms"] == pytest.approx(1024 * 1.002)
    assert job["result"]["timing"]["wall_ms"]["median"] == pytest.approx(7424 * 1.002)
    assert job["result"]["runtime"]["ran_on"] == {"Vulkan (Stand-in GPU)": None}
    assert job["result"]["verify"]["status"] == "skipped"


def test_the_flags_reach_the_program_and_decoding_follows_the_prompt(cli, program):
    flags = ("-p", 8, "-n", 4, "-d", 3, "-r", 2, "--threads", 7, "--accelerator", "cpu")
    shown = cli("run", *RUN, *flags).out
    names = ("n_prompt", "n_gen", "n_depth", "repetitions", "threads", "device", "flash_attn")
    assert [tuple(call[name] for name in names) for call in program.calls] == [
        (8, 0, 3, 2, 7, "none", "1"),
        (0, 4, 11, 2, 7, "none", "1"),
    ]
    assert Path(program.calls[0]["model"]).read_bytes() == MODEL
    assert "tiny.gguf pp8 tg4 d3" in shown
    assert re.search(r"Prefill +499.8 tokens/s \(95%: 499.5 to 500.0\) over 8", shown)
    assert re.search(r"Decode +19.99 tokens/s", shown)
    assert re.search(r"First token +16.01 ms", shown)


def test_a_sweep_has_a_workload_and_rates_for_each_job(cli):
    rows = list(
        csv.DictReader(
            cli(
                "suite", *RUN, "--prompt-ids", 5, "--sweep", "llm.depth=0,9", "--format", "csv"
            ).out.splitlines()
        )
    )
    assert [(row["depth"], row["prefill_tokens"]) for row in rows] == [("0", "1"), ("9", "1")]
    assert rows[0]["workload"] != rows[1]["workload"]
    assert float(rows[1]["decode_tokens_per_s"]) == pytest.approx(20 / 1.002)
    assert re.search(r"Prefill t/s +Decode t/s.*\n.* 499.0 +19.96 ", cli("jobs", "--limit", 1).out)


def test_our_own_device_has_the_same_workload_and_enough_runs_for_an_interval(board, cli, tmp_path):
    TINY_LLMS["llama"].write(tmp_path / "real.bin")
    flags = ("-p", 4, "-n", 2, "--max-seconds", 0.001, "--sweep", "device=cpu,llama")
    shown = cli("suite", "real.bin", *flags).out
    assert re.search(r"Ratio +95% interval +Prefill t/s +Decode t/s +Agrees", shown)
    theirs, ours = board.get("/v1/jobs", limit=2)["jobs"]
    assert ours["workload"] == theirs["workload"] == theirs["result"]["workload"]
    schema = {"$ref": "#/components/schemas/Result", **board.get("/openapi.json")}
    for job in (ours, theirs):
        jsonschema.Draft202012Validator(schema).validate(board.job(job)["result"])
    for phase in ("prefill", "decode"):
        rate = ours["result"]["llm"][phase]
        assert rate["runs"] >= 5
        assert rate["ci95"][0] <= rate["tokens_per_s"] <= rate["ci95"][1]


@pytest.mark.parametrize(
    ("phase", "llm", "order"),
    [
        ("prefill", {"prompt": 8, "generate": 100}, {"prefill_ms": 4}),
        ("decode", {"prompt": 5000, "generate": 1}, {"decode_ms": 100}),
    ],
)
def test_either_phase_fails_the_gate_though_the_whole_run_hides_it(
    board, program, cli, phase, llm, order
):
    request = {"job": {**JOB, "llm": llm}, "repeat": 2}
    before = board.run_suite(request)
    program.set(build=9223, **order)
    after = board.run_suite(request)
    a, b = before["job_ids"][0], after["job_ids"][0]

    of_jobs = cli("compare", a, b, "--json", code=4).json
    (of_suites,) = cli("compare", "--suite", before["id"], after["id"], "--json", code=4).json[
        "groups"
    ]
    for comparison in (of_jobs, of_suites):
        assert comparison["ratio"] < 1.01
        slower = [each for each in comparison["phases"] if each["regression"]]
        assert [(each["name"], each["ratio"]) for each in slower] == [(phase, pytest.approx(2))]
    assert [change["field"] for change in of_jobs["changes"]] == ["environment.driver"]
    assert re.search(rf"{phase.title()} .* in time, 0.500 .*faster", cli("compare", b, a).out)
    assert re.search(rf"Job {b} +a step in {phase} time of 2.00", cli("history", a).out)


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"llm": {"prompt": "Hello"}}, "/llm/prompt", "there is no tokenizer"),
        ({"llm": {"prompt": []}}, "/llm/prompt", "expected 1 to"),
        ({"llm": {"prompt": [1, -1]}}, "/llm/prompt/1", "a token id"),
        ({"llm": {"generate": 0}}, "/llm/generate", "from 1"),
        ({"llm": {"depth": 1 << 20}}, "/llm", "over the limit"),
        ({"llm": {}, "model": "lenet"}, "/llm", "an uploaded GGUF model"),
        ({"model": "lenet"}, "/device", "only an uploaded GGUF model"),
        ({"input": [1, 8]}, "/input", "takes no input"),
        ({"batch": 2}, "/batch", "one sequence"),
        ({"versus": {"seed": 1}}, "/versus", "sweep in a suite"),
        ({"runtime": {"options": {"poll": 0}}}, "/runtime/options", "only the config"),
        ({"runtime": {"accelerator": "npu"}}, "/runtime/accelerator", "auto, cpu or gpu"),
    ],
)
def test_refusals_name_their_field(board, fields, pointer, words):
    problem = board.refused({**JOB, **fields})
    assert problem["pointer"] == pointer
    assert words in problem["detail"]


def test_other_jobs_gain_no_llm(board):
    assert (
        "llm"
        not in board.run({"op": "softmax", "input": [1, 8], "measure": {"runs": 1}})["request"]
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("fail", "exited with status 1: .*\n.*failed to load model"),
        ("crash", "was killed by signal 9"),
        ("prose", "did not print JSON"),
        ("no times", "does not have the times"),
        ("two tests", "ran 2 tests"),
    ],
)
def test_a_failing_program_costs_that_job(board, program, fault, words):
    program.set(fault=fault)
    assert re.search(words, board.finish(JOB)["error"]["detail"])


def test_a_hanging_program_ends_with_its_job(board, program):
    program.set(fault="hang")
    job = board.submit(JOB)
    (call,) = wait_until(lambda: program.calls)
    board.cancel(job)
    assert board.wait(job)["state"] == "cancelled"
    wait_until(lambda: has_ended(call["pid"]))

    assert "timeout_s" in board.finish({**JOB, "timeout_s": 0.5})["error"]["detail"]
    wait_until(lambda: all(has_ended(call["pid"]) for call in program.calls))
    program.set()
    board.run(JOB)


@pytest.mark.parametrize(
    ("path", "fault", "line"),
    [
        (None, "", "ok       llama is llama.cpp"),
        ("/nowhere/llama-bench", "", "cannot run /nowhere/llama-bench: No such file"),
        ("true", "", "true is not llama-bench, or is too old"),
        (None, "hang at once", "llama cannot be used: no answer came"),
    ],
)
def test_check_reports_on_the_program(tmp_path, path, fault, line):
    program = StandIn(tmp_path)
    program.set(fault=fault)
    patience = f"device_list_timeout_s = {1 if fault else 60}"
    (tmp_path / "config").write_text(f"llama_bench = {path or program.program}\n{patience}")
    done = subprocess.run(
        [build_dir() / "nnbenchd", "--check", "--config", tmp_path / "config"],
        env=os.environ | {"OCL_ICD_VENDORS": str(tmp_path / "none")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Sanitizer" not in done.stderr, done.stderr
    assert line in done.stdout
    assert ("the config key llama_bench" in done.stdout) != line.startswith("ok")
