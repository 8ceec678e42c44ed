"""A suite that sweeps over devices."""

import re

from models.onnx_model import OnnxModel
from playwright.sync_api import expect
from support.browser import Dashboard
from support.runtimes import onnxruntime_library


def test_devices_are_shown_as_bars_with_their_ratios(tab, make_daemon):
    daemon = make_daemon(config={"onnxruntime_library": onnxruntime_library()}, opencl=False)
    net = OnnxModel()
    daemon.upload("net.onnx", net.case(net.conv(net.input(1, 3, 8, 8), 4, 3, 3, 3)).model)
    job = {"model": "net.onnx", "measure": {"runs": 3}}
    suite = daemon.run_suite({"job": job, "sweep": {"device": ["cpu", "onnxruntime"]}})
    with Dashboard(tab, daemon) as dashboard:
        dashboard.open(f"/suites/{suite['id']}")
        card = dashboard.card("Devices")
        expect(card.locator("tbody tr")).to_contain_text(
            [re.compile("on cpu.*1.00Agrees"), re.compile("on CPUExecutionProvider.*Agrees")]
        )
        expect(card.locator(".bar")).to_have_count(2)
        dashboard.open(f"/jobs/{suite['job_ids'][1]}")
        expect(dashboard.card("Conditions")).to_contain_text(re.compile("ONNX Runtime.*Inside"))
        dashboard.open("/")
        expect(dashboard.card("onnxruntime")).to_contain_text("ONNX Runtime")
        assert dashboard.errors == []
