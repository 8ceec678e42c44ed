"""Runs each cmocka program as one test."""

import subprocess

import pytest
from support.daemon import REPOSITORY, build_dir

SOURCES = sorted((REPOSITORY / "tests" / "unit").rglob("test_*.c"))
PROGRAMS = [str(source.relative_to(REPOSITORY).with_suffix("")) for source in SOURCES]


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit_program(program):
    done = subprocess.run(
        [build_dir() / program], cwd=REPOSITORY, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
