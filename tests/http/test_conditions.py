"""What a result says about the board, with a sysfs tree that the test changes during a job."""

import os
import signal

import pytest
from support import wait_until
from support.sysfs_tree import CPU, GPU, GPU_ZONE, MEMORY, SysfsTree

SMALL = {"op": "add", "input": [1, 32, 32, 8], "device": "cpu"}
NOT_ABOUT_THE_BOARD = {"noisy", "drift", "imprecise", "no_opencl"}


@pytest.fixture
def tree(tmp_path):
    return SysfsTree(tmp_path / "sys")


@pytest.fixture
def board(make_daemon, tree):
    config = {"sysfs_root": tree.root, "allow_governor_pinning": True}
    return make_daemon(config=config, opencl=False)


def board_warnings(job):
    found = {warning["code"]: warning["detail"] for warning in job["result"]["warnings"]}
    return {code: detail for code, detail in found.items() if code not in NOT_ABOUT_THE_BOARD}


def wait_for_phase(daemon, job, phase, done=0):
    def reached():
        progress = daemon.job(job)["progress"] or {}
        return progress.get("phase") == phase and progress["done"] >= done

    wait_until(reached)


def run_while_changing(board, tree, changes):
    """Stops the worker for the change, so that it sees all of it at once, and in mid-job."""
    job = board.submit({**SMALL, "measure": {"duration_s": 2}})
    wait_for_phase(board, job, "measure", done=1)
    worker = board.device("cpu")["worker"]["pid"]
    os.kill(worker, signal.SIGSTOP)
    tree.write(changes)
    os.kill(worker, signal.SIGCONT)
    return board.wait(job)


def test_a_steady_board(board):
    job = board.run({**SMALL, "measure": {"runs": 10}})
    conditions = job["result"]["conditions"]
    assert board_warnings(job) == {}
    for moment in conditions["before"], conditions["after"]:
        assert (moment["gpu_mhz"], moment["gpu_load"], moment["cpu_mhz"]) == (800, 94, 1800)
        assert (moment["gpu_governor"], moment["cpu_governor"]) == ("simple_ondemand", "schedutil")
        assert (moment["memory_mhz"], moment["memory_governor"]) == (2112, "dmc_ondemand")
        assert moment["temperature_c"] == 31.5
        assert moment["zones_c"] == {"soc-thermal": 30, "gpu-thermal": 31.5}
    mean_ms = job["result"]["timing"]["wall_ms"]["mean"]
    assert conditions["energy_per_run_mj"] == pytest.approx(4 * mean_ms)
    assert job["result"]["environment"]["board"] == "Test Board"


def test_no_sensors_give_no_warning(make_daemon, tmp_path):
    daemon = make_daemon(config={"sysfs_root": tmp_path}, opencl=False)
    job = daemon.run({**SMALL, "measure": {"duration_s": 0.3}})
    conditions = job["result"]["conditions"]
    assert board_warnings(job) == {}
    assert conditions["after"]["gpu_mhz"] is conditions["after"]["temperature_c"] is None
    assert conditions["during"]["gpu_mhz"] is conditions["energy_per_run_mj"] is None

    job = daemon.run({**SMALL, "measure": {"runs": 1, "wait_below_c": 40, "pin_governor": True}})
    assert set(board_warnings(job)) == {"no_temperature_sensor", "governor_not_pinned"}


def test_a_clock_that_drops_is_flagged(board, tree):
    job = run_while_changing(board, tree, {f"{GPU}/cur_freq": 400000000})
    conditions = job["result"]["conditions"]
    assert set(board_warnings(job)) == {"clock_changed"}
    assert "GPU clock fell from 800 to 400 MHz" in board_warnings(job)["clock_changed"]
    assert (conditions["before"]["gpu_mhz"], conditions["after"]["gpu_mhz"]) == (800, 400)
    assert conditions["throttled_at_ms"] is None


@pytest.mark.parametrize("sign", [{f"{GPU_ZONE}/temp": 74500}, {f"{GPU}/max_freq": 600000000}])
def test_throttling_and_when_it_began(board, tree, sign):
    job = run_while_changing(board, tree, {**sign, f"{GPU}/cur_freq": 600000000})
    assert set(board_warnings(job)) == {"throttled", "clock_changed"}
    sustained = job["result"]["sustained"]
    timeline = sustained["timeline"]
    assert sustained["throttled_at_ms"] == timeline["at_ms"][timeline["gpu_mhz"].index(600)] > 0
    assert len(timeline["wall_ms"]) == len(timeline["temperature_c"]) == len(timeline["at_ms"])


def test_a_board_that_starts_throttled(board, tree):
    tree.write({f"{GPU}/cur_freq": 400000000, f"{GPU}/max_freq": 400000000})
    assert board_warnings(board.run({**SMALL, "measure": {"runs": 1}})) == {}, "a user's own cap"
    cooler = "class/thermal/cooling_device2"
    tree.write({f"{cooler}/type": "devfreq-fb000000.gpu", f"{cooler}/cur_state": 2})
    assert set(board_warnings(board.run({**SMALL, "measure": {"runs": 1}}))) == {"throttled"}


def test_a_governor_ramping_up_is_not_throttling(board, tree):
    tree.write({f"{GPU}/cur_freq": 400000000})
    job = run_while_changing(board, tree, {f"{GPU}/cur_freq": 800000000})
    assert set(board_warnings(job)) == {"clock_ramping"}


def test_the_cpu_clock_counts_for_a_job_on_the_cpu(board, tree):
    job = run_while_changing(board, tree, {f"{CPU}/scaling_cur_freq": 600000})
    assert "CPU clock fell from 1800 to 600 MHz" in board_warnings(job)["clock_changed"]


def test_the_memory_s_clock_is_followed_and_compared(board, tree):
    request = {**SMALL, "measure": {"runs": 1}}
    fast = board.run(request)
    job = run_while_changing(board, tree, {f"{MEMORY}/cur_freq": 528000000})
    assert "memory clock fell from 2112 to 528 MHz" in board_warnings(job)["clock_changed"]
    column = job["result"]["sustained"]["timeline"]["memory_mhz"]
    assert (column[0], column[-1]) == (2112, 528)
    assert job["result"]["conditions"]["during"]["memory_mhz"]["min"] == 528

    slow = board.run(request)
    change = {"field": "conditions.after.memory_mhz", "from": 2112, "to": 528}
    assert board.get("/v1/compare", a=fast["id"], b=slow["id"])["changes"] == [change]


def test_waiting_for_a_temperature(board, tree):
    tree.write({f"{GPU_ZONE}/temp": 60000})
    request = {**SMALL, "measure": {"runs": 1, "wait_below_c": 50}}
    cancelled = board.submit(request)
    wait_for_phase(board, cancelled, "cool")
    board.cancel(cancelled)
    assert board.wait(cancelled)["state"] == "cancelled"

    job = board.submit(request)
    wait_for_phase(board, job, "cool")
    tree.write({f"{GPU_ZONE}/temp": 49000})
    conditions = board.wait(job)["result"]["conditions"]
    assert conditions["before"]["temperature_c"] == 49
    assert conditions["waited_ms"] > 0


GOVERNORS = {
    f"{GPU}/governor": "userspace",
    f"{MEMORY}/governor": "dmc_ondemand",
    f"{CPU}/scaling_governor": "ondemand",
    f"{CPU[:-1]}4/scaling_governor": "schedutil",
    f"{CPU[:-1]}6/scaling_governor": "userspace",
}
# Tunables are a cluster's own, or common to all.
SETTINGS = {
    "devices/system/cpu/cpufreq/ondemand/up_threshold": "25",
    "devices/system/cpu/cpufreq/ondemand/io_is_busy": "1",
    f"{CPU[:-1]}4/schedutil/rate_limit_us": "500",
    f"{CPU[:-1]}6/scaling_setspeed": "1200000",
}
PINNED_RUN = {**SMALL, "measure": {"runs": 1, "pin_governor": True}}


def test_every_clock_is_pinned_and_put_back(board, tree):
    conditions = board.run(PINNED_RUN)["result"]["conditions"]
    assert conditions["governor_pinned"]
    for clock in "gpu", "cpu", "memory":
        assert conditions["after"][f"{clock}_governor"] == "performance"
    assert tree.read(f"{GPU}/governor") == "simple_ondemand"
    assert tree.read(f"{MEMORY}/governor") == "dmc_ondemand"

    # Not even root may write this file.
    (tree.root / MEMORY / "governor").unlink()
    (tree.root / MEMORY / "governor").symlink_to("/proc/version")
    job = board.run(PINNED_RUN)
    assert set(board_warnings(job)) == {"memory_not_pinned"}
    assert job["result"]["conditions"]["after"]["gpu_governor"] == "performance"


@pytest.mark.parametrize(
    ("victim", "chosen", "expected"),
    [
        (None, "undefined", "800000000"),
        ("worker", "600000000", "600000000"),
        ("daemon", "600000000", "600000000"),
    ],
)
def test_governors_get_their_settings_back(board, tree, victim, chosen, expected):
    frequency = f"{GPU}/userspace/set_freq"
    tree.write({**GOVERNORS, **SETTINGS, frequency: chosen})
    job = board.submit({**SMALL, "measure": {"duration_s": 600, "pin_governor": True}})
    wait_for_phase(board, job, "measure")
    assert {tree.read(name) for name in GOVERNORS} == {"performance"}
    # The kernel forgets a replaced governor's settings.
    tree.write({**dict.fromkeys(SETTINGS, 80), frequency: "undefined"})
    if victim == "worker":
        os.kill(board.device("cpu")["worker"]["pid"], signal.SIGKILL)
    elif victim == "daemon":
        board.kill()
        board.config["allow_governor_pinning"] = False
        board.start().cancel(job)
    else:
        board.cancel(job)
    board.wait(job)
    before = {**GOVERNORS, **SETTINGS, frequency: expected}
    wait_until(lambda: {name: tree.read(name) for name in before} == before)


def test_the_worker_is_pinned_to_the_big_cores(make_daemon, tree):
    *little, big = sorted(os.sched_getaffinity(0))
    if not little:
        pytest.skip("needs two cores")
    capacities = {**dict.fromkeys(little, 414), big: 1024}
    tree.write({f"devices/system/cpu/cpu{n}/cpu_capacity": size for n, size in capacities.items()})
    daemon = make_daemon(config={"sysfs_root": tree.root}, opencl=False)
    job = daemon.run({**SMALL, "measure": {"runs": 1}})
    assert job["result"]["environment"]["worker_cpus"] == str(big)
    assert os.sched_getaffinity(daemon.device("cpu")["worker"]["pid"]) == {big}
