"""A board's sysfs tree in a folder, for the config key sysfs_root."""

from pathlib import Path

GPU = "class/devfreq/fb000000.gpu"
MEMORY = "class/devfreq/dmc"
GPU_ZONE = "class/thermal/thermal_zone5"
CPU = "devices/system/cpu/cpufreq/policy0"

# Named as on an RK3588, where the memory's and the NPU's clocks sit beside the GPU's.
BOARD: dict[str, object] = {
    "firmware/devicetree/base/model": "Test Board\0",
    f"{MEMORY}/cur_freq": 2112000000,
    f"{MEMORY}/governor": "dmc_ondemand",
    "class/devfreq/fdab0000.npu/cur_freq": 1000000000,
    f"{GPU}/cur_freq": 800000000,
    f"{GPU}/max_freq": 800000000,
    f"{GPU}/available_frequencies": "800000000 600000000 400000000",
    f"{GPU}/governor": "simple_ondemand",
    f"{GPU}/load": "94@800000000Hz",
    f"{CPU}/scaling_cur_freq": 1800000,
    f"{CPU}/scaling_max_freq": 1800000,
    f"{CPU}/cpuinfo_max_freq": 1800000,
    f"{CPU}/scaling_governor": "schedutil",
    "class/thermal/thermal_zone0/type": "soc-thermal",
    "class/thermal/thermal_zone0/temp": 30000,
    f"{GPU_ZONE}/type": "gpu-thermal",
    f"{GPU_ZONE}/temp": 31500,
    f"{GPU_ZONE}/trip_point_0_type": "passive",
    f"{GPU_ZONE}/trip_point_0_temp": 75000,
    "class/hwmon/hwmon0/power1_input": 4000000,
}


class SysfsTree:
    def __init__(self, root: Path, files: dict[str, object] = BOARD) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.write(files)

    def write(self, files: dict[str, object]) -> None:
        """Replaces each file whole, in order, so that the daemon never reads half of one."""
        for name, value in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = self.root / "partial"
            partial.write_text(f"{value}\n")
            partial.replace(path)

    def read(self, name: str) -> str:
        return (self.root / name).read_text().strip()
