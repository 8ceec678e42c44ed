"""The hub's fleet view."""

from playwright.sync_api import expect
from support.browser import Dashboard
from support.fleet import QUANTIZED_JOB, simulated_job


def test_the_odd_board_comes_first_and_leads_to_its_job(tab, cpu_daemon, make_daemon):
    template = cpu_daemon.run(QUANTIZED_JOB)
    hub = make_daemon(config={"hub": True}, opencl=False)
    with Dashboard(tab, hub) as dashboard:
        dashboard.open("")
        expect(tab.get_by_text("No results yet")).to_be_visible()

        jobs = [simulated_job(template, f"board{number:02}") for number in range(43)]
        jobs.append(simulated_job(template, "<b>odd", checksum="wrong", verify="skipped"))
        jobs.append(simulated_job(template, "warm", ms=15))
        hub.post("/v1/hub/results", {"jobs": jobs}).expect(200)
        rows = tab.locator(".fleet tbody tr")
        expect(rows.nth(0)).to_contain_text("<b>odd")
        expect(rows.nth(0)).to_contain_text("Checksum differs")
        expect(rows.nth(1)).to_contain_text("+50%")
        expect(tab.locator(".fleet .badge")).to_have_count(2)

        dashboard.press("Next")
        expect(rows).to_have_count(5)
        dashboard.field("Board or hardware").fill("odd")
        tab.keyboard.press("Enter")
        expect(rows).to_have_count(1)
        rows.locator(".result").click()
        expect(tab.locator("h1")).to_contain_text("depthwise_conv2d")
        dashboard.forgive_failed_requests()  # it came without samples
        assert dashboard.errors == []
        tab.goto("about:blank")
