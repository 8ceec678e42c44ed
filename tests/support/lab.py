"""A real Slurm on one machine: a controller, nodes that each have an nnbenchd, and a hub."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from .cli import Cli
from .client import wait_until
from .daemon import REPOSITORY, Daemon
from .sysfs_tree import SysfsTree

EXAMPLES = REPOSITORY / "systemd" / "farm"
FIRST_PORT = 6820

# What the example lacks for one machine, and shorter waits for a dead node.
OVERRIDES = """
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n/slurmd.pid
SlurmdParameters=config_overrides
AuthInfo=socket={folder}/munge.socket,cred_expire=20
SlurmdTimeout=20
MessageTimeout=20
SchedulerParameters=batch_sched_delay=0,sched_interval=2
MailProg=/bin/true
TaskProlog={folder}/prolog
HealthCheckProgram={folder}/health
HealthCheckInterval=10
"""


def is_isolated() -> bool:
    return "NNBENCH_FARM_ISOLATED" in os.environ


def write_script(path: Path, text: str) -> None:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Lab:
    """Use it in a `with` block, under tests/farm/isolated. `kinds` has each node's kind."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        assert is_isolated(), "run this through tests/farm/isolated"
        with ExitStack() as stack:
            self._stack = stack
            # Short, since the paths of Slurm's sockets must fit in 108 bytes.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
            self.hub = self._start_daemon("hub", hub=True)
            self.cli = Cli(self.hub.url, self.folder)
            self.cli.env = {
                name: value for name, value in self.cli.env.items() if not name.startswith("SLURM")
            } | {
                "NNBENCH_HUB": self.hub.url,
                "SLURM_CONF": str(self.folder / "slurm.conf"),
                "PATH": f"{os.environ['PATH']}:/usr/sbin",
            }
            self.sensors = {name: SysfsTree(self.folder / name / "sys") for name in kinds}
            self.boards = {
                name: self._start_daemon(name, sysfs_root=self.sensors[name].root) for name in kinds
            }
            self._configure(kinds)
            self._start_munge()
            self._start("slurmctld", "slurmctld", "-D")
            self.nodes = {name: self.start_node(name) for name in kinds}
            wait_until(lambda: all(self.state(name) == "idle" for name in kinds), 300)
            self._stack = stack.pop_all()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def slurm(self, *command: str) -> str:
        ended = subprocess.run(command, env=self.cli.env, stdout=subprocess.PIPE, check=True)
        return ended.stdout.decode().strip()

    def state(self, node: str) -> str:
        return self.slurm("sinfo", "--noheader", "--Node", "--nodes", node, "--format=%T")

    def start_node(self, name: str) -> subprocess.Popen[bytes]:
        """In a process namespace, so that killing it takes its tasks along, as a power cut does."""
        settings = f"NNBENCH_URL={self.boards[name].url}\nPATH={self.cli.binary.parent}:$PATH\n"
        (self.folder / name / "settings").write_text(settings)
        (self.folder / name / "spool").mkdir(exist_ok=True)
        (self.folder / name / "slurmd.pid").unlink(missing_ok=True)
        namespace = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
        return self._start(name, *namespace, "sh", "-c", f"slurmd -D -N {name}; exit")

    def _start(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                command, env=self.cli.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _start_daemon(self, name: str, **config: object) -> Daemon:
        daemon = Daemon(self.folder / name, config={"board_name": name, **config}, opencl=False)
        return self._stack.enter_context(daemon)

    def _start_munge(self) -> None:
        key = self.folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = self.folder / "munge.socket"
        # Without --force it wants a socket that all users can reach.
        self._start("munged", "munged", "--foreground", "--force", f"--socket={socket}", *files)
        wait_until(socket.exists)

    def _configure(self, kinds: Mapping[str, str]) -> None:
        lines = []
        for port, (name, kind) in enumerate(kinds.items(), FIRST_PORT):
            line = self.cli("farm", "node", "--url", self.boards[name].url, "--kind", kind).out
            lines.append(f"{line.strip()} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}\n")
        (self.folder / "boards.conf").write_text("".join(lines))

        overrides = OVERRIDES.format(folder=self.folder)
        keys = "|".join(re.findall(r"^\w+=", overrides, re.MULTILINE))
        example = (EXAMPLES / "slurm.conf").read_text().replace("/etc/slurm", str(self.folder))
        example = re.sub(rf"^({keys}).*", "", example, flags=re.MULTILINE)
        (self.folder / "slurm.conf").write_text(overrides + example)
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (self.folder / "state").mkdir()

        # Real boards each have their own /etc/default/nnbench-farm.
        settings = f"export NNBENCH_FARM_SETTINGS={self.folder}/$SLURMD_NODENAME/settings"
        write_script(self.folder / "prolog", f'echo "{settings}"')
        write_script(
            self.folder / "health",
            f"{settings} SLURM_CONF={self.folder}/slurm.conf\nexec {EXAMPLES}/nnbench-health",
        )
