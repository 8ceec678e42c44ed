"""Which boards the fleet view marks."""

import random
import statistics
from collections import Counter

import pytest
from support.fleet import QUANTIZED_JOB, digest, marks_by_board, simulated_job
from support.mock_driver import MockDriver


@pytest.fixture
def add(hub, template):
    def hand_in(*arguments, **options):
        job = simulated_job(template, *arguments, **options)
        assert hub.post("/v1/hub/results", {"jobs": [job]}).expect(200)["added"] == 1

    return hand_in


def marks(hub, **query):
    return marks_by_board(hub.get("/v1/hub/fleet", **query))


@pytest.mark.parametrize(
    ("verify", "state", "expected"),
    [(False, "done", ["checksum_differs"]), (True, "failed", ["checksum_differs", "wrong_output"])],
)
def test_a_driver_that_returns_a_wrong_value_is_singled_out(
    hub, cli, make_daemon, tmp_path, verify, state, expected
):
    job = QUANTIZED_JOB | {"device": "cl0", "tune": "plain", "verify": verify}
    corrupt = [{"call": "clEnqueueNDRangeKernel", "action": "corrupt"}]
    for name in ("good1", "odd", "good2"):
        faults = corrupt if name == "odd" else []
        driver = MockDriver(tmp_path / name, name="Mali-G52", type="gpu", faults=faults)
        board = make_daemon(**driver.daemon_options(board_name=name))
        assert board.finish(job)["state"] == (state if faults else "done")
        cli("farm", "push", "--url", board.url)

    fleet = hub.get("/v1/hub/fleet")
    # Real times are not steady enough to say who is slower.
    found = {b["board"]: [m for m in b["marks"] if m != "slower"] for b in fleet["boards"]}
    assert found == {"odd": expected, "good1": [], "good2": []}
    assert fleet["boards"][0]["board"] == "odd"
    (line,) = [
        row for row in cli("farm", "fleet").out.splitlines() if "checksum_differs (1)" in row
    ]
    assert line.startswith("odd")


def test_a_board_is_slower_only_than_its_twins(hub, add):
    for board, ms in {"a": 10, "b": 10.5, "c": 11, "hot": 15}.items():
        add(board, ms=ms)
    add("small", ms=80, gpu="Mali-G31")
    fleet = hub.get("/v1/hub/fleet")
    assert marks_by_board(fleet) == {"hot": ["slower"]}
    cells = dict(
        zip([b["board"] for b in fleet["boards"]], fleet["workloads"][0]["cells"], strict=True)
    )
    assert (cells["hot"]["ratio"], cells["hot"]["twins"]) == (pytest.approx(15 / 10.5, abs=1e-4), 4)
    assert cells["small"]["ratio"] is None
    add("hot", ms=10)
    assert not marks(hub)


def test_other_settings_are_another_row(hub, add, template):
    add("a")
    add("b", ms=50, request=template["request"] | {"tune": "plain"})
    fleet = hub.get("/v1/hub/fleet")
    assert (fleet["total_workloads"], fleet["marked_boards"]) == (2, 0)


def test_who_decides_the_right_checksum(hub, add):
    add("a", checksum="x", verify="skipped")
    add("b", checksum="y", verify="skipped", gpu="Mali-G610")
    assert set(marks(hub)) == {"a", "b"}
    add("c", checksum="x", verify="skipped")
    assert set(marks(hub)) == {"b"}
    add("d", checksum="y")
    assert set(marks(hub)) == {"a", "c"}
    hub.request("DELETE", "/v1/hub/fleet/d").expect(204)
    assert set(marks(hub)) == {"b"}
    hub.request("DELETE", "/v1/hub/fleet/d").expect(404)
    assert hub.get("/v1/jobs", board="d")["jobs"]


def test_an_earlier_releases_float_outputs_may_differ(hub, template):
    (output,) = template["result"]["outputs"]
    unsaid = {key: value for key, value in output.items() if key != "exact"}
    template = template | {"result": template["result"] | {"outputs": [unsaid]}}
    for board in "abc":
        request = template["request"] | {"dtype": "f32"}
        report = simulated_job(template, board, checksum=board, request=request)
        assert hub.post("/v1/hub/results", {"jobs": [report]}).expect(200)["added"] == 1
    assert not marks(hub)


def test_the_latest_result_counts_whatever_the_order_and_the_clock(hub, add):
    def shown():
        return hub.get("/v1/hub/fleet")["workloads"][0]["cells"][0]["median_ms"]

    add("a", ms=2, seq=20, finished_at="2020-02-02")
    add("a", ms=1, seq=10, finished_at="2020-01-01")
    assert shown() == 2
    add("a", ms=3, seq=30, finished_at="1970-01-02")  # the clock was reset
    assert shown() == 3
    add("a", ms=4, seq=1, finished_at="2020-03-03")  # the database was
    assert shown() == 4


def test_a_failure_outlasts_a_change_of_hardware_and_a_time_does_not(hub, add):
    add("a", 0, state="failed", result=None, error={"title": "Crash", "detail": "SIGSEGV"})
    assert marks(hub) == {"a": ["failed"]}
    add("a", 1, ms=50)
    add("b", 1)
    assert marks(hub) == {"a": ["failed", "slower"]}
    add("a", 2, gpu="Mali-G610")
    assert marks(hub) == {"a": ["failed"]}
    add("a", 0, gpu="Mali-G610")
    assert not marks(hub)


def test_pages_and_filters(hub, add, template):
    for workload in range(4):
        for board in "abc":
            add(board, workload, checksum="odd" if (board, workload) == ("c", 1) else "right")
    add("d", 9, gpu="Mali-G610", request=template["request"] | {"tags": ["night"], "op": "add"})
    first = hub.get("/v1/hub/fleet", boards=1, workloads=1)
    assert (first["boards"][0]["board"], first["workloads"][0]["workload"]) == ("c", digest(1))
    assert (first["total_boards"], first["marked_boards"], first["total_workloads"]) == (4, 1, 5)
    rest = hub.get("/v1/hub/fleet", board_offset=1, workload_offset=3)
    assert ([b["board"] for b in rest["boards"]], len(rest["workloads"])) == (["a", "b", "d"], 2)
    for query in ({"tag": "night"}, {"board": "g610", "workload": "ADD"}):
        found = hub.get("/v1/hub/fleet", **query)
        assert (found["total_boards"], found["total_workloads"]) == (1, 1)
        assert found["workloads"][0]["cells"][0]["median_ms"] == 10
    hub.request("GET", "/v1/hub/fleet?boards=1000&workloads=1000").expect(422)


def test_the_summary_equals_a_judgement_from_scratch(hub, template):
    chance = random.Random(1)
    latest = {}
    for _ in range(12):
        jobs = []
        for _ in range(25):
            board, workload = f"b{chance.randrange(8)}", chance.randrange(2)
            latest[board, workload] = facts = {
                "ms": chance.choice([10, 10, 10.5, 13, 20]),
                "checksum": chance.choice("xxy"),
                "verify": chance.choice(["skipped"] * 6 + ["passed", "failed"]),
            }
            jobs.append(simulated_job(template, board, workload, **facts))
        hub.post("/v1/hub/results", {"jobs": jobs}).expect(200)

        expected = {}
        for (board, workload), own in latest.items():
            peers = [f for (_, w), f in latest.items() if w == workload and f["verify"] != "failed"]
            x, y = (
                (sum(f["verify"] == "passed" for f in voters), len(voters))
                for voters in ([f for f in peers if f["checksum"] == c] for c in "xy")
            )
            is_wrong = own["verify"] == "failed"
            expected.setdefault(board, Counter()).update(
                checksum_differs=not is_wrong if x == y else own["checksum"] != "yx"[x > y],
                wrong_output=is_wrong,
                slower=not is_wrong
                and own["ms"] * 0.99 > 1.1 * statistics.median_low(f["ms"] for f in peers),
            )
        boards = hub.get("/v1/hub/fleet")["boards"]
        assert {b["board"]: Counter(b["counts"]) for b in boards} == expected


def test_codes_that_come_from_floats_may_differ_between_boards(hub, daemon):
    layers = [
        {"op": "dequantize"},
        {"op": "conv2d", "params": {"filters": 4, "kernel": 3}},
        {"op": "quantize"},
    ]
    graph = {"inputs": [{"name": "x", "shape": [1, 8, 8, 4]}], "layers": layers}
    job = daemon.run({"graph": graph, "dtype": "qasymm8", "device": "cpu", "measure": {"runs": 1}})
    (output,) = job["result"]["outputs"]
    assert (output["dtype"], output["exact"]) == ("qasymm8", False)
    for board, checksum in zip("abc", "xxy", strict=True):
        report = simulated_job(job, board, checksum=checksum)
        assert hub.post("/v1/hub/results", {"jobs": [report]}).expect(200)["added"] == 1
    assert not any("checksum_differs" in found for found in marks(hub).values())
