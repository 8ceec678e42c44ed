"""The dashboard in Chromium."""

import csv
import io
import json
import re
import shlex

import onnx
import pytest
from playwright.sync_api import expect
from support.cli import Cli
from support.detectors import DETECTOR, retrained_suites
from support.external_data import external_model, weights_of
from support.mock_driver import MockDriver
from support.mock_kernel import MockKernel
from support.sysfs_tree import GPU, GPU_ZONE, SysfsTree

FEW_RUNS = {"runs": 12, "warmup": 0}
SOFTMAX = {"op": "softmax", "input": [1, 64], "device": "cpu", "measure": FEW_RUNS}
LENET = {"model": "lenet", "profile": True, "measure": {"runs": 5, "warmup": 0}}
MARKUP = "<script>alert(1)</script><img src=x>'"


@pytest.fixture
def use_daemon(dashboard, make_daemon):
    """Points the dashboard at a private daemon, and leaves it before that stops."""

    def use(**options):
        dashboard.daemon = make_daemon(**{"opencl": False, **options})
        return dashboard.daemon

    yield use
    dashboard.page.goto("about:blank")


def shown_job(dashboard):
    expect(dashboard.page).to_have_url(re.compile(r"#/jobs/\d+$"))
    return dashboard.daemon.wait(int(dashboard.page.url.split("/")[-1]))


def body_of(curl_line):
    words = shlex.split(curl_line)
    return json.loads(words[words.index("-d") + 1])


def curl_body(dashboard):
    return body_of(dashboard.card("Request").locator("pre").text_content())


def rows(scope):
    return scope.locator("tbody tr")


def test_a_model_is_uploaded_with_its_data_and_given_its_shapes(dashboard, tmp_path):
    model = onnx.load_from_string(external_model("open.onnx.data"))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "columns"
    model.graph.output[0].ClearField("type")
    files = {"open.onnx": model.SerializeToString(), "open.onnx.data": weights_of(2)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    dashboard.open("/new")
    picker = dashboard.card("What to run").locator("input[type=file]")
    picker.set_input_files([tmp_path / name for name in files])
    expect(dashboard.field("Model")).to_have_value("open.onnx")
    dashboard.press("Run job")
    expect(dashboard.page.locator("#field-input-error")).to_contain_text('["rows","columns"]')
    dashboard.forgive_failed_requests()
    dashboard.field("Shapes by name").fill("x = 3, 4 y=2")
    assert curl_body(dashboard)["inputs"] == {"x": [3, 4], "y": [2]}
    dashboard.field("Shapes by name").fill("x=3x4")
    dashboard.press("Run job")
    job = shown_job(dashboard)
    assert (job["result"]["outputs"][0]["shape"], set(job["files"])) == ([3, 4], set(files))


def test_a_job_from_the_form_finishes_without_a_reload(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    daemon.post("/v1/drain").expect(200)
    dashboard.open("/new")
    page.evaluate("window.sameDocument = true")
    dashboard.press("Operator")
    dashboard.field("Operator").select_option("depthwise_conv2d")
    dashboard.field("Input shape").fill("1x8x6x4")
    dashboard.field("Kernel").fill("3, 1")
    dashboard.field("Pad").fill("same")
    dashboard.field("Type").select_option("qasymm8")
    dashboard.field("Tags").fill("form, 7")
    dashboard.field("Profile").check()
    page.get_by_text("Measuring", exact=True).click()
    dashboard.field("Runs").fill("20")
    by_curl = curl_body(dashboard)
    dashboard.press("Run job")
    expect(dashboard.card("Queued")).to_contain_text("cpu is drained")

    daemon.post("/v1/resume").expect(200)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Done")
    assert page.evaluate("window.sameDocument")
    job = shown_job(dashboard)
    request = job["request"]
    assert (request["input"], request["params"]["kernel"]) == ([1, 8, 6, 4], [3, 1])
    assert (request["dtype"], request["tags"]) == ("qasymm8", ["form", "7"])
    assert daemon.run(by_curl)["request"] == request

    expect(dashboard.card("Output")).to_contain_text(job["result"]["outputs"][0]["sha256"])
    expect(page.get_by_text("Verified", exact=True)).to_be_visible()
    expect(dashboard.card("Layers").locator(".bar")).to_have_count(1)
    samples = daemon.get(f"/v1/jobs/{job['id']}/samples")["wall_ms"]
    assert [point["y"] for point in dashboard.plotted("Over time")["Wall time"]] == samples
    binned = sum(bar["runs"] for bar in dashboard.plotted("Latency")["Wall time"])
    left_out = re.search(r"Not shown: (\d+)", dashboard.card("Latency").text_content())
    assert binned + (int(left_out[1]) if left_out else 0) == 20

    dashboard.press("Run again")
    expect(page).not_to_have_url(re.compile(f"/{job['id']}$"))
    assert shown_job(dashboard)["request"] == request


def test_an_error_stands_beside_its_field(dashboard):
    dashboard.open("/new?kind=op")
    kernel = dashboard.field("Kernel")
    kernel.fill("0")
    problem = dashboard.daemon.refused(curl_body(dashboard))
    kernel.press("Enter")
    expect(kernel).to_have_attribute("aria-invalid", "true")
    expect(kernel).to_have_accessible_description(re.compile(re.escape(problem["detail"][1:])))

    kernel.fill("1")
    folded = dashboard.page.get_by_text("Everything else")
    folded.click()
    dashboard.field("Seed").fill("many")
    folded.click()
    dashboard.press("Run job")
    expect(dashboard.field("Seed")).to_be_focused()
    expect(kernel).to_have_attribute("aria-invalid", "false")

    dashboard.press("JSON")
    editor = dashboard.page.get_by_role("textbox", name="Request")
    editor.fill('{"model":\n lenet}')
    dashboard.press("Run job")
    expect(editor).to_have_accessible_description(re.compile("line 2", re.IGNORECASE))
    dashboard.forgive_failed_requests()


def test_each_operator_starts_from_its_own_example(dashboard):
    dashboard.open("/new?kind=op")
    operators = dashboard.daemon.get("/v1/ops")["ops"]
    # One call for all of them: a round trip each would take longer than any other test.
    lines = dashboard.page.evaluate(
        """(names) => names.map((name) => {
            const choice = document.getElementById("field-op");
            choice.value = name;
            choice.dispatchEvent(new Event("input"));
            return document.querySelector("pre").textContent;
        })""",
        [operator["name"] for operator in operators],
    )
    assert [body_of(line) for line in lines] == [operator["example"] for operator in operators]


@pytest.mark.parametrize(
    "job",
    [
        {**SOFTMAX, "params": {"beta": 2}, "seed": 7, "tensors": {"input": {"range": [0, 1]}}},
        {"ck": {"program": "softmax-armcl-opencl"}, "measure": FEW_RUNS},
    ],
    ids=["operator", "ck"],
)
def test_an_unedited_copy_is_the_same_job(dashboard, job):
    original = dashboard.daemon.run(job)
    dashboard.open(f"/jobs/{original['id']}")
    dashboard.press("Edit a copy")
    dashboard.press("Run job")
    assert shown_job(dashboard)["request"] == original["request"]


def test_names_and_tags_stay_text(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    name, content = "<b>&amp;'x.txt", "".join(f"{MARKUP}{n}\n" for n in range(10)).encode()
    dashboard.open("/new")
    dashboard.field("Model").select_option("lenet")
    dashboard.field("Tags").fill(f"{MARKUP}, =1+1")
    page.get_by_text("Image, labels and weights").click()
    with page.expect_file_chooser() as chooser:
        dashboard.press("Upload labels")
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})
    expect(dashboard.field("Labels")).to_have_value(name)
    page.get_by_text("Measuring", exact=True).click()
    dashboard.field("Runs").fill("1")
    assert curl_body(dashboard)["tags"] == [MARKUP, "=1+1"]
    dashboard.press("Run job")
    expect(rows(dashboard.card("Best classes")).first).to_contain_text(MARKUP)
    expect(page.locator("main :is(script, img, b)")).to_have_count(0)

    formula = daemon.run({**SOFTMAX, "tags": ["=1+1"]})
    dashboard.press(MARKUP)
    expect(dashboard.field("Tag")).to_have_value(MARKUP)
    expect(rows(page)).to_have_count(1)
    expect(page.locator("main :is(script, img, b)")).to_have_count(0)

    dashboard.open("/jobs?tag=%3D1%2B1&op=softmax")
    with page.expect_download() as download:
        dashboard.press("Export CSV")
    exported = csv.DictReader(io.StringIO(download.value.path().read_text()))
    assert [(row["id"], row["tags"]) for row in exported] == [(str(formula["id"]), "'=1+1")]


def test_the_policy_allows_nothing_inline_or_from_elsewhere(cpu_daemon):
    policy = cpu_daemon.request("GET", "/").headers["Content-Security-Policy"]
    directives = dict(directive.strip().split(" ", 1) for directive in policy.split(";"))
    assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
    assert directives.pop("require-trusted-types-for") == "'script'"
    assert set(directives.values()) == {"'none'", "'self'"}
    assert cpu_daemon.request("GET", "/dashboard/views/absent.js").status == 404


def test_jobs_are_filtered_paged_and_cancelled(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    daemon.post("/v1/drain").expect(200)
    suite = daemon.post("/v1/suites", {"job": {**SOFTMAX, "tags": ["many"]}, "repeat": 53})
    ids = suite.expect(202)["job_ids"]
    dashboard.open("/jobs")
    dashboard.field("Tag").fill("many")
    dashboard.field("Tag").press("Enter")
    dashboard.field("State").select_option("queued")
    expect(page).to_have_url(re.compile(r"#/jobs\?state=queued&tag=many$"))
    expect(rows(page)).to_have_count(50)
    dashboard.press("Older")
    expect(rows(page).locator(".id")).to_have_text([f"#{n}" for n in ids[2::-1]])

    page.reload()
    other = page.get_by_role("button", name=f"Cancel job {ids[0]}", exact=True)
    other.focus()
    daemon.cancel(ids[2])
    expect(rows(page)).to_have_count(2)
    expect(other).to_be_focused()
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_count(1)
    assert daemon.job(ids[0])["state"] == "cancelled"

    dashboard.open(f"/suites/{suite.json['id']}")
    dashboard.press(f"Cancel suite {suite.json['id']}")
    expect(page.get_by_text("53 cancelled")).to_be_visible()
    daemon.post("/v1/resume").expect(200)


def test_two_jobs_are_compared_layer_by_layer(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    a, b = (daemon.run({**LENET, "batch": batch})["id"] for batch in (1, 2))
    dashboard.open("/jobs")
    for job in (b, a):
        dashboard.field(f"Select #{job} to compare").check()
    dashboard.press("Compare them")
    expect(page).to_have_url(re.compile(rf"#/compare\?a={a}&b={b}$"))
    layers = daemon.get("/v1/compare", a=a, b=b)["layers"]
    names = rows(dashboard.card("Layer by layer")).locator("td:first-child .name")
    expect(names).to_have_text([layer["name"] for layer in layers])
    expect(dashboard.card("Verdict")).to_contain_text("Different workloads")
    assert set(dashboard.plotted("Latency")) == {"A", "B"}

    expect(dashboard.field("Candidate (B)")).to_have_value(str(b))
    dashboard.open(f"/compare?a={a}&b=999999")
    expect(page.locator(".empty")).to_contain_text("999999")
    dashboard.forgive_failed_requests()


def test_a_sweep_is_charted_and_two_suites_are_compared(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    dashboard.open(f"/new?from={daemon.run(SOFTMAX)['id']}")
    page.get_by_text("Sweep", exact=True).click()
    dashboard.field("Field").fill("input.1")
    dashboard.field("Values").fill("8, 32, 16")
    dashboard.field("Second field").fill("dtype")
    dashboard.field("Its values").fill("f32, qasymm8")
    request = curl_body(dashboard)
    dashboard.press("Run suite")
    expect(page.get_by_text("6 done")).to_be_visible()
    expect(rows(page).get_by_text("Done")).to_have_count(6)

    first = int(page.url.split("/")[-1])
    jobs = daemon.get("/v1/jobs", suite=first)["jobs"]
    expected = {
        (job["request"]["dtype"], job["request"]["input"][1]): job["result"]["timing"]["wall_ms"]
        for job in jobs
    }
    series = dashboard.plotted("Sweep")
    assert {dtype: [(p["x"], p["y"]) for p in points] for dtype, points in series.items()} == {
        dtype: [(size, expected[dtype, size]["median"]) for size in (8, 16, 32)]
        for dtype in ("f32", "qasymm8")
    }
    dashboard.press("dtype")
    assert list(dashboard.plotted("Sweep")) == ["input.1 8", "input.1 32", "input.1 16"]

    dashboard.open(f"/compare?kind=suite&a={first}&b={daemon.run_suite(request)['id']}")
    expect(rows(dashboard.card("Job by job"))).to_have_count(6)
    expect(dashboard.card("Verdict")).to_contain_text("Outputs match")


def test_the_page_and_the_client_agree_on_suites(dashboard, tmp_path):
    daemon = dashboard.daemon
    a, b = retrained_suites(daemon)
    cli = Cli(daemon.url, tmp_path)
    gate = cli("compare", "--suite", a["id"], b["id"], "--json", code=5).json["gate"]
    dashboard.open(f"/compare?kind=suite&a={a['id']}&b={b['id']}")
    verdict = dashboard.card("Verdict")
    expect(verdict).to_contain_text(f"B is slower in {gate['regressions']} of 2 jobs")
    expect(verdict).to_contain_text("Gate failed")
    expect(rows(dashboard.card("Job by job"))).to_contain_text(
        [re.compile("Regression.*3 and 3 repeats.*paired by name.*axis 1 it differs at 4 to 83")]
    )
    versions = [daemon.job(suite["job_ids"][0]) for suite in (a, b)]
    hashes = " → ".join(job["files"][DETECTOR] for job in versions)
    expect(dashboard.card("What changed around them")).to_contain_text(hashes)

    lenient = "threshold=1e9&ignore_outputs=true"
    for rules, outcome in ((lenient, "Gate passed"), (f"{lenient}&strict=true", "Gate failed")):
        dashboard.open(f"/compare?kind=suite&a={a['id']}&b={b['id']}&{rules}")
        expect(verdict).to_contain_text(outcome)

    cli("show", "--suite", a["id"], "--output", "baseline.json")
    cli("compare", "baseline.json", b["id"], "--output", "report.html", code=5)
    dashboard.page.goto((tmp_path / "report.html").as_uri())
    expect(verdict).to_contain_text(f"B is slower in {gate['regressions']} of 2 jobs")

    dashboard.open(f"/history?workload={versions[0]['workload']}")
    expect(dashboard.card("cpu")).to_contain_text(hashes)
    expect(dashboard.card("cpu")).to_contain_text("axis 1 it differs at 4 to 83")
    assert len(dashboard.plotted("cpu")["Median"]) == 6


def test_a_networks_layers_are_charted_by_layout(dashboard):
    request = {"layers_of": LENET, "sweep": {"layout": ["nhwc", "nchw"]}}
    dashboard.open(f"/suites/{dashboard.daemon.run_suite(request)['id']}")
    series = dashboard.plotted("Sweep")
    assert {layout: len(points) for layout, points in series.items()} == {"nhwc": 7, "nchw": 7}


def test_a_history_marks_its_changes(dashboard):
    """Real timings would make the flags depend on the machine, so the test adds them."""
    jobs = [dashboard.daemon.run({**SOFTMAX, "seed": 99}) for _ in range(3)]
    history = dashboard.daemon.get("/v1/history", job=jobs[0]["id"])
    change = {"field": "environment.driver", "from": "r25", "to": "r32"}
    history["series"][0]["flags"] = [
        {"kind": "step", "id": jobs[1]["id"], "previous_id": jobs[0]["id"], "ratio": 1.25}
        | {"verdict": "slower", "confirmed": True, "changes": [change]},
        {"kind": "output_changed", "id": jobs[2]["id"], "previous_id": 1, "changes": []},
    ]
    dashboard.open(f"/jobs/{jobs[0]['id']}")
    with dashboard.page.route("**/v1/history?*", lambda route: route.fulfill(json=history)):
        dashboard.press("History")
        flags = rows(dashboard.card("cpu"))
        expect(flags).to_contain_text(["Output changed", re.compile("25% slower.*r25 → r32")])
    medians = [job["result"]["timing"]["wall_ms"]["median"] for job in jobs]
    assert [point["y"] for point in dashboard.plotted("cpu")["Median"]] == medians


def test_wrong_outputs_and_warnings_are_explained(dashboard):
    zeros = {"input": {"fill": 0}, "output": {"values": [1] * 64}}
    job = dashboard.daemon.finish({**SOFTMAX, "op": "relu", "tensors": zeros})
    dashboard.open(f"/jobs/{job['id']}")
    expect(dashboard.page.get_by_text("Wrong", exact=True)).to_be_visible()
    expect(dashboard.page.locator("main")).to_contain_text(job["error"]["detail"][1:])
    expect(dashboard.card("Warnings")).to_contain_text("The output is all zeros")


def test_every_view_fits_a_phone_in_both_themes(dashboard):
    page, daemon = dashboard.page, dashboard.daemon
    job = daemon.run({**SOFTMAX, "profile": True, "versus": {"dtype": "f16"}, "tags": ["x" * 200]})
    suite = daemon.run_suite({"job": SOFTMAX, "sweep": {"batch": [1, 2]}})["id"]
    views = ["/devices", "/jobs", "/suites", f"/suites/{suite}", "/new", "/compare", "/absent"]
    views += ["/models"]
    views += [f"/compare?kind=suite&a={suite}&b={suite}", f"/history?workload={job['workload']}"]
    wide = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    for view in [*views, f"/jobs/{job['id']}"]:
        dashboard.open(view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    page.set_viewport_size(wide)

    def chart_text_color():
        return page.locator("canvas").first.evaluate("(c) => Chart.getChart(c).options.color")

    light = chart_text_color()
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    assert chart_text_color() != light
    dashboard.press("Light")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
    page.emulate_media(color_scheme="light")


def test_a_job_shows_its_counters_and_energy(dashboard, use_daemon, tmp_path):
    driver = MockDriver(tmp_path, name="Mali-G610", type="gpu")
    SysfsTree(driver.folder / "sys")
    daemon = use_daemon(**MockKernel(driver.folder).added_to(driver.daemon_options()))
    measure = {**FEW_RUNS, "counters": True}
    request = {"op": "add", "input": [1, 8, 8, 4], "tune": "plain", "profile": True}
    job = daemon.run({**request, "measure": measure})
    dashboard.open(f"/jobs/{job['id']}")
    counters = dashboard.card("GPU counters")
    expect(counters).to_contain_text(re.compile("Arithmetic73%.*untried on hardware"))
    expect(counters.get_by_role("cell", name="73%")).to_be_visible()
    expect(dashboard.card("Conditions")).to_contain_text(
        re.compile(r"Memory clock2,112\sMHz.*hwmon0/power1.*Above idle0 mJ")
    )


def test_devices_are_live(dashboard, use_daemon, tmp_path):
    board = SysfsTree(tmp_path)
    daemon = use_daemon(config={"sysfs_root": tmp_path})
    dashboard.open("/")
    expect(dashboard.page.get_by_role("heading", name="No jobs yet")).to_be_visible()
    device = dashboard.card("cpu")
    expect(device).to_contain_text(re.compile(r"1,800\sMHz.*31\.5\s°C"))
    board.write({f"{GPU_ZONE}/temp": 64000, f"{GPU}/cur_freq": 400000000})
    expect(device).to_contain_text(re.compile(r"64\.0\s°C"))

    waiting = daemon.submit({**SOFTMAX, "measure": {"wait_below_c": 40}})
    queued = daemon.submit(SOFTMAX)
    expect(device.get_by_role("progressbar", name="Waiting for the board to cool")).to_be_visible()
    expect(device).to_contain_text("Queue1")
    dashboard.card("cpu").get_by_role("button", name=f"Cancel job {waiting['id']}").click()
    assert daemon.wait(queued)["state"] == "done"
    daemon.post("/v1/leases", {"owner": MARKUP, "ttl_s": 600}).expect(201)
    expect(device).to_contain_text(f"Leased to {MARKUP}")

    dashboard.open(f"/jobs/{queued['id']}")
    sensors = dashboard.plotted("Over time", 1)
    assert {label: {point["y"] for point in points} for label, points in sensors.items()} == {
        "GPU clock": {400},
        "CPU clock": {1800},
        "Memory clock": {2112},
        "Temperature": {64},
    }


def test_the_roofline_has_the_devices_peaks(dashboard):
    """Measuring real peaks takes PoCL many seconds, so the test puts some into a result."""
    job = dashboard.daemon.run(LENET)
    peaks = {"bandwidth_gbs": 20, "f32_gflops": 400, "int8_gops": 120, "launch_ms": 0.04}
    rates = {"ideal_ms": 1, "efficiency": 0.25, "gflops": 30, "gbs": 5}
    job["result"]["roofline"] = {"bound": "memory", "peaks": peaks, **rates}
    with dashboard.page.route(f"**/v1/jobs/{job['id']}", lambda route: route.fulfill(json=job)):
        dashboard.open(f"/jobs/{job['id']}")
    expect(dashboard.card("Roofline")).to_contain_text("bound by memory bandwidth")
    series = dashboard.plotted("Roofline")
    assert [(point["x"], point["y"]) for point in series["Whole job"]] == [(6, 30)]
    assert all(point["y"] == min(400, 20 * point["x"]) for point in series["Device peak"])
    assert len(series["Layers"]) == 4


def test_a_button_queues_the_job_that_measures_peaks(dashboard, use_daemon):
    daemon = use_daemon(opencl=True)
    daemon.post("/v1/devices/cl0/drain").expect(200)
    dashboard.open("/")
    dashboard.page.get_by_role("button", name="Measure peaks of cl0").click()
    expect(dashboard.page).to_have_url(re.compile(r"#/jobs/1$"))
    job = daemon.job(1)
    assert (job["device"], job["request"]["profile"]) == ("cl0", True)


def test_a_token_is_asked_for(dashboard, use_daemon, tmp_path):
    page = dashboard.page
    (tmp_path / "tokens").write_text("full-secret\nread-secret read\n")
    daemon = use_daemon(config={"token_file": tmp_path / "tokens"}, token="full-secret")

    def enter(token):
        page.get_by_role("textbox", name="Token").fill(token)
        page.keyboard.press("Enter")

    page.goto(f"{daemon.url}/#/jobs")
    enter("wrong")
    expect(page.get_by_role("dialog")).to_contain_text("did not accept")
    enter("read-secret")
    expect(page.get_by_text("Read-only")).to_be_visible()
    expect(page.get_by_role("link", name="New job")).to_have_count(0)
    job = daemon.run(SOFTMAX)
    expect(rows(page)).to_contain_text(["Done"])
    with page.expect_download() as download:
        dashboard.press("Export CSV")
    assert job["uuid"] in download.value.path().read_text()

    dashboard.press("Forget token")
    enter("full-secret")
    dashboard.press("New job")
    expect(dashboard.card("Request")).to_contain_text("Bearer $NNBENCH_TOKEN")
    assert "secret" not in page.content()
    dashboard.forgive_failed_requests()


def test_an_outage_shows_and_ends_by_itself(dashboard, use_daemon):
    page = dashboard.page
    daemon = use_daemon()
    dashboard.open("/jobs")
    daemon.args = ["--listen", daemon.url.removeprefix("http://")]
    daemon.kill()
    expect(page.get_by_role("alert")).to_contain_text("unreachable")
    dashboard.press("Devices")
    expect(page.get_by_role("heading", name="No answer from the daemon")).to_be_visible()
    daemon.start()
    expect(dashboard.card("cpu")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()
    dashboard.forgive_failed_requests()


def test_a_users_kernel_shows_its_candidates(dashboard, use_daemon):
    daemon = use_daemon(opencl=True, config={"allow_custom_kernels": True})
    source = """kernel void mine(global float *x, global float *y)
        { y[get_global_id(0)] = fmax(x[get_global_id(0)], FLOOR); }"""
    kernel = {"source": source, "options": {"FLOOR": ["0.f", "1.f", "<b>"]}}
    job = daemon.run(
        {"op": "relu", "input": [1, 64], "tune": "off", "measure": FEW_RUNS, "kernel": kernel}
    )
    dashboard.open(f"/jobs/{job['id']}")
    card = dashboard.card("Your kernel")
    expect(rows(card)).to_contain_text(["Best", "Wrong values", "Did not build"])
    expect(rows(card).last).to_contain_text("-DFLOOR=<b>")
    expect(card.locator("pre")).to_contain_text("expected expression")
