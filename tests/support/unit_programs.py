"""Runs the cmocka programs."""

import os
import subprocess

from support.daemon import REPOSITORY, build_dir

VARIANTS = "tests/unit/kernels/test_variants"


def run_unit_program(program: str, **settings: str) -> None:
    done = subprocess.run(
        [build_dir() / program],
        cwd=REPOSITORY,
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
