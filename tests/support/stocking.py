"""Gives a daemon a large database quickly."""

import sqlite3
import time
from contextlib import closing

from .daemon import Daemon
from .service import quick_job

ONCE = {"runs": 1, "warmup": 0}

# Stored jobs are copies of these, in turn, so that the rows have their real size.
TEMPLATES = [
    quick_job(tags=["nightly"]),
    quick_job(op="add", input=[1, 8, 8, 4], tags=["weekly"]),
    quick_job(op="conv2d", input=[1, 8, 8, 4], params={"filters": 4, "kernel": 3}),
    {"model": "lenet", "device": "cpu", "measure": ONCE, "tags": ["nightly"]},
]


def copy_rows(database: sqlite3.Connection, table: str, key: str, **changed: str) -> None:
    """Adds a copy of a template's rows for each row of `copies`."""
    columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = ", ".join({key: "copy", **changed}.get(name, f'"{name}"') for name in columns)
    database.execute(
        f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN {table} ON {key} = template"
    )


def fill(daemon: Daemon, total: int) -> None:
    """Leaves `total` results, a second apart, of which 100 have the tag "rare", and a suite
    for every ten."""
    for request in TEMPLATES:
        daemon.run(request)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "nnbenchd.db")) as database, database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;"
            "CREATE TEMP TABLE copies (copy INTEGER PRIMARY KEY, template INTEGER)"
        )
        pairs = ((copy, 1 + copy % len(TEMPLATES)) for copy in range(len(TEMPLATES) + 1, total + 1))
        database.executemany("INSERT INTO copies VALUES (?, ?)", pairs)
        later = "created_at + 1000 * copy"
        # A job changes three times: it is queued, starts and ends.
        changed = {"uuid": "lower(hex(randomblob(16)))", "seq": "100 + 3 * copy"}
        copy_rows(database, "jobs", "id", created_at=later, high_water_at=later, **changed)
        database.execute(
            "INSERT INTO suites (uuid, first_job, total, done, created_at, finished_at)"
            " SELECT '', copy, 10, 10, 0, 0 FROM copies WHERE copy % 10 = 0"
        )
        copy_rows(database, "job_documents", "job")
        copy_rows(database, "job_tags", "job")
        database.execute(
            f"INSERT INTO job_tags SELECT 'rare', copy FROM copies WHERE copy % {total // 100} = 0"
        )
    started = time.monotonic()
    daemon.start()
    print(f"{total} results were indexed in {time.monotonic() - started:.1f} s")
