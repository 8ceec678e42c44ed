"""Steers the mock of a Mali's kernel drivers in tests/mock_kernel/, which a daemon preloads.

The mock sees new settings at the next job. They are:

driver          jm or csf for Arm's driver, or panfrost or panthor.
minor           Of the interface's version, which is 11.x on jm and 1.x on csf.
vinstr, kinstr_prfcnt   Whether the driver has that interface.
gpu_id, core_mask, l2_slices, bus_bits_log2, block_counters   The GPU. Give a 64-bit id as text.
rates           For each kind of block and each counter, what a launch adds in the first instance.
                It adds twice that in the second, and so on.
fault           silent: nothing is counted. outside: a sample lies beyond the mapping. failed: it
                is marked so. secondary: there is only the secondary set of counters.
profiling       Bit 0 puts cycles into fdinfo, 200,000 a launch, and bit 1 time, 0.25 ms a launch.
"""

import json
from pathlib import Path
from typing import Any

from .daemon import build_dir

FRONT_END, TILER, MEMORY, CORE = range(4)
CORE_ACTIVE, FMA_INSTRUCTIONS, CVT_INSTRUCTIONS = 26, 27, 28


def counter_rates(chosen: dict[int, int] | None = None) -> list[list[int]]:
    """No two are alike. `chosen` replaces some of a shader core's."""
    rates = [[1000 * kind + 7 * counter for counter in range(128)] for kind in range(4)]
    core = {CORE_ACTIVE: 100000, FMA_INSTRUCTIONS: 50000, CVT_INSTRUCTIONS: 20000, **(chosen or {})}
    for counter, rate in core.items():
        rates[CORE][counter] = rate
    return rates


# As on an RK3588, whose four cores are not in neighbouring places.
G610 = {
    "driver": "csf",
    "minor": 18,
    "vinstr": True,
    "kinstr_prfcnt": True,
    "gpu_id": 0xA8670005,
    "core_mask": 0x50005,
    "l2_slices": 4,
    "bus_bits_log2": 7,
    "block_counters": 64,
    "rates": counter_rates(),
}


class MockKernel:
    """`folder` is that of the MockDriver whose launches it counts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.node = folder / "dev/mali0"
        self.node.parent.mkdir()
        self.node.touch()
        self.set()

    def added_to(self, daemon_options: dict[str, Any]) -> dict[str, Any]:
        daemon_options["config"]["sysfs_root"] = self.folder / "sys"
        daemon_options["env"] |= {
            "LD_PRELOAD": str(build_dir() / "tests/libmock_kernel.so"),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        return daemon_options

    def set(self, **settings: Any) -> None:
        (self.folder / "kernel.json").write_text(json.dumps({**G610, **settings}))
