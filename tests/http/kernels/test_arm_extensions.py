"""The paths behind extensions that no driver here has, through clang's own declarations."""

import subprocess

import pytest
from support.mock_driver import MockDriver

POINTWISE = {"op": "conv2d", "input": [1, 28, 28, 32], "params": {"filters": 32, "kernel": 1}}
DOT, ACCUMULATE = "cl_arm_integer_dot_product_int8", "cl_arm_integer_dot_product_accumulate_int8"


@pytest.mark.parametrize(
    ("dtype", "extension", "expected"),
    [
        ("qasymm8", DOT, "7arm_dotDv4_h"),
        ("qasymm8_signed", DOT, "7arm_dotDv4_c"),
        ("qasymm8", ACCUMULATE, "11arm_dot_accDv4_h"),
        ("qasymm8_signed", ACCUMULATE, "11arm_dot_accDv4_c"),
        ("f16", "cl_khr_fp16", "fmuladd.v8f16"),
    ],
)
def test_a_malis_product_compiles_to_the_built_in(
    make_daemon, tmp_path, dtype, extension, expected
):
    driver = MockDriver(
        tmp_path, name="Mali-G57", type="gpu", extensions=extension, keep_program=True
    )
    daemon = make_daemon(**driver.daemon_options())
    daemon.run(
        {**POINTWISE, "dtype": dtype, "device": "cl0", "tune": "off", "measure": {"runs": 1}}
    )

    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-S", "-emit-llvm"]
    command += ["-O0", "-Xclang", f"-cl-ext=+{extension}", f"-D{extension}", "-o", "-"]
    command += [*(driver.folder / "options").read_text().split(), driver.folder / "source"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
