"""A user's own kernel, on a real driver and through the real client. Each job costs a new worker,
so one sweep holds as many cases as it can."""

import re
import shlex

import numpy as np
import pytest
from support import REPOSITORY, Daemon
from support.cli import Cli

ONCE = {"runs": 1, "warmup": 0}
RELU = {"op": "relu", "input": [1, 4, 4, 8], "device": "cl0", "tune": "off", "measure": ONCE}
QUICK = ("--device", "cl0", "--tune", "off", "--runs", "3", "--warmup", "0")
ALLOWED = {"allow_custom_kernels": True}

# The work-group's size picks the fault, so that one build serves them all.
FAULTY = """\
#define FAULT(size) \\
    (i == 0 && get_local_size(0) == size)
kernel void relu(global float *input, global float *output)
{
    int i = get_global_id(0);
    output[i] = fmax(input[i], 0.0f);
    if (FAULT(1)) output[0] += 1;
    if (FAULT(2)) output[NN_OUTPUT_COUNT] = input[NN_INPUT_COUNT];
    if (FAULT(4)) output[-1] = 0;
    if (FAULT(8)) input[0] = -7;
    if (FAULT(16)) ((global char *)input)[4 * NN_INPUT_COUNT] = 0;
    while (FAULT(64)) *(volatile global float *)output = 0;
    if (FAULT(128)) *(volatile global float *)(size_t)get_local_size(0) = 0;
}
"""

CONV = """\
kernel void other(global float *unused) {}
kernel void conv(global const float *x, global const float *w, global const float *b,
                 global float *y)
{
    int pixel = get_global_id(0), filter = get_global_id(1), pixels = NN_INPUT_2 * NN_INPUT_3;
    float sum = b[filter];
    for (int c = 0; c < NN_INPUT_1; c++)
        sum += x[c * pixels + pixel] * w[filter * NN_WEIGHTS_3 + c];
    y[filter * pixels + pixel] = sum;
}
"""

# Unless EVERY is 1, it leaves the outputs that should be the zero point unwritten.
CODES = """\
kernel void relu(global const uchar *x, global uchar *y MORE)
{
    int i = get_global_id(0);
    if (NN_INPUT_SCALE == 0.1f && (EVERY || x[i] > NN_OUTPUT_ZERO_POINT))
        y[i] = max((int)x[i], NN_OUTPUT_ZERO_POINT);
}
#ifdef SECOND
kernel void second(global uchar *x) {}
#endif
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), config=ALLOWED) as daemon:
        yield daemon


@pytest.fixture
def nnbench(host, tmp_path):
    (tmp_path / "faulty.cl").write_bytes(FAULTY.replace("\n", "\r\n").encode("utf-8-sig"))
    return Cli(host.url, tmp_path)


def run_faulty(nnbench, *more, code):
    shape = ("relu", "--input", "1,4,4,8")
    return nnbench("run", *shape, *QUICK, "--kernel-file", "faulty.cl", *more, code=code)


def latest(daemon):
    return daemon.job(daemon.get("/v1/jobs", limit=1)["jobs"][0])


def stored(daemon):
    binaries = {path.name for path in (daemon.state_dir / "programs").iterdir()}
    return daemon.get("/v1/tuning"), binaries


@pytest.fixture(autouse=True, scope="module")
def plain_job(host):
    """The operator by itself, before any user's kernel."""
    return host.run(RELU)


def test_a_sweep_marks_each_fault_and_leaves_nothing_behind(host, nnbench, plain_job):
    before = stored(host)
    groups = [word for size in (1, 2, 4, 8, 16, 7, 32) for word in ("--local", size)]
    text = run_faulty(nnbench, *groups, "--keep", code=0).out
    job = latest(host)
    kernel = job["result"]["kernel"]
    found = [(row["status"], row.get("detail", "")) for row in kernel["candidates"]]
    for (status, detail), (expected, words) in zip(
        found,
        [
            ("wrong", "1 of the 128 values"),
            ("stray_write", "past the end of output"),
            ("stray_write", "before the start of output"),
            ("stray_write", "wrote into input"),
            ("stray_write", "past the end of input"),
            ("refused", "local must divide global"),
            ("passed", ""),
        ],
        strict=True,
    ):
        assert status == expected and words in detail and words in text
    assert kernel["best"] == 6
    assert kernel["builtin"]["variant"] == plain_job["result"]["layers"][1]["variant"]
    assert re.search(r"^ *7 +128 +32 .* passed, best$", text, re.MULTILINE), text
    assert "candidates_failed" in text and "candidate 7 against" in text
    assert "Over built-in" in nnbench("jobs").out
    np.testing.assert_array_equal(host.tensor(job), np.maximum(host.tensor(job, "input"), 0))

    assert stored(host) == before
    later = host.run(RELU)
    assert not later["result"]["warm"], "a worker that had stayed would have kept its plan"
    assert later["result"]["outputs"] == plain_job["result"]["outputs"]
    assert later["workload"] == plain_job["workload"] != job["workload"]
    series = host.get("/v1/history", workload=plain_job["workload"])["series"]
    listed = {point["id"] for each in series for point in each["points"]}
    assert later["id"] in listed and job["id"] not in listed
    assert not host.get("/v1/compare", a=plain_job["id"], b=job["id"])["same_workload"]


def test_a_job_fails_without_a_right_candidate(host, nnbench):
    assert "past the end of output" in run_faulty(nnbench, "--local", 2, code=1).out
    job = latest(host)
    assert job["error"]["title"] == "Wrong output"
    assert job["result"]["verify"]["status"] == "failed"
    assert job["result"]["kernel"]["best"] is None


def test_a_build_error_returns_its_log(nnbench):
    (nnbench.folder / "faulty.cl").write_text(FAULTY.replace("fmax(input", "fmax(mistyped"))
    assert re.search(r":6:\d+: .*mistyped", run_faulty(nnbench, code=1).out)


def test_a_crash_and_a_hang_cost_one_job_each(host, nnbench, plain_job):
    before = stored(host)
    crash = run_faulty(nnbench, "--local", 32, "--local", 128, code=1).out
    host.forgive_sanitizers()
    assert "Worker died" in crash and "candidate 2" in crash
    hang = run_faulty(nnbench, "--local", 64, "--timeout", 4, code=1).out
    assert "Timed out" in hang and "candidate 1" in hang
    assert host.run(RELU)["result"]["outputs"] == plain_job["result"]["outputs"]
    assert stored(host) == before


def test_the_manuals_example_runs(host, nnbench):
    manual = (REPOSITORY / "docs/user-kernels.md").read_text()
    (nnbench.folder / "relu.cl").write_text(re.findall(r"```c\n(.*?)```", manual, re.DOTALL)[0])
    command = re.findall(r"^\$ nnbench (.*)", manual.replace("\\\n", ""), re.MULTILINE)[0]
    job = nnbench(*shlex.split(command), *QUICK, "--json").json
    rows = job["result"]["kernel"]["candidates"]
    assert [(row["options"], row["global"], row["local"], row["status"]) for row in rows] == [
        (f"-DTILE={tile}", [56 * 56 * 64 // tile], [local], "passed")
        for tile in (4, 16)
        for local in (16, 64)
    ]
    assert rows[job["result"]["kernel"]["best"]]["ratio"] == min(row["ratio"] for row in rows)


def test_arguments_come_in_the_jobs_layout_on_either_side(host):
    kernel = {"source": CONV, "name": "conv", "global": ["NN_INPUT_2*NN_INPUT_3", 6]}
    job = host.run(
        RELU
        | {"op": "conv2d", "layout": "nchw", "input": [1, 3, 4, 5], "keep": True}
        | {"params": {"filters": 6, "kernel": 1}, "kernel": kernel}
        | {"measure": ONCE | {"transfers": True}, "versus": {"seed": 7}}
    )
    x, w, b = (host.tensor(job, name) for name in ("input", "weights", "bias"))
    expected = np.einsum("nchw,fc->nfhw", x, w[:, 0, 0]) + b[:, None, None]
    np.testing.assert_allclose(host.tensor(job), expected, rtol=1e-5, atol=1e-6)
    assert job["result"]["versus"]["result"]["kernel"]["best"] == 0


def test_8_bit_kernels_and_wrong_signatures(host):
    codes = {"scale": 0.1, "zero_point": 0xA5}  # what an output first holds, before it is written
    options = [
        "-DMORE= -DEVERY=1",
        "-DMORE= -DEVERY=0",
        "-DMORE=,int(n) -DEVERY=1",
        "-DMORE= -DEVERY=1 -DSECOND",
    ]
    job = host.run(
        RELU
        | {"dtype": "qasymm8", "tensors": {"input": codes, "output": codes}}
        | {"kernel": {"source": CODES, "options": options}}
    )
    right, partial, longer, several = job["result"]["kernel"]["candidates"]
    assert (right["status"], partial["status"]) == ("passed", "wrong")
    assert "must take 2 global pointers (input, output), and takes 3" in longer["detail"]
    assert "kernel.name must say" in several["detail"]


def test_the_source_and_its_settings_make_the_workload(host):
    host.upload("same.cl", FAULTY.encode())
    kernels = [
        {"source": FAULTY},
        {"file": "same.cl"},
        {"source": FAULTY + " "},
        {"source": FAULTY, "options": "-DA=1"},
    ]
    host.post("/v1/drain").expect(200)
    keys = [host.cancel(host.submit(RELU | {"kernel": each}))["workload"] for each in kernels]
    host.post("/v1/resume").expect(200)
    assert keys[0] == keys[1] and len(set(keys)) == 3


@pytest.mark.parametrize(
    ("changes", "pointer", "words"),
    [
        ({"source": None}, "/kernel", "exactly one of source and file"),
        ({"source": " \r\n"}, "/kernel/source", "empty"),
        ({"source": "x" * (256 * 1024 + 1)}, "/kernel/source", "limit of 262144"),
        ({"source": None, "file": "absent.cl"}, "/kernel/file", "has been uploaded"),
        ({"name": "two words"}, "/kernel/name", "function's"),
        ({"locale": [1]}, "/kernel/locale", 'did you mean "local"'),
        ({"global": [1, 1, 1, 1]}, "/kernel/global", "one to three"),
        ({"global": [65536, 65536]}, "/kernel/global", "limit"),
        ({"global": "64/TILE"}, "/kernel/global", "do not define TILE"),
        ({"global": "64/TILE", "options": "-D TILE=0"}, "/kernel/global", "64/TILE"),
        ({"local": [8, 8]}, "/kernel/local", "as many sizes"),
        ({"local": [[1]] * 33, "options": ["-DA", "-DB"]}, "/kernel/local", "limit of 64"),
        ({"options": {f"A{i}": [1, 2] for i in range(99)}}, "/kernel/options/A6", "limit of 64"),
        ({"options": {"A": []}}, "/kernel/options/A", "empty"),
        ({"options": {"A": "1 -w"}}, "/kernel/options/A", "one word"),
    ],
)
def test_a_bad_kernel_is_refused(host, changes, pointer, words):
    problem = host.refused(RELU | {"kernel": {"source": FAULTY} | changes})
    assert problem["pointer"] == pointer and words in problem["detail"]


def test_a_kernel_needs_an_operator_and_opencl(host):
    kernel = {"kernel": {"source": FAULTY}}
    assert host.refused({"model": "lenet"} | kernel)["pointer"] == "/kernel"
    samples = {"accuracy": {"inputs": "samples.npy"}}
    assert "cannot have accuracy" in host.refused(RELU | kernel | samples)["detail"]
    assert "OpenCL device" in host.refused(RELU | kernel | {"device": "cpu"})["detail"]


def test_the_key_is_checked_wherever_a_job_comes_from(make_daemon):
    daemon = make_daemon(config=ALLOWED)
    kernel = {"kernel": {"source": FAULTY}}
    daemon.post("/v1/drain").expect(200)
    queued = [daemon.submit(RELU | kernel), daemon.submit(RELU | {"versus": kernel})]
    daemon.config.clear()
    daemon.restart().post("/v1/resume").expect(200)
    for job in queued:
        assert "allow_custom_kernels" in daemon.wait(job)["error"]["detail"]

    daemon.upload("mine.cl", FAULTY.encode())
    for route, body in [
        ("jobs", RELU | kernel),
        ("jobs", RELU | {"kernel": {"file": "mine.cl"}}),
        ("jobs", RELU | {"versus": kernel}),
        ("suites", {"jobs": [RELU, RELU | kernel]}),
        ("suites", {"job": RELU, "sweep": {"kernel.source": [FAULTY]}}),
        ("suites", {"layers_of": RELU | kernel}),
    ]:
        problem = daemon.post(f"/v1/{route}", body).expect(*range(400, 500))
        assert "allow_custom_kernels" in problem["detail"]
