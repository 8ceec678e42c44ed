"""Runs the kernels under Oclgrind, which reports stray accesses and races."""

import os
import subprocess

import pytest
from support.daemon import REPOSITORY

DRIVER = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"


def simulate(tmp_path, **sample):
    (tmp_path / "oclgrind.icd").write_text(DRIVER)
    report = tmp_path / "report"
    settings = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_CHECK_API": "1",
        "OCLGRIND_NUM_THREADS": "1",
        "OCLGRIND_LOG": str(report),
        # Oclgrind does not know the intrinsic that inlining leaves for a restrict pointer.
        "OCLGRIND_BUILD_OPTIONS": "-Drestrict=",
        "VARIANT_MAX_WORK": "100000",
        **{f"VARIANT_{name.upper()}": str(value) for name, value in sample.items()},
    }
    build = REPOSITORY / os.environ.get("NNBENCH_PLAIN_BUILD", "build")
    done = subprocess.run(
        [build / "tests/unit/kernels/test_variants"],
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "runs on Oclgrind" in done.stdout
    return report.read_text()


@pytest.mark.parametrize("seed", os.environ.get("NNBENCH_OCLGRIND_SEEDS", "2").split())
def test_kernels_run_clean(tmp_path, seed):
    assert simulate(tmp_path, seed=seed, rounds=3) == ""


def test_a_transposed_stage_runs_clean(tmp_path):
    """Large tiles are few among the variants, and uint8 ones share their rows' totals."""
    sample = {"kind": "pointwise", "dtype": "qasymm8", "pose": "discrete", "rounds": 3}
    assert simulate(tmp_path, name="conv_staged/m8n8v4x8y16s1k8", **sample) == ""
