"""The warning that a board's Mali is not what jobs run on."""

import os
import shutil
import subprocess

import pytest
from support.daemon import build_dir, config_text
from support.mock_driver import MockDriver
from support.sysfs_tree import SysfsTree

DRIVER_FILES = {f"bus/platform/drivers/panthor/{name}": "" for name in ("bind", "module/version")}


def listing(folder, files, libraries=(), env=None):
    SysfsTree(folder / "sys", {**DRIVER_FILES, **files})
    config = {"sysfs_root": folder / "sys", "opencl_libraries": list(libraries)}
    (folder / "config").write_text(config_text(config))
    done = subprocess.run(
        [build_dir() / "nnbenchd", "--list-devices", "--config", folder / "config"],
        env={**os.environ, "OCL_ICD_VENDORS": str(folder / "sys"), **(env or {})},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "node", ["panthor/fb000000.gpu-panthor", "panfrost/13000000.mali", "panfrost/soc:gpu"]
)
def test_a_mali_under_any_node_name_is_missed(tmp_path, node):
    assert "install mesa-opencl-icd" in listing(
        tmp_path, {f"bus/platform/drivers/{node}/uevent": ""}
    )


def test_a_driver_that_took_no_device_is_no_mali(tmp_path):
    assert "has a Mali" not in listing(tmp_path, {})


@pytest.mark.parametrize("rusticl_works", [True, False])
def test_a_leftover_libmali_is_not_blamed(tmp_path, rusticl_works):
    # Of two copies of the mock, the first is a libmali without a device.
    no_device = {"call": "clGetDeviceIDs", "error": -1}
    driver = MockDriver(tmp_path, name="Mali-G610 (Panfrost)", type="gpu")
    driver.set(platform_name="ARM Platform", faults=[no_device])
    libraries = [shutil.copy(driver.library, tmp_path / "libmali-leftover.so")]
    if rusticl_works:
        other = MockDriver(tmp_path / "rusticl", name="Mali-G610 (Panfrost)", type="gpu")
        libraries.append(with_own_folder(other, tmp_path / "librusticl.so"))
    env = {"NNBENCH_MOCK_FOLDER": str(driver.folder)}
    env["NNBENCH_MOCK_SECOND"] = str(tmp_path / "rusticl/mock-driver")
    node = {"bus/platform/drivers/panthor/fb000000.gpu/uevent": ""}
    text = listing(tmp_path, node, libraries, env)
    assert "libmali was built" not in text
    assert ("Mali-G610" in text, "no time here" in text) == (rusticl_works, not rusticl_works)


def with_own_folder(driver, path):
    """A copy of the mock that finds its settings by another variable, of the same length."""
    code = driver.library.read_bytes()
    path.write_bytes(code.replace(b"NNBENCH_MOCK_FOLDER", b"NNBENCH_MOCK_SECOND"))
    return path
