"""nnbenchd --check, on supplied trees of sysfs, device nodes and ICD files."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import build_dir
from support.mock_driver import MockDriver
from support.sysfs_tree import SysfsTree

ARM = {"sys/class/misc/mali0/dev": "10:121", "dev/mali0": ""}
PANFROST = {
    "sys/bus/platform/drivers/panfrost/ff9a0000.gpu/drm/renderD129/dev": "226:129",
    "dev/dri/renderD129": "",
}
NOBODY = 65534


class Board:
    def __init__(self, root):
        self.root = root
        self.tree = SysfsTree(root, {"sys/empty": "", "icd/empty": ""})
        self.driver = MockDriver(root, name="Mali-G52", type="gpu")
        self.binary = build_dir() / "nnbenchd"
        self.env = {"OCL_ICD_VENDORS": f"{root}/icd", "NNBENCH_MOCK_FOLDER": self.driver.folder}

    def install_driver(self, name):
        (self.root / name).symlink_to(self.driver.library)
        self.tree.write({"icd/gpu.icd": self.root / name})

    def check(self, *config, **options):
        """The exit status, and each problem with its fix."""
        self.tree.write({"config": "\n".join([f"sysfs_root = {self.root}/sys", *config])})
        done = subprocess.run(
            [self.binary, "--check", "--config", self.root / "config"],
            env={**os.environ, "RUSTICL_ENABLE": "", **self.env},
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        assert "Sanitizer" not in done.stderr, done.stderr
        assert ("The GPU is usable." in done.stdout) == (done.returncode == 0)
        return done.returncode, done.stdout.split("PROBLEM")[1:]

    def only_problem(self, *config, **options):
        status, problems = self.check(*config, **options)
        assert (status, len(problems)) == (1, 1), problems
        assert "\n  fix " in problems[0]
        return problems[0]


@pytest.fixture
def board():
    """Not under tmp_path, which other users cannot enter."""
    with tempfile.TemporaryDirectory(prefix="nnbenchd-board-") as folder:
        os.chmod(folder, 0o755)
        yield Board(Path(folder))


def test_a_board_in_good_order(board):
    board.tree.write(ARM)
    board.install_driver("libmali-bifrost.so")
    assert board.check() == (0, [])


def test_no_icd_file(board):
    board.tree.write(ARM)
    problem = board.only_problem()
    assert "no ICD file" in problem and "mali.icd" in problem
    assert board.check(f"opencl_libraries = {board.driver.library}") == (0, [])


@pytest.mark.parametrize(
    ("line", "words"),
    [("/nowhere/libmali.so", "No such file"), ("libmali.so\r", "carriage return")],
)
def test_an_icd_file_that_leads_nowhere(board, line, words):
    board.tree.write({**ARM, "icd/mali.icd": line})
    assert words in board.only_problem()


def test_the_wrong_library_for_the_kernel_driver(board):
    board.tree.write(ARM)
    board.install_driver("libRusticlOpenCL.so.1")
    board.driver.set(faults=[{"call": "clGetDeviceIDs", "error": -1}])
    assert "Rusticl does not work with Arm's kernel driver" in board.only_problem()


def test_rusticl_is_missing_and_then_not_enabled(board):
    board.tree.write(PANFROST)
    board.env["RUSTICL_ENABLE"] = "panfrost"
    assert "mesa-opencl-icd 25.0 or later" in board.only_problem()

    board.install_driver("libRusticlOpenCL.so.1")
    board.driver.set(faults=[{"call": "clGetDeviceIDs", "error": -1}])
    board.env["RUSTICL_ENABLE"] = "llvmpipe"
    assert "RUSTICL_ENABLE=panfrost" in board.only_problem()


@pytest.mark.parametrize(("files", "node"), [(ARM, "mali0"), (PANFROST, "dri/renderD129")])
def test_a_missing_device_node(board, files, node):
    board.tree.write(files)
    board.install_driver("libmali.so")
    (board.root / "dev" / node).unlink()
    assert f"dev/{node} is missing" in board.only_problem()


def test_a_mali_under_another_node_name_and_a_wrong_power_sensor(board):
    panthor = "sys/bus/platform/drivers/panthor/fb000000.gpu-panthor/drm/renderD130/dev"
    sensor = "sys/class/hwmon/hwmon0/power1_input"
    board.tree.write({panthor: "226:130", "dev/dri/renderD130": "", sensor: 1000000})
    board.install_driver("libRusticlOpenCL.so")
    assert board.check("power_sensor = hwmon0") == (0, [])
    assert "the board has hwmon0/power1" in board.only_problem("power_sensor = gpu")


def test_a_node_that_the_user_may_not_open(board):
    board.tree.write(ARM)
    node = board.root / "dev/mali0"
    node.chmod(0)
    as_user = {}
    if os.geteuid() == 0:
        board.binary = shutil.copy(board.binary, board.root)
        as_user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    problem = board.check(**as_user)[1][0]
    assert "no permission to open" in problem and "60-nnbenchd.rules" in problem

    if as_user:
        shutil.chown(node, group="video")
        node.chmod(0o660)
        assert "usermod -aG video nobody" in board.check(**as_user)[1][0]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"call": "clGetDeviceIDs", "error": -1}, "does not offer the Mali"),
        ({"call": "clGetDeviceIDs", "action": "crash"}, "Segmentation fault"),
        ({"call": "clCreateContext", "error": -6}, "CL_OUT_OF_HOST_MEMORY"),
    ],
)
def test_a_driver_that_fails(board, rule, words):
    board.tree.write(ARM)
    board.driver.set(faults=[rule])
    board.install_driver("libmali.so")
    assert words in board.only_problem()


def test_a_driver_that_hangs(board):
    board.driver.set(faults=[{"call": "clGetDeviceIDs", "action": "hang"}])
    status, problems = board.check(
        f"opencl_libraries = {board.driver.library}", "device_list_timeout_s = 0.5"
    )
    assert status == 1 and "no answer came within 0.5 s" in problems[0]


@pytest.mark.parametrize(
    ("path", "words"),
    [("devices/fde60000.gpu/uevent", "modprobe"), ("drivers/lima/1c40000.gpu/uevent", "Mali-400")],
)
def test_a_gpu_with_no_useful_kernel_driver(board, path, words):
    board.tree.write({f"sys/bus/platform/{path}": ""})
    status, problems = board.check()
    assert status == 1 and words in problems[0]


def test_a_cpu_device_is_no_gpu(board):
    board.install_driver("libpocl-like.so")
    board.driver.set(type="cpu", name="A processor")
    assert board.check() == (1, [])
