"""nnbench: building jobs and suites, uploads, errors and access."""

import hashlib
import json
import socket
import subprocess

import numpy as np
import onnx
import pytest
from support.cli import ENDLESS, QUICK, Cli

SOFTMAX = {"op": "softmax", "input": [1, 4]}


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(daemon.url, tmp_path)


def write_model(path, op):
    ends = [[onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, 8])] for n in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node(op, ["x"], ["y"])], "net", *ends)
    path.parent.mkdir(exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)]), path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_flags_make_the_same_job_as_json(cli, daemon):
    job = cli(
        *("run", "conv2d", "--input", "1x9x8x4", "--filters=6", "--kernel", "3,1", "--pad", "same"),
        *("--param", "bias=false", "--dtype", "uint8", "--seed", 7, "--tag", "007", "--tag", "b"),
        *("--no-verify", "--set", "tensors.input.range=0,9", "--json", *QUICK),
    ).json
    expected = daemon.run(
        {
            "op": "conv2d",
            "input": [1, 9, 8, 4],
            "params": {"filters": 6, "kernel": [3, 1], "pad": "same", "bias": False},
            "dtype": "qasymm8",
            "seed": 7,
            "tags": ["007", "b"],
            "verify": False,
            "tensors": {"input": {"range": [0, 9]}},
            "device": "cpu",
            "measure": {"runs": 2, "warmup": 0},
        }
    )
    assert job["request"] == expected["request"]
    assert job == daemon.job(job)


def test_table_shows_the_result_and_its_layers(cli, daemon, tmp_path):
    (tmp_path / "lenet").write_text("a file does not hide a built-in network")
    shown = cli("run", "lenet", "--dtype", "f16", "--profile", *QUICK)
    result = daemon.job(int(shown.out.split()[1]))["result"]
    rows = {line.split("  ")[0]: line.split() for line in shown.out.splitlines()}
    median = result["timing"]["wall_ms"]["median"]
    assert float(rows["Wall time"][2]) == pytest.approx(median, rel=0.006)
    assert rows["Output"][-1] == result["outputs"][0]["canonical_sha256"][:16]
    assert rows["conv1"][1:3] == ["conv2d", "1x24x24x20"]
    assert shown.err == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_job_file_encodings(cli, tmp_path, encoding):
    text = json.dumps(SOFTMAX | {"tags": ["größe"], "seed": 1}, ensure_ascii=False, indent=1)
    content = text.replace("\n", "\r\n").encode(encoding)
    (tmp_path / "job.JSON").write_bytes(content)
    for target in ("job.JSON", "-"):
        job = cli("run", target, "--seed", 2, "--tag", "more", "--json", *QUICK, stdin=content).json
        assert (job["request"]["tags"], job["request"]["seed"]) == (["größe", "more"], 2)


def test_model_is_uploaded_only_when_its_hash_is_new(cli, tmp_path):
    name = "my net #1?.onnx"
    for op, is_new in [("Relu", True), ("Relu", False), ("Tanh", True)]:
        digest = write_model(tmp_path / name, op)
        ran = cli("run", name, "--json", *QUICK)
        assert ("Uploaded" in ran.err) == is_new
        assert ran.json["files"] == {name: digest}
    (tmp_path / name).unlink()
    assert cli("run", name, "--json", *QUICK).json["files"] == {name: digest}


def test_two_files_of_one_name_stay_apart(cli, tmp_path):
    digests = [write_model(tmp_path / op / "twin.onnx", op) for op in ("Relu", "Tanh")]
    sweep = "model=Relu/twin.onnx,Tanh/twin.onnx"
    suite = cli("suite", "Relu/twin.onnx", "--sweep", sweep, "--json", *QUICK).json
    assert [next(iter(job["files"].values())) for job in suite["jobs"]] == digests


def test_files_are_found_beside_the_job_file_and_a_wrong_output_fails(cli, tmp_path):
    (tmp_path / "jobs").mkdir()
    values = np.array([[1, 2, 3, 4]], np.float32)
    np.save(tmp_path / "jobs/logits.npy", values)
    np.save(tmp_path / "right.npy", np.exp(values) / np.exp(values).sum())
    np.save(tmp_path / "wrong.npy", values)
    job = SOFTMAX | {"tensors": {"input": {"file": "logits.npy"}}}
    (tmp_path / "jobs/job.json").write_text(json.dumps(job))
    cli("run", "jobs/job.json", "--expect", "right.npy", *QUICK)
    failed = cli("run", "jobs/job.json", "--expect", "wrong.npy", "--json", *QUICK, code=1)
    assert failed.json["error"]["detail"] in failed.err


def test_suite_sweeps_and_repeats_in_order(cli):
    sweeps = ("--sweep", "input=1x4,2x5", "--sweep", 'dtype=["f32","f16"]', "--repeat", 2)
    suite = cli("suite", "softmax", *sweeps, "--json", *QUICK).json
    assert [job["id"] for job in suite["jobs"]] == suite["job_ids"]
    assert [(job["request"]["input"], job["request"]["dtype"]) for job in suite["jobs"]] == 2 * [
        (shape, dtype) for shape in ([1, 4], [2, 5]) for dtype in ("f32", "f16")
    ]
    assert cli("show", "--suite", suite["id"], "--json").json == suite
    assert f"Suite {suite['id']}: 8 done" in cli("show", "--suite", suite["id"]).out


def test_options_reach_every_job_of_a_suite_file_and_a_dry_run_stores_nothing(cli, daemon):
    before = daemon.get("/v1/daemon")["seq"]
    suite = json.dumps({"jobs": [SOFTMAX, {"model": "lenet"}]}).encode()
    jobs = cli("suite", "-", "--dtype", "f16", "--dry-run", "--json", stdin=suite).json["jobs"]
    assert [job["dtype"] for job in jobs] == ["f16", "f16"]
    layers = cli("suite", "lenet", "--op", "conv2d", "--dry-run").out.splitlines()[1:]
    assert [line.split()[1:4] for line in layers] == [
        ["conv2d", "1x28x28x1", "filters=20"],
        ["conv2d", "1x12x12x20", "filters=50"],
    ]
    assert daemon.get("/v1/daemon")["seq"] == before


def test_cancel_goes_on_past_a_job_that_has_ended(cli, daemon):
    ended = cli("run", json.dumps(SOFTMAX), "--json", *QUICK).json["id"]
    endless = int(cli("run", *ENDLESS, "--no-wait").out)
    suite = int(cli("suite", *ENDLESS, "--repeat", 2, "--no-wait").out)
    cli("cancel", "--suite", suite)
    assert "already ended" in cli("cancel", ended, endless, code=2).err
    assert cli("show", endless, "--wait", "--json", code=1).json["state"] == "cancelled"
    assert daemon.get(f"/v1/suites/{suite}")["counts"]["cancelled"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", 'did you mean "run"'),
        ("run", "needs TARGET"),
        ("run lenet vgg16", 'unexpected argument "vgg16"'),
        ("run lenet --dtpe f16", "did you mean --dtype"),
        ("run lenet --dtype --json", "--dtype needs a value"),
        ("run lenet --profile=no", "takes no value"),
        ("run lenet --set seed", "expected FIELD=VALUE"),
        ("run lenet --seed 1 --set seed.x=1", "is not an object"),
        ("run lenet --dtype f64", "(at /dtype)"),
        ("run softmax --input 1,0", "(at /input/1)"),
        ("run lenet --format xlsx", "--format"),
        ("run lenet --json --format csv", "contradicts"),
        ("run lenet --output nowhere/out.csv", "cannot write nowhere/out.csv"),
        ("run conv2", 'did you mean "conv2d"'),
        ("run absent.tflite", "here or on the daemon"),
        ("run absent/net.tflite", "No such file"),
        ("run absent.json", "No such file"),
        ('run {"op":"add",}', "line 1, column 12: a trailing comma"),
        ('run {"jobs":[]}', "nnbench suite"),
        ("suite lenet vgg16 --layers", "one network"),
        ("suite .", "not a ck-nntest dataset"),
        ("show x", "whole number"),
        ("show 999999999", "999999999"),
        ("jobs --state gone", "(at /state)"),
        ("jobs --limit 0", "--limit"),
        ("devices --format csv", "not csv"),
        ("devices --url file:///tmp", "not a daemon's URL"),
        ("compare 1 2 --threshold -1", "percentage"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    refused = cli(*arguments.split(), code=2)
    assert message in refused.err
    assert refused.out == ""


def test_a_report_that_cannot_be_written_is_an_error(cli):
    assert "No space left" in cli("devices", "--output", "/dev/full", code=2).err


def test_url_flag_wins_and_an_absent_daemon_is_exit_3(cli, daemon):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert absent in cli("devices", env={"NNBENCH_URL": absent}, code=3).err
        env = {"NNBENCH_URL": absent, "http_proxy": absent}
        assert "C reference" in cli("--url", daemon.url + "/", "devices", env=env).out


def test_tokens(make_daemon, tmp_path):
    full, viewer = "full-token-0123456789", "view-token-0123456789"
    (tmp_path / "tokens").write_text(f"# the lab's\r\n{viewer} read\r\n{full}\r\n")
    daemon = make_daemon(opencl=False, config={"token_file": tmp_path / "tokens"}, token=full)
    cli = Cli(daemon.url, tmp_path)
    run = ("run", json.dumps(SOFTMAX), *QUICK)
    assert "needs a token" in cli(*run, code=3).err
    refused = cli(*run, "--token", "not-the-token", code=3).err
    assert "does not accept" in refused
    assert "not-the-token" not in refused
    assert "control character" in cli(*run, "--token", "two\nlines", code=2).err
    cli(*run, "--token", viewer, code=3)
    cli("jobs", "--token", viewer)
    cli(*run, env={"NNBENCH_TOKEN": full})
    cli(*run, env={"NNBENCH_TOKEN_FILE": "tokens"})
    cli(*run, "--token-file", "tokens", env={"NNBENCH_TOKEN": viewer})


def test_tls_needs_the_certificate(make_daemon, tmp_path):
    make_certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=board "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(make_certificate.split(), cwd=tmp_path, check=True, capture_output=True)
    config = {"tls_certificate": tmp_path / "cert.pem", "tls_key": tmp_path / "key.pem"}
    cli = Cli(make_daemon(opencl=False, config=config).url, tmp_path)
    assert "--ca-cert" in cli("devices", code=3).err
    cli("run", json.dumps(SOFTMAX), *QUICK, "--ca-cert", "cert.pem")
    cli("devices", env={"NNBENCH_CA_CERT": "cert.pem"})


def test_tuning_goes_in_and_comes_out(make_daemon, tmp_path):
    daemon = make_daemon(opencl=False)
    cli = Cli(daemon.url, tmp_path)
    records = {"format": 1, "tuning": {"another device": {"conv": {"variant": "tile4"}}}}
    assert "1 records" in cli("tuning", "import", "-", stdin=json.dumps(records).encode()).out
    assert daemon.get("/v1/tuning") == records
    cli("tuning", "export", "-o", "tuning.json")
    assert json.loads((tmp_path / "tuning.json").read_text()) == records
    assert cli("tuning", "export", "--device", "cpu").json["tuning"] == {}
    assert "(at /tuning" in cli("tuning", "import", "-", stdin=b'{"tuning":3}', code=2).err
