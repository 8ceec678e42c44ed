"""Profiles, A/B jobs, models and suites in the dashboard, and the reports that it is saved as."""

import re
from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect
from support.cli import Cli
from support.external_data import external_model, weights_of

FEW_RUNS = {"runs": 12, "warmup": 0, "max_seconds": 0.1}
SOFTMAX = {"op": "softmax", "input": [1, 64], "measure": FEW_RUNS}
LENET = {"model": "lenet", "profile": True, "measure": {"runs": 3, "warmup": 0, "max_seconds": 0.1}}
MARKUP = "</script><!--<script>alert(1)</script><img src=x>$&"

# What a view says, without what acts on the daemon or depends on when it is read.
VIEW_TEXT = """() => {
    const view = [...document.querySelectorAll("main .view:has(> .page-header)")].pop();
    const copy = view.cloneNode(true);
    copy.querySelectorAll(".actions, .aside, .live-only, time").forEach((part) => part.remove());
    return [copy.textContent, view.querySelectorAll("canvas").length];
}"""


def rows(scope):
    return scope.locator("tbody tr")


def open_offline(dashboard, path):
    page = dashboard.page
    page.context.set_offline(True)
    try:
        page.goto(path.as_uri())
        page.locator("main > .view").wait_for()
    finally:
        page.context.set_offline(False)


def export(dashboard, path):
    with dashboard.page.expect_download() as download:
        dashboard.press("Export report")
    download.value.save_as(path)


def test_a_profile_of_a_thousand_layers_is_a_short_page(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    ops = ["softmax" if n % 4 == 0 else "tanh" for n in range(1000)]
    layers = [{"op": op, "name": f"net/stage{n // 100}/{op}{n}"} for n, op in enumerate(ops)]
    graph = {"inputs": [{"name": "x", "shape": [1, 8]}], "layers": layers}
    job = daemon.run({"graph": graph, "profile": True, "measure": FEW_RUNS})
    result = job["result"]
    timed = [layer for layer in result["layers"] if "time_ms" in layer]
    dashboard.open(f"/jobs/{job['id']}")
    assert page.evaluate("document.documentElement.scrollHeight") < 3000

    def totals():
        cells = [row.locator("td").all_inner_texts() for row in rows(totals_card).all()]
        return {row[0]: int(row[2]) for row in cells}

    totals_card, layers_card = dashboard.card("Totals"), dashboard.card("Layers")
    assert totals() == Counter(ops)
    slowest = sorted(timed, key=lambda layer: -layer["time_ms"])[:10]
    names = rows(layers_card).locator("td:first-child .name")
    assert [name.get_attribute("title") for name in names.all()] == [s["name"] for s in slowest]
    findings = [finding["detail"] for finding in result["profile"]["findings"]]
    expect(dashboard.card("Findings").locator("li")).to_have_text(findings)
    expect(dashboard.card("Memory")).to_contain_text(re.compile(r"Weights0\sB"))

    dashboard.press("Block")
    assert list(totals().values()) == [100] * 8 + [200]
    totals_card.locator("tbody button").first.click()
    dashboard.field("Filter the layers").press_sequentially("SOFT")
    dashboard.press("Show all 25")
    expect(rows(layers_card)).to_have_count(25)


@pytest.mark.parametrize("subject", ["job", "suite", "jobs", "suites"])
def test_a_report_shows_offline_what_the_dashboard_does(dashboard, tmp_path, subject):
    """This fails if a view starts to fetch something that the client does not save."""
    page, daemon = dashboard.page, dashboard.daemon
    cli, sweep = Cli(daemon.url, tmp_path), {"batch": [1, 2]}
    suite = {"name": MARKUP, "job": {**SOFTMAX, "tags": [MARKUP]}, "sweep": sweep, "repeat": 2}
    if subject == "job":
        daemon.upload("digits.npy", np.random.default_rng(1).random((2, 28, 28, 1), np.float32))
        accuracy = {"dtype": "f16", "accuracy": {"inputs": "digits.npy"}}
        a = daemon.run({**LENET, **accuracy, "tags": [MARKUP], "versus": {"dtype": "f32"}})["id"]
        view, command = f"/jobs/{a}", ["show", a]
    elif subject == "suite":
        a = daemon.run_suite(suite)["id"]
        view, command = f"/suites/{a}", ["show", "--suite", a]
    elif subject == "jobs":
        graph = {
            "inputs": [{"name": "x", "shape": [8]}],
            "layers": [{"op": "tanh", "name": MARKUP}],
        }
        a, b = (
            daemon.run({"graph": graph, "profile": True, "measure": FEW_RUNS})["id"] for _ in "ab"
        )
        view, command = f"/compare?a={a}&b={b}", ["compare", a, b]
    else:
        a, b = (daemon.run_suite(suite)["id"] for _ in "ab")
        view, command = f"/compare?kind=suite&a={a}&b={b}", ["compare", "--suite", a, b]
    assert cli(*command, "--output", "client.html", code=None).code in (0, 4)
    dashboard.open(view)
    live = page.evaluate(VIEW_TEXT)
    export(dashboard, tmp_path / "exported.html")

    for name in ("client.html", "exported.html"):
        open_offline(dashboard, tmp_path / name)
        assert page.evaluate(VIEW_TEXT) == live
        expect(page.locator(".top")).to_contain_text(re.compile(r"Saved .*20\d\d"))
        expect(dashboard.card("Environment")).to_contain_text("Linux")
        expect(page.locator("main :is(script, img, a[href])")).to_have_count(0)
    text, charts = live
    # A layer's name is shown without its folders.
    assert (MARKUP.rsplit("/", 1)[1] if subject == "jobs" else MARKUP) in text
    assert ("Top-1 agreement" in text) == (subject == "job")
    assert charts > 0 or subject == "suites"


def test_a_report_holds_no_token(dashboard, make_daemon, tmp_path):
    page, token = dashboard.page, "a-token-to-keep"
    (tmp_path / "tokens").write_text(token)
    config = {"token_file": tmp_path / "tokens"}
    daemon = make_daemon(opencl=False, config=config, token=token)
    cli = Cli(daemon.url, tmp_path)
    cli("run", "lenet", "--runs", 2, "-o", "client.html", env={"NNBENCH_TOKEN": token})
    page.goto(f"{daemon.url}/#/jobs/1")
    page.get_by_role("textbox", name="Token").fill(token)
    page.keyboard.press("Enter")
    export(dashboard, tmp_path / "exported.html")
    page.goto("about:blank")
    dashboard.forgive_failed_requests()
    for name in ("client.html", "exported.html"):
        text = (tmp_path / name).read_text()
        assert daemon.job(1)["uuid"] in text
        assert token not in text


def test_an_ab_job_shows_side_b_and_its_outputs(dashboard):
    versus = {"op": "relu", "tensors": {"input": {"fill": -1}}}
    job = dashboard.daemon.run({**SOFTMAX, "versus": versus})
    dashboard.open(f"/jobs/{job['id']}")
    expect(dashboard.page.locator(".contender .name")).to_have_text(["softmax", "relu"])
    expect(dashboard.card("B's outputs against A's")).to_contain_text("64 of 64 values differ")
    expect(dashboard.card("Warnings")).to_contain_text(re.compile("all zeros.*Side B"))


def test_a_suite_has_a_name_and_error_bars(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    dashboard.open(f"/new?from={daemon.run(SOFTMAX)['id']}&sweep=batch")
    dashboard.field("Suite name").fill("Nightly <b>")
    dashboard.press("Run suite")
    expect(rows(page).get_by_text("Done")).to_have_count(3)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Nightly <b>")
    named = int(page.url.split("/")[-1])
    for point in dashboard.plotted("Sweep")["Median"]:
        assert point["range"] == daemon.job(point["id"])["result"]["timing"]["wall_ms"]["ci95"]

    repeated = daemon.run_suite({"job": SOFTMAX, "sweep": {"batch": [1, 2]}, "repeat": 3})
    dashboard.open(f"/suites/{repeated['id']}")
    results = [daemon.job(job)["result"] for job in repeated["job_ids"][::2]]
    medians = [result["timing"]["wall_ms"]["median"] for result in results]
    assert dashboard.plotted("Sweep")["Median"][0]["range"] == [min(medians), max(medians)]

    dashboard.open("/compare?kind=suite")
    dashboard.field("Baseline (A)").select_option(str(named))
    expect(dashboard.field("Baseline (A)").locator(":checked")).to_contain_text("Nightly <b>")
    dashboard.field("Candidate (B)").select_option(str(repeated["id"]))
    expect(dashboard.card("Verdict")).to_be_visible()


def test_a_model_is_uploaded_described_and_deleted(dashboard, tmp_path):
    page, daemon = dashboard.page, dashboard.daemon
    files = {"a&b.onnx": external_model("listed.data"), "listed.data": weights_of(2)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    dashboard.open("/models")
    page.locator("input[type=file]").set_input_files([tmp_path / name for name in files])
    expect(dashboard.card("a&b.onnx")).to_contain_text(re.compile(r"Inputsx: \d+.4, f32"))
    row = rows(page).filter(has_text="a&b.onnx")
    row.get_by_role("link", name="Run").click()
    expect(dashboard.field("Model")).to_have_value("a&b.onnx")

    dashboard.open("/models")
    page.once("dialog", lambda dialog: dialog.accept())
    dashboard.press("Delete a&b.onnx")
    expect(row).to_have_count(0)
    assert daemon.request("GET", "/v1/files/a%26b.onnx").status == 404
