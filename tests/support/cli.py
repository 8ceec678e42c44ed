"""Runs the real nnbench, through pipes or on a pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .client import Json
from .daemon import SANITIZER_REPORT, build_dir

TIMEOUT_S = 300

# Options for a job that ends at once, and for one that goes on until it is cancelled.
QUICK = ("--device", "cpu", "--runs", "2", "--warmup", "0")
ENDLESS = ("softmax", "--input", "1,8", "--device", "cpu", "--duration", "1000")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self) -> Json:
        return json.loads(self.out)


class Terminal:
    """nnbench with a pseudo-terminal as its controlling one. Use it in a `with` block."""

    def __init__(self, command: list[str], env: Mapping[str, str], columns: int) -> None:
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], env=env, stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self._received = b""

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self) -> str:
        return self._received.decode(errors="replace")

    def _read(self) -> bool:
        assert select.select([self._master], [], [], TIMEOUT_S)[0], self.text
        try:
            more = os.read(self._master, 65536)
        except OSError:  # Linux says EIO once the other side has closed
            return False
        self._received += more
        return bool(more)

    def expect(self, pattern: str) -> re.Match[str]:
        while not (found := re.search(pattern, self.text)):
            assert self._read(), f"{pattern!r} never came:\n{self.text!r}"
        return found

    def press_ctrl_c(self) -> None:
        os.write(self._master, b"\x03")

    def finish(self) -> int:
        while self._read():
            pass
        assert not SANITIZER_REPORT.search(self.text), self.text
        return self.process.wait(TIMEOUT_S)


class Cli:
    """Call it with nnbench's arguments. `code` is the exit code to expect, or None for any."""

    def __init__(self, url: str, folder: Path) -> None:
        self.binary = build_dir() / "nnbench"
        self.folder = folder
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CK_", "NNBENCH_"))
        } | {"NNBENCH_URL": url, "TERM": "xterm"}

    def command(self, *arguments: object) -> list[str]:
        return [str(self.binary), *map(str, arguments)]

    def __call__(
        self,
        *arguments: object,
        code: int | None = 0,
        env: Mapping[str, object] | None = None,
        stdin: bytes = b"",
    ) -> Outcome:
        ended = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env=self.env | {name: str(value) for name, value in (env or {}).items()},
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        outcome = Outcome(ended.returncode, ended.stdout.decode(), ended.stderr.decode())
        assert not SANITIZER_REPORT.search(outcome.err), outcome.err
        assert code in (None, outcome.code), outcome
        return outcome

    def on_terminal(self, *arguments: object, columns: int = 80) -> Terminal:
        return Terminal(self.command(*arguments), self.env, columns)
