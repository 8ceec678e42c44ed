"""Runs each cmocka program as one test, but for the one that test_variants_*.py share out."""

import pytest
from support.daemon import REPOSITORY, build_dir
from support.unit_programs import VARIANTS, run_unit_program

SOURCES = sorted((REPOSITORY / "tests" / "unit").rglob("test_*.c"))
PROGRAMS = [str(source.relative_to(REPOSITORY).with_suffix("")) for source in SOURCES]


@pytest.mark.parametrize("program", [program for program in PROGRAMS if program != VARIANTS])
def test_unit_program(program):
    run_unit_program(build_dir() / program)
