"""Reading many jobs: the list, CSV, ETags, events, metrics, comparisons and tuning records."""

import csv
import io
from itertools import islice

import pytest
from support import Daemon, wait_until
from support.service import listen, metrics, quick_job, start_endless_job

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", '=a,"b"\nc']


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """Jobs 1 to 3 are done, 4 is cancelled, and 5 to 254 are a suite that stays queued."""
    with Daemon(tmp_path_factory.mktemp("stocked"), opencl=False) as daemon:
        daemon.run(quick_job(tags=["a"], tensors={"input": {"values": [1, 2, 3, 4]}}))
        daemon.run(quick_job(op="add", tags=["a", "b"]))
        daemon.run(quick_job(tags=["b"]))
        daemon.post("/v1/drain").expect(200)
        job = daemon.submit({"model": "lenet", "tags": ["a"]})
        daemon.post("/v1/suites", {"job": quick_job(), "repeat": 250}).expect(202)
        daemon.cancel(job)
        yield daemon


def ids(daemon, **query):
    """Of every page."""
    found = []
    while True:
        page = daemon.get("/v1/jobs", **query)
        found += [job["id"] for job in page["jobs"]]
        if page["next"] is None:
            return found
        query["cursor"] = page["next"]


def csv_rows(daemon, query=""):
    response = daemon.request("GET", f"/v1/jobs?format=csv{query}")
    assert response.headers["Content-Type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def test_filters(stocked):
    assert ids(stocked) == list(range(254, 0, -1))
    assert ids(stocked, state="done", limit=1) == [3, 2, 1]
    assert ids(stocked, tag="a") == [4, 2, 1]
    assert ids(stocked, tag="a", op="softmax", device="cpu") == [1]
    assert ids(stocked, model="lenet") == [4]
    assert ids(stocked, device="cl0") == []
    assert ids(stocked, suite=1) == list(range(254, 4, -1))
    assert ids(stocked, workload=stocked.job(2)["workload"]) == [2]
    since = stocked.job(3)["created_at"]
    expected = [n for n in (3, 2, 1) if stocked.job(n)["created_at"] >= since]
    assert ids(stocked, state="done", since=since) == expected
    assert ids(stocked, since="2999-01-01") == []


def test_after_seq_gives_changes_oldest_first(stocked):
    assert ids(stocked, after_seq=0) == [1, 2, 3, *range(5, 255), 4]
    assert ids(stocked, after_seq=stocked.job(253)["seq"], limit=1) == [254, 4]
    assert ids(stocked, after_seq=0, tag="b", limit=1) == [2, 3]
    assert ids(stocked, after_seq=stocked.get("/v1/jobs")["seq"]) == []


def test_the_list_leaves_out_layers_and_values(stocked):
    whole = stocked.job(1)
    del whole["result"]["layers"], whole["request"]["tensors"]["input"]["values"]
    assert stocked.get("/v1/jobs", tag="a")["jobs"][-1] == whole


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("stat=done", '"state"'),
        ("state=finished", "done"),
        ("limit=0", "limit"),
        ("cursor=x", "cursor"),
        ("since=yesterday", "since"),
        ("tag=a&tag=b", "twice"),
    ],
)
def test_a_wrong_query_is_refused(stocked, query, words):
    assert words in stocked.request("GET", f"/v1/jobs?{query}").expect(422)["detail"]


def test_csv_has_every_job(stocked):
    rows = csv_rows(stocked)
    assert [int(row["id"]) for row in rows] == list(range(254, 0, -1))
    assert len(csv_rows(stocked, "&limit=120")) == 120
    result = stocked.job(2)["result"]
    row = rows[-2]
    assert (row["op"], row["input"], row["tags"], row["error"]) == ("add", "[1,4]", "a b", "")
    assert float(row["wall_ms_median"]) == result["timing"]["wall_ms"]["median"]
    assert row["sha256"] == result["outputs"][0]["sha256"]


def test_a_formula_stays_text_in_csv(make_daemon):
    daemon = make_daemon(opencl=False)
    daemon.run_suite({"jobs": [quick_job(tags=[tag]) for tag in FORMULAS]})
    assert [row["tags"] for row in reversed(csv_rows(daemon))] == [f"'{tag}" for tag in FORMULAS]


def test_metrics(stocked):
    values = metrics(stocked)
    assert values['nnbenchd_jobs{state="done"}'] == 3
    assert values['nnbenchd_jobs{state="cancelled"}'] == 1
    assert values['nnbenchd_queued_jobs{device="cpu"}'] == 250
    assert values['nnbenchd_device_available{device="cpu"}'] == 0


def test_a_listener_catches_up_from_where_it_was(stocked):
    with listen(stocked, headers={"Last-Event-ID": str(stocked.job(2)["seq"])}) as events:
        assert [job["id"] for _, job in islice(events, 252)] == [3, *range(5, 255), 4]
    wait_until(lambda: metrics(stocked)["nnbenchd_http_waiting"] == 0)


def test_events_follow_a_job(daemon):
    with listen(daemon) as events:
        job = daemon.submit(quick_job())
        states, names = [], set()
        for name, data in events:
            names.add(name)
            if name == "job" and data["id"] == job["id"]:
                states.append(data["state"])
                if data["finished_at"]:
                    break
    assert states == ["queued", "running", "done"]
    assert names == {"job", "device", "progress"}


def test_etags(stocked, daemon):
    for path in ["/v1/jobs", "/v1/jobs?format=csv", "/v1/jobs/1", "/v1/suites/1", "/v1/ops"]:
        etag = stocked.request("GET", path).headers["ETag"]
        again = stocked.request("GET", path, headers={"If-None-Match": etag})
        assert (again.status, again.body, again.headers["ETag"]) == (304, b"", etag)

    def has_changed():
        return daemon.request("GET", "/v1/jobs", headers={"If-None-Match": etag}).status == 200

    etag = daemon.request("GET", "/v1/jobs").headers["ETag"]
    job = start_endless_job(daemon)
    assert has_changed()
    etag = daemon.request("GET", "/v1/jobs").headers["ETag"]
    wait_until(has_changed)  # by its progress alone
    daemon.cancel(job)


def test_compare_and_history(stocked):
    comparison = stocked.get("/v1/compare", a=3, b=3)
    assert comparison["ratio"] == 1 and comparison["outputs_match"]
    assert not stocked.get("/v1/compare", a=1, b=3)["outputs_match"]
    stocked.request("GET", "/v1/compare?a=1&b=5").expect(409)
    stocked.request("GET", "/v1/compare?a=1&b=999").expect(404)
    stocked.request("GET", "/v1/compare?a=1").expect(422)

    # The 250 queued jobs have the same workload, and must not crowd it out.
    history = stocked.get("/v1/history", job=3, limit=10)
    assert [point["id"] for point in history["series"][0]["points"]] == [3]
    assert stocked.get("/v1/history", workload=history["workload"]) == history
    stocked.request("GET", "/v1/history").expect(422)


def test_tuning_records_are_imported_whole_and_exported(make_daemon):
    daemon = make_daemon(opencl=False)
    fingerprint = daemon.device("cpu")["fingerprint"]
    tuning = {fingerprint: {"k": {"variant": "v", "ms": 0.1}}, "other": {"k": {}, "l": {}}}
    answer = daemon.request("PUT", "/v1/tuning", {"tuning": tuning}).expect(200)
    assert answer == {"imported": 3, "devices": {"cpu": 1}}
    wrong = {"tuning": {"new": {"k": {}}, "a/b": {"k": 5}}}
    assert daemon.request("PUT", "/v1/tuning", wrong).expect(422)["pointer"] == "/tuning/a~1b/k"
    assert daemon.restart().get("/v1/tuning") == {"format": 1, "tuning": tuning}
    assert daemon.get("/v1/tuning", device="cpu")["tuning"] == {fingerprint: tuning[fingerprint]}
