"""nnbench: the progress bar, Ctrl-C, help, the man page and completion."""

import re
import shlex
import signal
import subprocess

import pytest
from support import REPOSITORY, wait_until
from support.cli import ENDLESS, QUICK, Cli

CLIENT = REPOSITORY / "api/client"
ERASE = "\r\x1b[K"


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(daemon.url, tmp_path)


def test_bar_follows_a_job_and_ctrl_c_cancels_it(cli, daemon):
    with cli.on_terminal("run", *ENDLESS, columns=60) as terminal:
        job = int(terminal.expect(r"\r\[[-#>]{20}\] \d+:\d\d  job (\d+): measure")[1])
        terminal.press_ctrl_c()
        assert terminal.finish() == -signal.SIGINT
    assert daemon.wait(job)["state"] == "cancelled"
    assert f"{ERASE}nnbench: interrupted: job {job} is cancelled" in terminal.text
    assert max(map(len, re.findall(r"\r(\[.*?)\x1b", terminal.text))) < 60


def test_bar_follows_tuning(cli, daemon):
    shape = ("--input", "1,19,19,24", "--filters", 40, "--kernel", 1)
    with cli.on_terminal("run", "conv2d", *shape, "--device", "cl0", "--tune", "full") as terminal:
        job = int(terminal.expect(r"job (\d+): (compile|tune)")[1])
        terminal.press_ctrl_c()
        terminal.finish()
    assert daemon.wait(job)["state"] == "cancelled"


def test_bar_counts_a_suite_and_ctrl_c_cancels_the_rest(cli, daemon):
    sweep = ("--sweep", "measure.duration_s=0.05,1000,1000,1000")
    with cli.on_terminal("suite", *ENDLESS, *sweep) as terminal:
        suite = terminal.expect(r"\[#{5}-{15}\] \S+  suite (\d+): 1/4 jobs; measure")[1]
        terminal.press_ctrl_c()
        assert terminal.finish() == -signal.SIGINT
    counts = daemon.get(f"/v1/suites/{suite}", wait=120)["counts"]
    assert (counts["done"], counts["cancelled"]) == (1, 3)


def test_bar_is_wiped_before_the_result_and_quiet_has_none(cli):
    with cli.on_terminal("run", "lenet", *QUICK) as terminal:
        assert terminal.finish() == 0
    assert f"{ERASE}Job " in terminal.text
    with cli.on_terminal("run", "lenet", *QUICK, "--quiet") as terminal:
        assert terminal.finish() == 0
    assert "\x1b" not in terminal.text


def test_ctrl_c_leaves_a_job_that_is_only_watched(cli, daemon):
    job = int(cli("run", *ENDLESS, "--no-wait").out)
    try:
        with cli.on_terminal("show", job, "--wait") as terminal:
            terminal.expect("measure")
            terminal.press_ctrl_c()
            assert terminal.finish() == -signal.SIGINT
        assert daemon.job(job)["state"] == "running"
    finally:
        daemon.wait(daemon.cancel(job))


def test_sigterm_cancels_too(cli, daemon):
    command = cli.command("run", *ENDLESS, "--tag", "sigterm")
    with subprocess.Popen(command, env=cli.env, stderr=subprocess.PIPE) as process:
        job = wait_until(lambda: daemon.get("/v1/jobs", tag="sigterm")["jobs"])[0]
        process.terminate()
        assert b"is cancelled" in process.stderr.read()
    assert daemon.wait(job)["state"] == "cancelled"


def test_waiting_outlasts_a_restart(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    daemon.post("/v1/drain").expect(200, 204)
    with Cli(daemon.url, tmp_path).on_terminal("run", "lenet", *QUICK) as terminal:
        terminal.expect("job 1: queued")
        daemon.args = ["--listen", daemon.url.removeprefix("http://")]
        daemon.kill()
        terminal.expect("waiting for the daemon")
        daemon.start()
        daemon.post("/v1/resume").expect(200, 204)
        assert terminal.finish() == 0


def helps(cli, *path):
    text = cli(*path, "--help").out
    yield path, text
    listed = re.search(r"\nCommands:\n(.*?)\n\n", text, re.DOTALL)
    for name in re.findall(r"^  (\S+)", listed[1] if listed else "", re.MULTILINE):
        yield from helps(cli, *path, name)


def test_help_examples_parse_and_the_man_page_is_complete(cli):
    manual = (CLIENT / "nnbench.1").read_text().replace("\\-", "-")
    for path, text in helps(cli):
        assert " ".join(["nnbench", *path]) in manual
        for option in re.findall(r"^  (--[\w-]+)", text, re.MULTILINE):
            assert re.search(rf"{option}(?![\w-])", manual), f"{path}: {option}"
        examples = re.search(r"\nExamples:\n(.*?)\n\n", text, re.DOTALL)[1]
        for example in re.findall(r"nnbench ([^|>\n]*)", examples):
            cli(*shlex.split(example), "--version")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["c"], {"ck", "cancel", "compare"}),
        (["--url", "http", ":", "//b", ":", "1", "tuning", ""], {"export", "import", "delete"}),
        (["run", "mob"], {"mobilenet", "mobilenet_v2", "mobile net.onnx"}),
        (["run", "lenet", "--dt"], {"--dtype"}),
        (["run", "lenet", "--dtype", "f"], {"f32", "f16"}),
        (["jobs", "--format", "=", "j"], {"json", "junit"}),
        (["run", "lenet", "--layout", "="], {"nhwc", "nchw"}),
        (["run", "lenet", "--image", ""], {"mobile net.onnx"}),
        (["run", "lenet", "--batch", ""], set()),
    ],
)
def test_completion(cli, tmp_path, words, expected):
    (tmp_path / "mobile net.onnx").touch()
    script = (
        '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _nnbench "$1"; '
        'for word in "${COMPREPLY[@]}"; do echo "$word"; done'
    )
    command = ["bash", "-c", script, CLIENT / "nnbench.bash", cli.binary, *words]
    assert set(subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()) == expected
