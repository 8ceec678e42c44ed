"""For tests of the service itself: jobs whose content does not matter, processes and raw HTTP."""

import json
import os
import socket
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .client import Client, Json, wait_until
from .daemon import Daemon, build_dir


def quick_job(**fields: Json) -> Json:
    measure = {"runs": 1, "warmup": 0}
    return {"op": "softmax", "input": [1, 4], "device": "cpu", "measure": measure, **fields}


def endless_job(**fields: Json) -> Json:
    """Runs for longer than any test waits."""
    return quick_job(measure={"duration_s": 1500}, **fields)


def start_endless_job(client: Client, **fields: Json) -> Json:
    """Returns once the worker is at it."""
    job = client.submit(endless_job(**fields))
    return wait_until(lambda: (now := client.job(job))["progress"] and now)


def worker_pid(client: Client, device: str = "cpu") -> int:
    """Waits until the worker has started."""

    def started() -> int | None:
        worker = client.device(device)["worker"]
        return worker["pid"] if worker["state"] in ("idle", "busy") else None

    return wait_until(started)


def process_status(pid: int) -> dict[str, str]:
    """Empty if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def has_exited(pid: int) -> bool:
    return process_status(pid).get("State", "Z").startswith("Z")


def metrics(client: Client) -> dict[str, float]:
    lines = client.request("GET", "/metrics").text.splitlines()
    return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}


def query_database(path: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def shifted_calendar(shift: Path) -> dict[str, str]:
    """The environment of a daemon whose calendar is off by the seconds that the file holds."""
    return {
        "LD_PRELOAD": str(build_dir() / "tests/calendar_shift.so"),
        "CALENDAR_SHIFT_FILE": str(shift),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }


def misbehaving_children(daemon: Daemon) -> Path:
    """Makes a daemon that is yet to start run its children through a script. While the returned
    folder has a file named after a child's role, the script runs that file's commands first."""
    folder = daemon.folder / "misbehave"
    folder.mkdir()
    launcher = daemon.folder / "launcher"
    launcher.write_text(f'#!/bin/sh\n[ -f "{folder}/$3" ] && . "{folder}/$3"\nexec "$@"\n')
    os.chmod(launcher, 0o755)
    daemon.env["NNBENCHD_LAUNCHER"] = str(launcher)
    return folder


def send_raw(client: Client, data: bytes) -> socket.socket:
    connection = socket.create_connection(client.address, timeout=120)
    connection.sendall(data)
    return connection


def read_status(connection: socket.socket) -> int:
    with connection.makefile("rb") as stream:
        return int(stream.readline().split()[1])


@contextmanager
def listen(
    client: Client, path: str = "/v1/events", headers: Mapping[str, str] | None = None
) -> Iterator[Iterator[tuple[str, Json]]]:
    """Yields an iterator over the names and data of server-sent events."""
    with closing(client.connect(120)) as connection:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        assert response.status == 200

        def events() -> Iterator[tuple[str, Json]]:
            name = ""
            for line in response:
                field, _, value = line.decode().rstrip("\n").partition(": ")
                if field == "event":
                    name = value
                elif field == "data":
                    yield name, json.loads(value)

        with response:
            yield events()
