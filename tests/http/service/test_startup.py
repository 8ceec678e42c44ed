"""The command line, the config file, and systemd's protocols."""

import re
import socket
import subprocess
import sys

import pytest
from support import REPOSITORY, StartError, build_dir


def run(*arguments):
    command = [build_dir() / "nnbenchd", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_options():
    assert re.fullmatch(r"nnbenchd \d+\.\d+\.\d+\n", run("--version").stdout)
    assert "--state-dir" in run("--help").stdout
    assert [line.split()[0] for line in run("--list-devices").stdout.splitlines()][-1] == "cpu"
    for arguments in (["--nonsense"], ["stray"], ["--state-dir", ""], ["--child", "worker"]):
        result = run(*arguments)
        assert result.returncode == 2 and result.stderr and not result.stdout


@pytest.mark.parametrize("address", ["8470", "127.0.0.1:", "127.0.0.1:70000", ":80"])
def test_a_bad_address_is_named(make_daemon, address):
    with pytest.raises(StartError, match="HOST:PORT") as refusal:
        make_daemon(args=["--listen", address])
    assert refusal.value.status == 2


def test_a_port_in_use_is_named(daemon, make_daemon):
    with pytest.raises(StartError, match="already in use"):
        make_daemon(args=["--listen", f"127.0.0.1:{daemon.address[1]}"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("max_body = 5", 'line 3: unknown field "max_body"; did you mean "max_body_mb"'),
        ("max_body_mb = lots", "line 3: max_body_mb"),
        ("max_body_mb = 0", "line 3: max_body_mb"),
        ("worker_cpus = fast", "line 3: worker_cpus"),
        ("token_file =", "line 3: token_file has no value"),
        ("hub = true", "line 3: hub is set twice"),
        ("[server]", 'line 3: expected "key = value"'),
        ("tls_key = key.pem", "tls_certificate"),
    ],
)
def test_a_bad_config_line_is_named(tmp_path, line, words):
    (tmp_path / "config").write_text(f"# settings\nhub = true\n{line}\n")
    result = run("--config", tmp_path / "config", "--list-devices")
    assert result.returncode == 2 and words in result.stderr


def test_a_config_from_a_windows_editor(make_daemon, tmp_path):
    lines = ['\ufeffboard_name = "rock#5"', "hub=TRUE # no devices", "listen = x"]
    (tmp_path / "config").write_bytes("\r\n".join(lines).encode())
    daemon = make_daemon(args=["--config", str(tmp_path / "config")])
    assert daemon.get("/v1/devices") == {"board": "rock#5", "devices": [], "warnings": []}
    assert "hub" in daemon.refused({"model": "lenet"})["detail"]


def test_every_config_key_is_documented():
    keys = re.findall(
        r'^    \{"(\w+)", &field_', (REPOSITORY / "daemon/config.c").read_text(), re.M
    )
    page = (REPOSITORY / "docs/configuration.md").read_text()
    assert len(keys) > 20 and [key for key in keys if f"`{key}`" not in page] == []


def test_readiness_and_the_watchdog(make_daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(120)
        env = {"NOTIFY_SOCKET": f"@{tmp_path}", "WATCHDOG_USEC": "400000"}
        daemon = make_daemon(opencl=False, env=env)
        assert systemd.recv(999).decode() == f"READY=1\nSTATUS=Listening on {daemon.url}"
        assert [systemd.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        daemon.process.terminate()
        while systemd.recv(999) != b"STOPPING=1":
            pass


def test_socket_activation(make_daemon):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        activate = (
            f"import os, sys; os.dup2({listener.fileno()}, 3); os.set_inheritable(3, True);"
            "os.environ.update(LISTEN_FDS='1', LISTEN_PID=str(os.getpid()));"
            "os.execv(sys.argv[1], sys.argv[1:])"
        )
        daemon = make_daemon(start=False, opencl=False, prefix=[sys.executable, "-c", activate])
        # The socket must still serve the daemon's next start.
        for _ in range(2):
            with socket.create_connection(listener.getsockname(), timeout=120) as early:
                early.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                daemon.start(pass_fds=[listener.fileno()])
                assert daemon.address == listener.getsockname()
                assert b" 200 " in early.recv(999)
            daemon.stop()
