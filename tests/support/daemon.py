"""Runs the real binary in a folder of its own."""

import os
import re
import select
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .client import Client

REPOSITORY = Path(__file__).resolve().parents[2]
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 120

# Children share the supervisor's standard error, so one log holds every process's reports.
SANITIZER_REPORT = re.compile(r"^.*(ERROR: \w+Sanitizer|: runtime error: )", re.MULTILINE)


def build_dir() -> Path:
    return REPOSITORY / os.environ.get("NNBENCH_BUILD", "build")


class StartError(Exception):
    """The daemon exited instead of listening."""

    def __init__(self, status: int, log: str) -> None:
        super().__init__(f"nnbenchd exited with status {status}:\n{log}")
        self.status = status
        self.log = log


def config_text(config: Mapping[str, object]) -> str:
    lines = []
    for key, value in config.items():
        for item in value if isinstance(value, list) else [value]:
            lines.append(f"{key} = {str(item).lower() if isinstance(item, bool) else item}\n")
    return "".join(lines)


class Daemon(Client):
    """Use it in a `with` block, or call `start` and `close`.

    `config` holds config-file keys, with a list for a key that repeats. `opencl=False` hides the
    machine's drivers, which makes a start quicker. `prefix` is a command to run the binary under.
    All of these may be changed between a stop and the next start.
    """

    def __init__(
        self,
        folder: Path | None = None,
        *,
        binary: Path | str | None = None,
        config: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        args: Sequence[str] = (),
        prefix: Sequence[str] = (),
        opencl: bool = True,
        token: str | None = None,
    ) -> None:
        super().__init__(token=token)
        self._temporary = None
        if folder is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="nnbenchd-")
            folder = Path(self._temporary.name)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.state_dir = folder / "state"
        self.binary = Path(binary) if binary else build_dir() / "nnbenchd"
        self.config = dict(config or {})
        self.env = dict(env or {})
        self.args = list(args)
        self.prefix = list(prefix)
        self.process: subprocess.Popen[bytes] | None = None
        self._log_path = folder / "nnbenchd.log"
        self._log_checked = 0
        if not opencl:
            no_drivers = folder / "no-drivers"
            no_drivers.mkdir(exist_ok=True)
            self.env.setdefault("OCL_ICD_VENDORS", str(no_drivers))

    def __enter__(self) -> "Daemon":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        assert self.process, "the daemon is not running"
        return self.process.pid

    @property
    def log(self) -> str:
        """Standard error of every run so far."""
        return self._log_path.read_text(errors="replace") if self._log_path.exists() else ""

    def command(self) -> list[str]:
        config_path = self.folder / "nnbenchd.conf"
        config_path.write_text(config_text(self.config))
        command = [*self.prefix, str(self.binary), "--config", str(config_path)]
        return [*command, "--listen", "127.0.0.1:0", "--state-dir", str(self.state_dir), *self.args]

    def start(self, pass_fds: Sequence[int] = ()) -> "Daemon":
        assert not self.process, "the daemon is already running"
        earlier_log = len(self.log)
        with self._log_path.open("ab") as log:
            process = subprocess.Popen(
                self.command(),
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=pass_fds,
            )
        assert process.stdout
        with process.stdout:
            if not select.select([process.stdout], [], [], START_TIMEOUT_S)[0]:
                process.kill()
            line = process.stdout.readline().decode()
        if not line.startswith("listening on "):
            raise StartError(process.wait(STOP_TIMEOUT_S), self.log[earlier_log:])
        self.process = process
        self.url = line.split()[-1]
        return self

    def stop(self) -> None:
        """Sends SIGTERM, and checks that the exit is clean."""
        if not self.process:
            return
        process = self.process
        try:
            process.terminate()
            status = process.wait(STOP_TIMEOUT_S)
        finally:
            self.kill()
        self.check_sanitizers()
        assert status == 0, f"nnbenchd exited with status {status}:\n{self.log[-4000:]}"

    def kill(self) -> None:
        """Sends SIGKILL to the supervisor alone."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self) -> "Daemon":
        """Stops it if it is running, and starts it on the same state and a new port."""
        self.stop()
        return self.start()

    def close(self) -> None:
        try:
            self.stop()
            self.check_sanitizers()
        finally:
            if self._temporary:
                self._temporary.cleanup()

    def check_sanitizers(self) -> None:
        """Fails if the supervisor or a child has printed a report since the last check."""
        log = self.log
        report = SANITIZER_REPORT.search(log, self._log_checked)
        self._log_checked = len(log)
        assert not report, f"sanitizer report:\n{log[report.start() :][:8000]}"

    def forgive_sanitizers(self) -> None:
        """For a test that has just crashed a process on purpose."""
        self._log_checked = len(self.log)
