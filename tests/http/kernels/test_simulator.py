"""Runs the kernels under Oclgrind, which reports stray accesses and races."""

import os
import subprocess

import pytest
from support.unit_programs import PLAIN_BUILD, VARIANTS

DRIVER = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"


def simulate(tmp_path, options="", **sample):
    (tmp_path / "oclgrind.icd").write_text(DRIVER)
    report = tmp_path / "report"
    settings = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_CHECK_API": "1",
        "OCLGRIND_NUM_THREADS": "1",
        "OCLGRIND_LOG": str(report),
        # Oclgrind does not know the intrinsic that inlining leaves for a restrict pointer.
        "OCLGRIND_BUILD_OPTIONS": f"-Drestrict= {options}",
        "VARIANT_MAX_WORK": "100000",
        **{f"VARIANT_{name.upper()}": str(value) for name, value in sample.items()},
    }
    done = subprocess.run(
        [PLAIN_BUILD / VARIANTS],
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
    sample = {"dtype": "f32 f16 qasymm8 qasymm8_signed", "kind": "except rows"}
    assert simulate(tmp_path, seed=seed, rounds=3, **sample) == ""


def test_integers_and_bools_run_clean(tmp_path):
    """Oclgrind lacks llvm.abs and gets vectors of bits wrong. Only optimizing makes either."""
    assert simulate(tmp_path, "-cl-opt-disable", rounds=2, dtype="i32 i64 bool") == ""


def test_a_transposed_stage_runs_clean(tmp_path):
    """Large tiles are few among the variants, and uint8 ones share their rows' totals."""
    sample = {"kind": "pointwise", "dtype": "qasymm8", "pose": "discrete", "rounds": 3}
    assert simulate(tmp_path, name="conv_staged/m8n8v4x8y16s1k8", **sample) == ""
