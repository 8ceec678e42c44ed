"""nnbench: report formats, comparison as a gate, and history."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from support.cli import QUICK, Cli

JOB = {"op": "softmax", "input": [1, 4], "device": "cpu", "measure": {"runs": 8}}
WRONG = {"tensors": {"output": {"values": [9, 9, 9, 9]}}}
ODD_TAGS = ["=1+1", '<b a="1">&|', "\x1b[2J\x07\r\n\x9b\x7f\u202e\uffff", "größe"]
CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]"


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(daemon.url, tmp_path)


@pytest.fixture(scope="module")
def mixed(session_daemon):
    """A suite's id and its jobs: two alike that are done, one failed, one cancelled."""
    endless = {"measure": {"duration_s": 1000}}
    jobs = [JOB | {"tags": ODD_TAGS}, JOB, JOB | WRONG, JOB | endless]
    suite = session_daemon.post("/v1/suites", {"jobs": jobs}).expect(202)
    session_daemon.wait_running(suite["job_ids"][-1])
    session_daemon.cancel(suite["job_ids"][-1])
    return suite["id"], [session_daemon.wait(job) for job in suite["job_ids"]]


def wall(job):
    return job["result"]["timing"]["wall_ms"]


def test_csv_is_the_daemons_and_holds_no_formula(cli, daemon, mixed):
    suite, jobs = mixed
    rows = list(csv.DictReader(io.StringIO(cli("export", "--suite", suite).out, newline="")))
    served = daemon.request("GET", f"/v1/jobs?suite={suite}&format=csv").text
    assert rows[:3] == list(csv.DictReader(io.StringIO(served, newline="")))[:3]
    assert rows[3]["tags"].startswith("'=1+1")
    assert float(rows[3]["wall_ms_median"]) == wall(jobs[0])["median"]


def test_junit(cli, mixed, tmp_path):
    suite, jobs = mixed
    assert cli("export", "--suite", suite, "-o", "report.xml").out == ""
    report = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert [report.get(name) for name in ("tests", "failures", "skipped")] == ["4", "1", "1"]
    first, _, failed, cancelled = report
    assert float(first.get("time")) == pytest.approx(wall(jobs[0])["median"] / 1000, abs=1e-9)
    assert ODD_TAGS[1] in first.find("properties/property[@name='tags']").get("value")
    assert failed.find("failure").get("message") == jobs[2]["error"]["detail"]
    assert cancelled.find("skipped").get("message") == "cancelled"


def test_lava(cli, mixed):
    suite, jobs = mixed
    cases = []
    for line in cli("show", "--suite", suite, "--format", "lava").out.splitlines():
        pairs = re.fullmatch(r"<LAVA_SIGNAL_TESTCASE ([^>]+)>", line)[1].split()
        cases.append(dict(pair.split("=") for pair in pairs))
    assert [case["RESULT"] for case in cases] == ["pass", "pass", "fail", "skip"]
    assert len({case["TEST_CASE_ID"] for case in cases}) == 4
    assert cases[0]["UNITS"] == "ms"
    assert float(cases[0]["MEASUREMENT"]) == pytest.approx(wall(jobs[0])["median"], abs=1e-6)
    assert "MEASUREMENT" not in cases[2]


def test_bencher_has_nanoseconds_of_passed_jobs_under_stable_names(cli, mixed):
    suite, jobs = mixed
    report = cli("export", "--suite", suite, "--format", "bencher").json
    name = f"softmax-1x4-f32-nhwc-{jobs[0]['workload'][:8]}-cpu"
    assert list(report) == [name, f"{name}-2"]
    times = [wall(jobs[1])["median"], *wall(jobs[1])["ci95"]]
    expected = dict(zip(["value", "lower_value", "upper_value"], times, strict=True))
    assert report[f"{name}-2"] == {"latency": {key: ms * 1e6 for key, ms in expected.items()}}
    assert cli("show", "--suite", suite, "--format", "bencher").json == report


def test_markdown_cells_stay_text(cli, mixed):
    lines = cli("jobs", "--suite", mixed[0], "--format", "markdown").out.splitlines()
    assert len(lines) == 6
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert r'\<b a="1"\>\&\|' in lines[-1]


@pytest.mark.parametrize("report", ["table", "json", "markdown", "csv", "junit"])
def test_control_characters_are_spelt_out(cli, mixed, report):
    arguments = ("show", mixed[1][0]["id"], "--format", report)
    piped = cli(*arguments).out
    with cli.on_terminal(*arguments) as terminal:
        assert terminal.finish() == 0
    for text in (piped, terminal.text):
        assert not re.search(CONTROLS, text.replace("\r\n", "\n"))
        assert "u001b" in text.lower()
        assert "größe" in text
    if report == "json":
        assert json.loads(piped)["request"]["tags"] == ODD_TAGS


def test_errors_spell_out_control_characters(cli):
    assert not re.search(CONTROLS, cli("run", "lenet", "--device", "\x1b[2J", code=2).err)


def test_export_crosses_pages(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    daemon.post("/v1/drain").expect(200, 204)
    ids = daemon.post("/v1/suites", {"job": JOB, "repeat": 1003}).expect(202)["job_ids"][::-1]
    cli = Cli(daemon.url, tmp_path)
    assert [job["id"] for job in cli("export", "--json").json["jobs"]] == ids
    rows = csv.DictReader(io.StringIO(cli("export", "--limit", 1001).out))
    assert [int(row["id"]) for row in rows] == ids[:1001]
    assert len(cli("jobs").out.splitlines()) == 1 + 20
    assert cli("export", "--tag", "none", "--json").json == {"jobs": []}


def zeros(channels):
    """Hundreds of times the work of another of these, and yet the same output."""
    return JOB | {
        "op": "fully_connected",
        "input": [1, channels],
        "params": {"units": 4, "bias": False},
        "tensors": {"input": {"fill": 0}},
        "measure": {"runs": 60},
    }


def test_compare_gates_jobs(cli, daemon):
    fast, slow = (daemon.run(zeros(channels))["id"] for channels in (4, 200_000))
    slower = cli("compare", fast, slow, "--json", code=4)
    assert slower.json == daemon.get("/v1/compare", a=fast, b=slow)
    assert "regression" in slower.err
    percent = 100 * (slower.json["ratio"] - 1)
    cli("compare", fast, slow, "--threshold", f"{percent * 0.99}%", code=4)
    cli("compare", fast, slow, "--threshold", percent * 1.01)
    assert "faster" in cli("compare", slow, fast).out
    cli("compare", fast, fast, "--threshold", 0)


def test_compare_gates_outputs(cli, daemon, mixed):
    a, b = (daemon.run(JOB | {"dtype": "qasymm8", "seed": seed})["id"] for seed in (1, 2))
    assert "differ" in cli("compare", a, b, code=5).out
    cli("compare", a, b, "--ignore-outputs", "--threshold", 1e9)
    cli("compare", a, mixed[1][2]["id"], code=1)


def test_compare_gates_each_pair_of_two_suites(cli, daemon, mixed):
    a, b = (daemon.run_suite({"jobs": [JOB, zeros(channels)]}) for channels in (4, 200_000))
    table = cli("compare", "--suite", a["id"], b["id"], "--threshold", 2000, code=4).out
    flagged = [line.split()[1] for line in table.splitlines() if line.endswith("regression")]
    assert flagged == [str(b["job_ids"][1])]
    cli("compare", "--suite", a["id"], a["id"], "--strict")
    cli("compare", "--suite", a["id"], mixed[0], "--threshold", 1e9, code=1)


def test_history_lists_a_workload(cli, daemon):
    suite = cli("suite", "softmax", "--input", "1,77", "--repeat", 3, "--json", *QUICK).json
    first = suite["jobs"][0]
    assert cli("history", first["id"], "--json").json == daemon.get("/v1/history", job=first["id"])
    rows = cli("history", first["workload"]).out.splitlines()[1:4]
    assert [int(row.split()[1]) for row in rows] == suite["job_ids"]
