"""What the hub takes in, and what it refuses."""

import copy
import uuid

import pytest
from support import wait_until
from support.fleet import simulated_job


def hand_in(hub, *jobs, **more):
    return hub.post("/v1/hub/results", {"jobs": jobs, **more}).expect(200)


def test_a_result_is_served_as_its_board_served_it(hub, template):
    samples = {"wall_ms": [1.5, 2.5], "device_ms": None}
    assert hand_in(hub, template | {"samples": samples})["added"] == 1
    hub.restart()
    served = hub.job(1)
    assert served | {"seq": template["seq"]} == template
    assert hub.get("/v1/jobs/1/samples") == samples
    (listed,) = hub.get("/v1/jobs", board=template["board"], op="depthwise_conv2d")["jobs"]
    assert "layers" not in listed["result"]


def test_a_repeat_changes_nothing(hub, template):
    job = simulated_job(template, "a")
    assert hand_in(hub, job, job) == {"added": 1, "repeated": 1, "refused": []}
    before = hub.get("/v1/jobs"), hub.get("/v1/hub/fleet")
    assert hand_in(hub, simulated_job(template, "b", ms=99, uuid=job["uuid"]))["repeated"] == 1
    assert (hub.get("/v1/jobs"), hub.get("/v1/hub/fleet")) == before


def test_a_task_key_counts_once_and_other_keys_do_not(hub, template):
    keys = [
        "task:run/0@first",
        "task:run/0@second",
        "task:run/1@first",
        "task:rung/0@x",
        "ci",
        "ci",
    ]
    jobs = [simulated_job(template, f"b{i}", idempotency_key=key) for i, key in enumerate(keys)]
    assert hand_in(hub, *jobs) == {"added": 5, "repeated": 1, "refused": []}
    assert hub.get("/v1/hub/task-keys", prefix="run/") == {"count": 2, "keys": ["run/0", "run/1"]}
    assert not hub.get("/v1/jobs", board="b1")["jobs"]


def test_a_bad_job_is_refused_and_the_rest_are_taken(hub, template):
    result = template["result"]
    cases = [
        ({"uuid": "17"}, "/uuid"),
        ({"state": "running"}, "/state"),
        ({"state": "cancelled"}, "/state"),
        ({"board": ""}, "/board"),
        ({"board": "a\x1b[2J"}, "/board"),
        ({"board": "b" * 256}, "/board"),
        ({"finished_at": "yesterday"}, "/finished_at"),
        ({"request": {"tags": [1]}}, "/request/tags/0"),
        ({"request": {"padding": "x" * 300000}}, ""),
        ({"result": None}, "/result"),
        ({"result": result | {"outputs": "none"}}, "/result/outputs"),
        ({"result": result | {"environment": {"device": "x" * 2000}}}, "/result/environment"),
        ({"samples": {"wall_ms": ["1"], "device_ms": None}}, "/samples/wall_ms/0"),
    ]
    jobs = [simulated_job(template, "a") | change for change, _ in cases]
    receipt = hand_in(hub, *jobs, 17, simulated_job(template, "good"))
    pointers = [pointer for _, pointer in cases] + [""]
    assert [r["pointer"] for r in receipt["refused"]] == [
        f"/jobs/{i}{pointer}" for i, pointer in enumerate(pointers)
    ]
    assert [job["board"] for job in hub.get("/v1/jobs")["jobs"]] == ["good"]


def test_a_bad_envelope_stores_nothing(hub, template):
    job = simulated_job(template, "a")
    for body in (
        {},
        {"jobs": job},
        {"jobs": [job], "sorce": {}},
        {"jobs": [job], "source": {"board": "a", "database": "d", "seq": -1}},
        {"jobs": [job] + [{}] * 1000},
    ):
        hub.post("/v1/hub/results", body).expect(422)
    assert not hub.get("/v1/jobs")["jobs"]


def paths_in(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*path, key)
        if isinstance(member, dict | list):
            yield from paths_in(member, (*path, key))


@pytest.mark.parametrize("odd", [None, -1e308, 1e308, 0, [[]]])
def test_whatever_is_taken_in_can_be_read(hub, template, odd):
    good = simulated_job(template, "a")
    jobs = []
    for *parents, last in paths_in(good):
        if "conditions" in parents or "layers" in parents:
            continue
        holder = job = copy.deepcopy(good) | {"uuid": str(uuid.uuid4())}
        for key in parents:
            holder = holder[key]
        holder[last] = odd
        jobs.append(job)
    receipt = hand_in(hub, good, *jobs)
    assert receipt["refused"]
    assert len(hub.get("/v1/jobs", limit=1000)["jobs"]) == receipt["added"] > 1
    assert hub.request("GET", "/v1/jobs?format=csv").status == 200
    assert hub.get("/v1/history", workload=good["workload"])["series"]
    assert hub.get("/v1/hub/fleet")["boards"]
    for other in range(2, receipt["added"] + 1, 23):
        hub.request("GET", f"/v1/compare?a=1&b={other}").expect(200, 409)


def test_a_history_keeps_boards_apart(hub, template):
    jobs = [simulated_job(template, board, ms=ms) for board, ms in [("a", 1)] * 4 + [("b", 9)] * 4]
    hand_in(hub, *jobs)
    series = hub.get("/v1/history", workload=jobs[0]["workload"])["series"]
    assert [(s["board"], s["flags"]) for s in series] == [("a", []), ("b", [])]


def test_a_clock_that_runs_years_ahead_is_not_believed(hub, template):
    hand_in(hub, simulated_job(template, "a", created_at="9000-01-01T00:00:00Z"))
    assert hub.job(1)["created_at"] < "3000"


def test_only_a_hub_takes_results_and_it_runs_nothing(hub, make_board, template):
    board = make_board("a")
    assert "hub = true" in board.post("/v1/hub/results", {"jobs": [template]}).expect(409)["detail"]
    board.request("GET", "/v1/hub/fleet").expect(409)
    assert "hub" in hub.refused(template["request"])["detail"]


def test_retention_applies_to_results_as_they_come_in(make_daemon, template):
    hub = make_daemon(config={"hub": True, "retention_jobs": 2})
    jobs = [simulated_job(template, "board", workload) for workload in range(5)]
    assert hub.post("/v1/hub/results", {"jobs": jobs}).expect(200)["added"] == 5
    wait_until(lambda: [job["id"] for job in hub.get("/v1/jobs")["jobs"]] == [5, 4], 30)
