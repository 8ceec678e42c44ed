"""The paths behind extensions that no driver here has."""

import subprocess

import pytest
from support.daemon import REPOSITORY

KERNELS = REPOSITORY / "kernels" / "cl"
TILE = "ROWS=4 VECTORS=1 V=4 DEPTH=4 POINTWISE=0 GATHER=0 SCATTER=0 ADDEND=0 SPLIT=0"


@pytest.mark.parametrize(
    ("defines", "extension", "expected"),
    [
        ("U8=1 WEIGHT_ZERO=1 DOT=1", "cl_arm_integer_dot_product_int8", "7arm_dotDv4_h"),
        ("I8=1 DOT=1", "cl_arm_integer_dot_product_int8", "7arm_dotDv4_c"),
        ("U8=1 DOT=2", "cl_arm_integer_dot_product_accumulate_int8", "11arm_dot_accDv4_h"),
        ("I8=1 DOT=2", "cl_arm_integer_dot_product_accumulate_int8", "11arm_dot_accDv4_c"),
        ("F16=1 HALF_MATH=1", "cl_khr_fp16", "fmuladd.v4f16"),
    ],
)
def test_clang_compiles_them_to_the_built_in(defines, extension, expected):
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-S", "-emit-llvm"]
    command += ["-O0", "-Xclang", f"-cl-ext=+{extension}", f"-D{extension}", "-o", "-"]
    command += [f"-D{define}" for define in f"{TILE} {defines}".split()]
    command += ["-I", KERNELS / "shared", "-include", KERNELS / "shared/common.cl"]
    done = subprocess.run(
        [*command, KERNELS / "product/product_direct.cl"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
