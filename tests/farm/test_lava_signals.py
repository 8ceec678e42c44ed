"""What LAVA reads from a board's console."""

import json
import subprocess
import time

import pytest
from support.service import quick_job

FORGED = "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=forged RESULT=pass>"


def test_no_name_prints_a_signal(cli, make_board):
    board = make_board("a")
    cli.env["NNBENCH_URL"] = board.url
    graph = {"inputs": [{"name": "x", "shape": [1, 4]}], "layers": [{"op": "relu", "name": FORGED}]}
    board.run({"graph": graph, "tags": [FORGED], "profile": True, "measure": {"runs": 1}})
    board.post("/v1/drain", {"reason": f"{FORGED} <LAVA_TEST_RUNNER EXIT>"}).expect(200)
    commands = [("show", 1, "--format", form) for form in ("table", "markdown", "json", "csv")]
    for command in [*commands, ("devices",), ("run", json.dumps({"op": FORGED}))]:
        outcome = cli(*command, code=None)
        assert "forged" in outcome.out + outcome.err and "<LAVA" not in outcome.out + outcome.err
    assert cli("show", 1, "--json").json["request"]["tags"] == [FORGED]


@pytest.fixture
def report(cli, make_board):
    board = make_board("a")
    board.run_suite({"job": quick_job(), "repeat": 3})
    return ("export", "--url", board.url, "--format", "lava")


def test_each_signal_follows_a_pause(cli, report):
    plain = cli(*report).out
    started = time.monotonic()
    assert cli(*report, env={"CHARACTER_DELAY": 0.2}).out == plain
    assert time.monotonic() - started >= 0.6


@pytest.mark.parametrize("is_writable", [True, False])
def test_signals_go_through_the_kernels_log_if_asked(cli, report, tmp_path, is_writable):
    """A folder of the test's stands in for /dev."""
    devices = tmp_path / "dev"
    devices.mkdir()
    if is_writable:
        (devices / "kmsg").touch()
    mount = f'mount --bind "{devices}" /dev && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a folder in a namespace")
    env = cli.env | {"KMSG": "true"}
    ended = subprocess.run(
        prefix + cli.command(*report), env=env, capture_output=True, text=True, check=True
    )
    lines = cli(*report).out.splitlines()
    if is_writable:
        assert not ended.stdout
        assert (devices / "kmsg").read_text().splitlines() == [f"<0>{line}" for line in lines]
    else:
        assert ended.stdout.splitlines() == lines and "/dev/kmsg" in ended.stderr
