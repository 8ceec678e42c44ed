"""A Mali's counters, from mocks of its kernel drivers."""

import pytest
from support import Daemon
from support.cli import Cli
from support.mock_driver import MockDriver
from support.mock_kernel import MockKernel, counter_rates

ADD = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "measure": {"runs": 1}}
COUNTED = {**ADD, "measure": {"runs": 1, "counters": True}}
LAYERS = [{"op": "softmax", "name": "first"}, {"op": "reshape", "params": {"shape": [2, 8]}}]
GRAPH = {"inputs": [{"name": "x", "shape": [1, 16]}], "layers": [*LAYERS, {"op": "softmax"}]}

JM = {"driver": "jm", "core_mask": 0b1011, "l2_slices": 1}
OLD_JM = {**JM, "minor": 31, "kinstr_prfcnt": False}
NEW = {"minor": 30, "vinstr": False}
WIDE = {**NEW, "block_counters": 128, "bus_bits_log2": 8}
SPECIAL_FUNCTIONS = {"rates": counter_rates({29: 24000})}
MEMBERS = (
    "busy_cycles",
    "arithmetic_use",
    "load_store_use",
    "texture_use",
    "memory_read_bytes",
    "memory_write_bytes",
)

# What Arm's libGPUCounters reads from the mock for one launch: MaliGPUActiveCy, MaliALUUtil,
# MaliLSUtil, MaliTexUtil, MaliExtBusRdBy and MaliExtBusWrBy.
GPUS = {
    "G72": (
        {**OLD_JM, "gpu_id": 0x62210030, "minor": 13},
        "vinstr",
        (42, 0.2, 0.1661, 0.0328, 35584, 37264),
    ),
    "G52": ({**OLD_JM, "gpu_id": 0x74021000}, "vinstr", (42, 0.2, 0.1661, 0.03301, 35584, 37264)),
    "G57": (
        {**JM, **NEW, "gpu_id": 0x90910010, "minor": 40},
        "kinstr_prfcnt",
        (42, 0.5, 0.1661, 0.03273, 35584, 37264),
    ),
    "G610": ({}, "vinstr", (28, 0.73203, 0.1661, 0.03273, 355840, 372640)),
    "G610 without vinstr": (
        {"vinstr": False},
        "kinstr_prfcnt",
        (28, 0.73203, 0.1661, 0.03273, 355840, 372640),
    ),
    "G610 new": (NEW, "kinstr_prfcnt", (28, 0.73203, 0.1661, 0.03273, 355840, 372640)),
    "G610 sfu": (SPECIAL_FUNCTIONS, "vinstr", (28, 0.96, 0.1661, 0.03273, 355840, 372640)),
    "G715": (
        {**NEW, "gpu_id": 0xB8A20000, "minor": 14},
        "kinstr_prfcnt",
        (42, 0.366015, 0.1661, 0.03273, 355840, 372640),
    ),
    "G720": (
        {**WIDE, "gpu_id": 0xC8700000},
        "kinstr_prfcnt",
        (28, 0.366015, 0.1661, 0.03658, 711680, 745280),
    ),
    "G725": (
        {**WIDE, "gpu_id": 0xD8300000},
        "kinstr_prfcnt",
        (28, 0.69377, 0.1661, 0.03658, 711680, 745280),
    ),
    "G1": (
        {**WIDE, "gpu_id": "0x0E080000F0000000"},
        "kinstr_prfcnt",
        (28, 0.69377, 0.1661, 0.03658, 711680, 745280),
    ),
}


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counters")
    driver = MockDriver(folder, name="Mali-G610", type="gpu")
    kernel = MockKernel(driver.folder)
    with Daemon(folder, **kernel.added_to(driver.daemon_options())) as daemon:
        yield daemon, kernel


def result_of(board, request, **settings):
    daemon, kernel = board
    kernel.set(**settings)
    result = daemon.run(request)["result"]
    assert result["verify"]["status"] == "passed"
    return result


def cause(result):
    assert result["counters"] is None
    (detail,) = [each["detail"] for each in result["warnings"] if each["code"] == "no_counters"]
    return detail


@pytest.mark.parametrize("name", GPUS)
def test_the_figures_are_those_of_arm_s_library(board, name):
    settings, source, expected = GPUS[name]
    counters = result_of(board, COUNTED, **settings)["counters"]
    assert (counters["source"], counters["untried_on_hardware"]) == (source, True)
    assert [counters[member] for member in MEMBERS] == pytest.approx(expected)
    assert counters["busiest_unit"] == "arithmetic"
    assert "busy_ms" not in counters


def test_each_layer_has_its_own_launches(board, tmp_path):
    request = {"graph": GRAPH, "tune": "plain", "measure": COUNTED["measure"]}
    assert not any("counters" in layer for layer in result_of(board, request)["layers"])
    result = result_of(board, {**request, "profile": True})
    launches = [layer.get("launches", 0) for layer in result["layers"]]
    assert sum(launches) >= 2
    for layer, count in zip(result["layers"], launches, strict=True):
        assert layer.get("counters", {}).get("busy_cycles", 0) == 28 * count
    assert result["counters"]["busy_cycles"] == 28 * sum(launches)
    assert result["counters"]["core_cycles"] == 250000 * sum(launches)

    command = "run add --input 1,8,8,4 --tune plain --runs 1 --counters --profile"
    shown = Cli(board[0].url, tmp_path)(*command.split()).out
    assert "from vinstr, untried on hardware" in shown
    assert shown.count("73.2%") == 2


@pytest.mark.parametrize("driver", ["panfrost", "panthor"])
def test_the_open_drivers_give_cycles_and_time(board, driver):
    counters = result_of(board, COUNTED, driver=driver, profiling=3)["counters"]
    del counters["runs"]
    expected = {"source": "fdinfo", "untried_on_hardware": True, "busy_cycles": 200000}
    assert counters == {**expected, "busy_ms": 0.25}
    assert "busy_ms" not in result_of(board, COUNTED, driver=driver, profiling=1)["counters"]
    detail = cause(result_of(board, COUNTED, driver=driver, profiling=0))
    assert f"/sys/bus/platform/drivers/{driver}/*/profiling" in detail


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"driver": "another"}, "is not Arm's driver"),
        ({"gpu_id": 0x08602000}, "0x8602000 are unknown"),
        ({"gpu_id": 0x69560010}, "0x69560010 are unknown"),
        ({"l2_slices": 0}, "does not say what cores"),
        ({**OLD_JM, "vinstr": False}, "refused to set up vinstr"),
        ({**NEW, "kinstr_prfcnt": False}, "refused to describe kinstr_prfcnt"),
        ({"fault": "silent"}, "counted no busy cycle"),
        ({"fault": "outside"}, "outside its buffers"),
        ({**NEW, "fault": "outside"}, "outside its buffers"),
        ({**NEW, "fault": "failed"}, "marked a sample as failed"),
        ({**NEW, "fault": "secondary"}, "primary set"),
        ({"rates": counter_rates({26: 1 << 32})}, "32-bit counters"),
    ],
)
def test_a_driver_without_counters_costs_only_those(board, settings, words):
    assert words in cause(result_of(board, COUNTED, **settings))


def test_no_device_node_and_no_mali(board):
    assert "cpu is not a Mali" in cause(result_of(board, {**COUNTED, "device": "cpu"}))
    board[1].node.unlink()
    result = result_of(board, {**COUNTED, "profile": True})
    board[1].node.touch()
    assert "there is no" in cause(result) and "dev/mali0" in cause(result)
    assert result["layers"][-2]["counters"] is None


def test_the_workload_is_that_of_the_last_release(board):
    plain, counted = result_of(board, ADD), result_of(board, COUNTED)
    assert "counters" not in plain
    key = "b17c70a0c09b1daaebb1425d0cfda67f3980b10c27111577ca647ef9e9f37d9d"
    assert plain["workload"] == counted["workload"] == key
