"""For tests of the service itself: jobs whose content does not matter, processes and raw HTTP."""

import json
import os
import socket
import sqlite3
import subprocess
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .client import Client, Json, wait_until
from .daemon import Daemon, build_dir


def quick_job(**fields: Json) -> Json:
    measure = {"runs": 1, "warmup": 0}
    return {"op": "softmax", "input": [1, 4], "device": "cpu", "measure": measure, **fields}


def job_with_values(count: int, value: float = 0.123456789) -> Json:
    return quick_job(input=[1, count], tensors={"input": {"values": [value] * count}})


def chain_job(layers: int, **fields: Json) -> Json:
    graph = {"inputs": [{"name": "x", "shape": [1, 4]}], "layers": [{"op": "relu"}] * layers}
    return {"graph": graph, "device": "cpu", "measure": {"runs": 1, "warmup": 0}, **fields}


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


def small_disk(daemon: Daemon, megabytes: int) -> Path | None:
    """Puts the state folder of a daemon that is yet to start on a file system of its own, which
    outlasts restarts. Gives the folder as the test sees it, or None where that cannot be done."""
    daemon.state_dir.mkdir()
    mount = f'mount -t tmpfs -o size={megabytes}m small "{daemon.state_dir}" && echo && exec cat'
    keeper = subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    weakref.finalize(daemon, keeper.communicate)
    assert keeper.stdout
    if not keeper.stdout.readline():
        return None
    daemon.prefix = ["nsenter", f"-t{keeper.pid}", "--user", "--mount", "--preserve-credentials"]
    return Path(f"/proc/{keeper.pid}/root{daemon.state_dir}")


def send_raw(client: Client, data: bytes) -> socket.socket:
    connection = socket.create_connection(client.address, timeout=120)
    connection.sendall(data)
    return connection


def request_head(line: str, *headers: str) -> bytes:
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def send_unread(client: Client, line: str, body: bytes = b"") -> socket.socket:
    """Sends a request on a connection that takes in only a few kilobytes of the answer."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(120)
    connection.connect(client.address)
    connection.sendall(request_head(line, f"Content-Length: {len(body)}") + body)
    return connection


def peak_megabytes(pid: int) -> float:
    return int(process_status(pid).get("VmHWM", "0").split()[0]) * 1024 / 1e6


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
