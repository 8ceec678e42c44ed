"""What only months of service bring: caches that fill, and a calendar that is set during a job."""

import os
import time

from support import wait_until
from support.service import quick_job, shifted_calendar

MIB = 1 << 20
YEAR_S = 365 * 86400


def test_the_program_cache_drops_its_oldest_entries(make_daemon):
    daemon = make_daemon(start=False, config={"program_cache_mb": 4})
    cache = daemon.state_dir / "programs"
    cache.mkdir(parents=True)
    for age_s in range(1, 7):
        entry = cache / f"old-{age_s}.bin"
        entry.write_bytes(bytes(MIB))
        os.utime(entry, (time.time() - age_s,) * 2)

    job = quick_job(op="add", device="cl0", tune="plain")
    assert daemon.start().run(job)["result"]["setup_ms"]["compile"] > 0
    assert sorted(path.stem for path in cache.glob("old-*")) == ["old-1", "old-2", "old-3"]
    assert sum(path.stat().st_size for path in cache.iterdir()) <= 4 * MIB
    assert daemon.restart().run(job)["result"]["setup_ms"]["compile"] == 0


def has_begun_to_measure(job):
    return job["finished_at"] or (job["progress"] or {}).get("phase") == "measure"


def test_a_calendar_that_jumps_during_a_job_leaves_its_timing_alone(make_daemon, tmp_path):
    shift = tmp_path / "shift"
    daemon = make_daemon(opencl=False, env=shifted_calendar(shift))

    def timing_across(jump_s):
        """None if the job had ended before the jump."""
        shift.write_text("0")
        start_s = time.monotonic()
        job = daemon.submit(quick_job(input=[1, 10000], measure={"duration_s": 0.5}))
        wait_until(lambda: has_begun_to_measure(daemon.job(job)))
        shift.write_text(str(jump_s))
        ended = daemon.wait(job, timeout_s=60)
        elapsed_ms = (time.monotonic() - start_s) * 1000
        if ended["started_at"][:4] == ended["finished_at"][:4]:
            return None
        return ended["result"]["timing"], elapsed_ms

    for jump_s in (2 * YEAR_S, -2 * YEAR_S):
        timing, elapsed_ms = wait_until(lambda jump_s=jump_s: timing_across(jump_s))
        assert 500 <= timing["duration_ms"] <= elapsed_ms
        assert 0 < timing["wall_ms"]["min"] <= timing["wall_ms"]["max"] <= elapsed_ms
