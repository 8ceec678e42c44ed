"""A language model's job, from the form to a report."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import Dashboard
from support.cli import Cli
from support.llama_bench import MODEL, StandIn


def test_rates_are_asked_for_charted_compared_and_saved(tab, make_daemon, tmp_path):
    program = StandIn(tmp_path)
    daemon = make_daemon(config={"llama_bench": program.program}, opencl=False)
    daemon.upload("tiny.gguf", MODEL)
    with Dashboard(tab, daemon) as dashboard:
        dashboard.open("/new?model=tiny.gguf")
        dashboard.field("Prompt (a count, or ids)").fill("7, 8, 9")
        dashboard.field("Device").select_option("llama")
        dashboard.field("Depth").press("Enter")
        expect(tab.locator(".figures")).to_contain_text(re.compile("Prefill499.*3 tokens.*20.0"))

        program.set(prefill_ms=4)
        job = daemon.job(1)["request"]
        suite = daemon.run_suite({"job": job, "sweep": {"llm.depth": [0, 64]}})
        dashboard.open(f"/suites/{suite['id']}")
        for chart, rate in enumerate((250, 20)):
            points = dashboard.plotted("Sweep", chart)["Median"]
            assert [point["y"] for point in points] == pytest.approx([rate / 1.002] * 2)
        dashboard.open("/compare?a=1&b=2")
        expect(dashboard.card("Verdict")).to_contain_text("prefill is 2.00")

        Cli(daemon.url, tmp_path)("show", 2, "--output", "job.html")
        tab.goto((tmp_path / "job.html").as_uri())
        expect(tab.locator(".figures")).to_contain_text("Prefill250")
        assert dashboard.errors == []
