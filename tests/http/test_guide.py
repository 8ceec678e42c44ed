"""The commands of the README and docs/guide.md, on device `cpu`, with tiny files of their names."""

import re
import shlex
import subprocess

import numpy as np
import pytest
from models.onnx_model import OnnxModel
from models.tiny_llms import TINY_LLMS
from support import Daemon
from support.cli import TIMEOUT_S, Cli
from support.daemon import REPOSITORY, build_dir
from support.runtimes import onnxruntime_library

README, GUIDE = ((REPOSITORY / name).read_text() for name in ("README.md", "docs/guide.md"))
TASKS = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", GUIDE, re.MULTILINE)) | {"README": README}

# These keep the work small, and the gate from judging this machine's speed.
ADDED_OPTIONS = {
    "run": "--runs 3 --warmup 0",
    "run mobilenet": "--multiplier 0.25 --resolution 32",
    "suite": "--runs 3 --warmup 0",
    "qualify": "--device cpu --dtype qasymm8_signed",
    "compare": "--threshold 1000000",
}

# These depend on the times, on the model, or on the peaks and the clock of an OpenCL device.
OPTIONAL_WORDS = {"Warning", "Finding", "Loses most", "Bound", "clocks"}


def examples_in(text):
    """Each command of the `console` blocks, with the output that is shown under it."""
    for block in re.findall(r"^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def cells_of(line):
    return re.split(r" {2,}", line.strip())


def fixed_words_of(shown):
    """The headings of tables, the labels of lines, and verdicts: what any model would give."""
    for line in shown.splitlines():
        cells = cells_of(line)
        words = [cell for cell in cells if cell and not re.search(r"\d", cell.replace("95%", ""))]
        if words == cells:
            yield from words
        elif cells[0] in words:
            yield cells[0]


def write_files(folder):
    net = OnnxModel()
    features = net("Relu", net.conv(net.input(1, 1, 8, 8), 4, 1, 3, 3))
    pooled = net("Flatten", net("MaxPool", features, kernel_shape=[2, 2], strides=[2, 2]))
    (folder / "mnist.onnx").write_bytes(net.case(net("Gemm", pooled, net.weights(36, 10))).model)
    np.save(folder / "digits.npy", net.random.random((10, 1, 8, 8), "f4"))
    np.savetxt(folder / "classes.txt", range(10), fmt="%d")
    TINY_LLMS["llama"].write(folder / "smollm2_q4_0.gguf")


def write_config(folder):
    """Runs the guide's own line, with the tests' wheel where its `pip install` would put one."""
    (folder / "runtimes").symlink_to(onnxruntime_library().parents[2])
    (line,) = re.findall(r"^echo .* > nnbenchd\.conf$", GUIDE, re.MULTILINE)
    subprocess.run(["sh", "-c", line], cwd=folder, check=True)
    return dict([(folder / "nnbenchd.conf").read_text().strip().split(" = ")])


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    write_files(folder)
    with Daemon(config=write_config(folder), opencl=False) as daemon:
        yield Cli(daemon.url, folder)


def run_daemon(arguments):
    """`--check` fails where there is no GPU, as it does in the guide."""
    ended = subprocess.run(
        [build_dir() / "nnbenchd", *arguments],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=False,
    )
    assert ended.returncode == (1 if "no GPU is usable" in ended.stderr else 0), ended
    assert re.search(r"^ok  ", ended.stdout, re.MULTILINE), ended


def run_client(cli, arguments, shown):
    for start, options in ADDED_OPTIONS.items():
        if " ".join(arguments).startswith(start):
            arguments = [*arguments, *options.split()]
    out = cli(*arguments).out
    printed = {cell for line in out.splitlines() for cell in cells_of(line)}
    assert set(fixed_words_of(shown)) - OPTIONAL_WORDS <= printed, out


@pytest.mark.parametrize("task", TASKS)
def test_the_commands_run_and_print_what_is_shown(cli, task):
    examples = list(examples_in(TASKS[task]))
    assert examples
    for command, shown in examples:
        # Device cpu has no event clock for qualify to check.
        program, *arguments = shlex.split(command.replace("cl0", "cpu").replace("clocks,", ""))
        if program == "nnbenchd":
            run_daemon(arguments)
        else:
            assert program in ("nnbench", "build/nnbench")
            run_client(cli, arguments, shown)
