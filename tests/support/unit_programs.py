"""Runs the cmocka programs."""

import os
import subprocess
from pathlib import Path

from support.daemon import REPOSITORY, build_dir

PLAIN_BUILD = REPOSITORY / os.environ.get("NNBENCH_PLAIN_BUILD", "build")
VARIANTS = "tests/unit/kernels/test_variants"


def run_unit_program(program: Path, **settings: str) -> None:
    done = subprocess.run(
        [program],
        cwd=REPOSITORY,
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def check_variants(dtype: str) -> None:
    """The sanitizers slow PoCL's compiler by more than half, so the plain build compiles. One float
    and one 8-bit type then run again from PoCL's cache, for the sanitizers to check the host."""
    run_unit_program(PLAIN_BUILD / VARIANTS, VARIANT_DTYPE=dtype)
    if dtype in ("f32", "qasymm8_signed") and build_dir() != PLAIN_BUILD:
        run_unit_program(build_dir() / VARIANTS, VARIANT_DTYPE=dtype)
