"""The paths behind extensions that no driver here has."""

import subprocess

import pytest
from support.daemon import REPOSITORY

KERNELS = REPOSITORY / "kernels" / "cl"
SETTINGS = {
    "product/product_direct.cl": "ROWS=4 VECTORS=1 DEPTH=4 POINTWISE=0 GATHER=0 SCATTER=0 SPLIT=0",
    "depthwise_dot.cl": "TILE_H=2 TILE_W=2 STRIDE_H=1 STRIDE_W=1",
    "chain/chain.cl": "ROWS=2 BATCH=2 MAY_ADD=1",
}


def compile_with(extension, file, defines):
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-S", "-emit-llvm"]
    command += ["-O0", "-Xclang", f"-cl-ext=+{extension}", f"-D{extension}", "-o", "-"]
    command += [f"-D{define}" for define in f"V=4 ADDEND=0 {SETTINGS[file]} {defines}".split()]
    command += ["-I", KERNELS / "shared", "-I", KERNELS / "product"]
    command += ["-include", KERNELS / "shared/common.cl", KERNELS / file]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("file", SETTINGS)
@pytest.mark.parametrize(
    ("defines", "extension", "expected"),
    [
        ("U8=1 WEIGHT_ZERO=1 DOT=1", "cl_arm_integer_dot_product_int8", "7arm_dotDv4_h"),
        ("I8=1 WEIGHT_ZERO=0 DOT=1", "cl_arm_integer_dot_product_int8", "7arm_dotDv4_c"),
        (
            "U8=1 WEIGHT_ZERO=0 DOT=2",
            "cl_arm_integer_dot_product_accumulate_int8",
            "11arm_dot_accDv4_h",
        ),
        (
            "I8=1 WEIGHT_ZERO=0 DOT=2",
            "cl_arm_integer_dot_product_accumulate_int8",
            "11arm_dot_accDv4_c",
        ),
    ],
)
def test_clang_compiles_dot_products_to_the_built_in(file, defines, extension, expected):
    assert expected in compile_with(extension, file, defines)


def test_clang_compiles_half_products_to_half_arithmetic():
    compiled = compile_with("cl_khr_fp16", "product/product_direct.cl", "F16=1 HALF_MATH=1")
    assert "fmuladd.v4f16" in compiled
