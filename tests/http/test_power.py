"""Power sensors and energy, on stand-in sysfs trees."""

import csv
import io
import shutil

import pytest
from models.tiny_llms import TINY_LLMS
from support import Daemon, wait_until
from support.cli import Cli
from support.sysfs_tree import SysfsTree

SMALL = {"op": "add", "input": [1, 32, 32, 8], "device": "cpu", "measure": {"runs": 1}}


def under(folder, **files):
    return {f"class/{folder}/{name}": value for name, value in files.items()}


INA226 = under("hwmon/hwmon0", name="ina226", power1_input=2500000, in1_input=9000, curr1_input=900)
# Its fourth channel is a shunt's voltage and the sum of the currents.
INA3221 = {
    **under("hwmon/hwmon1", name="ina3221", in1_label="VDD_IN", in1_input=5000, curr1_input=1200),
    **under("hwmon/hwmon1", in2_label="VDD_GPU", in2_input=800, curr2_input=1500),
    **under("hwmon/hwmon1", in4_input=6000, curr4_input=2700),
}
BATTERY = under("power_supply/bat", type="Battery", voltage_now=4000000, current_now=-750000)
USB_PORT = under("power_supply/tcpm-source-psy-4-0022", voltage_now=20000000, current_now=3000000)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("power")
    with Daemon(folder, config={"sysfs_root": folder / "sys"}, opencl=False) as daemon:
        yield daemon


def fit(daemon, files):
    shutil.rmtree(daemon.config["sysfs_root"], ignore_errors=True)
    return SysfsTree(daemon.config["sysfs_root"], files)


def sensor_and_watts(daemon):
    conditions = daemon.run(SMALL)["result"]["conditions"]
    return conditions["power_sensor"], conditions["after"]["power_w"]


@pytest.mark.parametrize(
    ("files", "name", "watts"),
    [
        (INA226, "ina226/power1", 2.5),
        (under("hwmon/hwmon3", power2_average=1500000), "hwmon3/power2", 1.5),
        ({**INA226, **INA3221}, "ina3221/VDD_IN", 6),
        ({**BATTERY, **USB_PORT}, "power_supply/bat", 3),
        (under("power_supply/ac", power_now=7000000), "power_supply/ac", 7),
        ({**BATTERY, **under("power_supply/bat", status="Charging")}, None, None),
        (under("power_supply/ac", voltage_now=5000000), None, None),
    ],
)
def test_each_kind_of_sensor(shared, files, name, watts):
    fit(shared, files)
    assert sensor_and_watts(shared) == (name, pytest.approx(watts))


def test_the_config_chooses_the_sensor(make_daemon, tmp_path):
    daemon = make_daemon(
        start=False, config={"sysfs_root": tmp_path / "sys", "power_sensor": "0-0044"}, opencl=False
    )
    fit(daemon, {**INA3221, **BATTERY})
    result = daemon.start().run(SMALL)["result"]
    (detail,) = [each["detail"] for each in result["warnings"] if each["code"] == "no_power_sensor"]
    for message in detail, daemon.log:
        assert "the board has ina3221/VDD_IN, ina3221/VDD_GPU, power_supply/bat" in message
    assert result["conditions"]["power_sensor"] is result["conditions"]["after"]["power_w"] is None

    # An ODROID-XU3's chips differ only in their addresses.
    tree = fit(daemon, {})
    for number, (address, microwatts) in enumerate({"0-0040": 3000000, "0-0044": 500000}.items()):
        tree.write(under(f"hwmon/hwmon{number}", name="ina231", power1_input=microwatts))
        (tree.root / address).mkdir()
        (tree.root / f"class/hwmon/hwmon{number}/device").symlink_to(tree.root / address)
    assert sensor_and_watts(daemon) == ("ina231@0-0044/power1", 0.5)
    assert daemon.device("cpu")["sensors"]["power_w"] == 0.5

    tree.write(under("hwmon/hwmon1", power2_input=1))
    assert "more than one sensor" in str(daemon.run(SMALL)["result"]["warnings"])


def test_energy_above_idle(shared, tmp_path):
    tree = fit(shared, INA226)
    job = shared.submit({**SMALL, "measure": {"duration_s": 2}, "tags": ["energy"]})
    wait_until(lambda: (shared.job(job)["progress"] or {}).get("phase") == "measure")
    tree.write(under("hwmon/hwmon0", power1_input=6500000))
    result = shared.wait(job)["result"]
    conditions = result["conditions"]
    watts, run_ms = conditions["during"]["power_w"]["mean"], result["timing"]["wall_ms"]["mean"]
    assert conditions["idle_power_w"] == pytest.approx(2.5) and watts > 2.5
    assert conditions["energy_above_idle_mj"] == pytest.approx((watts - 2.5) * run_ms)

    client = Cli(shared.url, tmp_path)
    (row,) = csv.DictReader(io.StringIO(client("export", "--tag", "energy").out))
    assert list(row).index("error") == 32, "the earlier columns keep their places"
    assert row["power_sensor"] == "ina226/power1"
    assert float(row["energy_above_idle_mj"]) == pytest.approx(conditions["energy_above_idle_mj"])
    shown = client("show", job["id"]).out
    assert "with 2.500 W at idle" in shown and "W on ina226/power1" in shown


def test_a_sustained_language_model_has_an_energy_for_each_token(shared, tmp_path):
    fit(shared, INA226)
    shared.upload("tiny.gguf", TINY_LLMS["llama"].write(tmp_path / "tiny.gguf"))
    job = {"model": "tiny.gguf", "llm": {"prompt": 8, "generate": 4}, "device": "cpu"}
    result = shared.run(job | {"measure": {"duration_s": 0.05}})["result"]
    assert result["sustained"]
    rates = [result["llm"][phase] for phase in ("prefill", "decode")]
    millijoules = sum(rate["energy_per_token_mj"] * rate["tokens"] for rate in rates)
    assert millijoules == pytest.approx(2.5 * result["timing"]["wall_ms"]["mean"])


def test_a_sensor_slower_than_the_job_gives_no_energy_above_idle(shared):
    fit(shared, {**INA226, **under("hwmon/hwmon0", update_interval=250)})
    result = shared.run(SMALL)["result"]
    too_short = result["timing"]["duration_ms"] < 500
    assert (result["conditions"]["energy_above_idle_mj"] is None) == too_short
