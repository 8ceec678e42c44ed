"""kill -9 at random moments, while clients submit jobs and wait for them."""

import http.client
import itertools
import os
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import wait_until
from support.service import has_exited, query_database, quick_job

KILLS = int(os.environ.get("NNBENCH_KILLS", "12"))
FINAL = ("done", "failed", "cancelled")

# Written in the daemon's own transactions, so it holds every change of state that was committed.
AUDIT = [
    "CREATE TABLE audit (job INTEGER, state TEXT)",
    "CREATE TRIGGER audited AFTER UPDATE OF state ON jobs"
    " BEGIN INSERT INTO audit VALUES (new.id, new.state); END",
]


class Submitter:
    """Posts jobs, and repeats under the same key a post that got no answer."""

    def __init__(self, daemon, name, waits):
        self.daemon = daemon
        self.waits = waits
        self.keys = (f"{name}-{number}" for number in itertools.count())
        self.unanswered = None
        self.acknowledged = {}
        self.random = random.Random(name)

    def post(self):
        key = self.unanswered = self.unanswered or next(self.keys)
        kinds = [{}, {"keep": True}, {"input": [1, 4000]}, {"measure": {"duration_s": 0.02}}]
        request = quick_job(tags=[key], **random.Random(key).choice(kinds))
        path = "/v1/jobs?wait=60" if self.waits else "/v1/jobs"
        response = self.daemon.request("POST", path, request, {"Idempotency-Key": key})
        self.acknowledged[key] = response.expect(200, 202)
        self.unanswered = None

    def post_until(self, doomed):
        try:
            while not doomed.is_set():
                self.post()
                doomed.wait(self.random.uniform(0, 0.04))
        except (OSError, http.client.HTTPException):
            assert doomed.is_set()


def kill_under_load(daemon, submitters, delay_s):
    daemon.start()
    doomed = threading.Event()
    with ThreadPoolExecutor(len(submitters)) as pool:
        clients = [pool.submit(submitter.post_until, doomed) for submitter in submitters]
        time.sleep(delay_s)
        workers = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
        doomed.set()
        daemon.kill()
        for client in clients:
            client.result()
    wait_until(lambda: all(has_exited(int(worker)) for worker in workers))


def kill_while_starting(daemon, delay_s):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(daemon.command(), env={**os.environ, **daemon.env}, **quiet) as process:
        time.sleep(delay_s)
        process.kill()


def check_history(states):
    """One end, which comes last, after at most two starts; only two cut-off starts may fail it."""
    assert states in (
        ["running", "done"],
        ["running", "queued", "running", "done"],
        ["running", "queued", "running", "failed"],
    )


@pytest.mark.timeout(900 + 2 * KILLS)
def test_no_acknowledged_job_is_lost_or_ends_twice(make_daemon):
    daemon = make_daemon(opencl=False)
    database = daemon.state_dir / "nnbenchd.db"
    daemon.stop()
    for statement in AUDIT:
        query_database(database, statement)

    submitters = [Submitter(daemon, f"client{index}", waits=index > 1) for index in range(4)]
    moments = random.Random(1)
    for _ in range(KILLS):
        if moments.random() < 0.15:
            kill_while_starting(daemon, moments.uniform(0, 0.05))
        else:
            kill_under_load(daemon, submitters, moments.uniform(0.02, 0.4))

    daemon.start()
    acknowledged = {}
    for submitter in submitters:
        submitter.post()
        acknowledged |= submitter.acknowledged
    ends = Counter()
    for key, answer in acknowledged.items():
        job = daemon.wait(answer)
        assert (job["uuid"], job["request"]["tags"]) == (answer["uuid"], [key])
        assert answer["state"] not in FINAL or job == answer
        if job["state"] == "failed":
            assert job["error"]["title"] == "Interrupted"
        elif job["request"]["keep"]:
            assert len(daemon.tensor_bytes(job)) == 16
        ends[job["state"], job["attempts"]] += 1
    daemon.stop()

    kept = query_database(database, "SELECT CAST(job AS TEXT) FROM kept_tensors")
    assert set(os.listdir(daemon.state_dir / "tensors")) == {job for (job,) in kept}
    assert query_database(database, "PRAGMA integrity_check") == [("ok",)]
    assert query_database(database, "PRAGMA foreign_key_check") == []
    assert query_database(database, "SELECT count(*) FROM jobs") == [(len(acknowledged),)]
    histories = {}
    for job, state in query_database(database, "SELECT job, state FROM audit ORDER BY rowid"):
        histories.setdefault(job, []).append(state)
    assert set(histories) == {answer["id"] for answer in acknowledged.values()}
    for states in histories.values():
        check_history(states)
    print(f"\n{KILLS} kills, {len(acknowledged)} jobs; by state and attempts: {dict(ends)}")
