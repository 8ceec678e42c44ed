"""nnbench in ck-nntest's place: its result files and dataset folders."""

import json

import numpy as np
import pytest
from support.cli import QUICK, Cli

SHAPE = {"CK_IN_SHAPE_N": 2, "CK_IN_SHAPE_C": 3, "CK_IN_SHAPE_H": 5, "CK_IN_SHAPE_W": 7}


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(daemon.url, tmp_path)


def read(folder, name):
    return json.loads((folder / f"tmp-ck-{name}.json").read_text())


def extent(state, side):
    return [state[f"{side}_shape_{axis}"] for axis in "NCHW"]


def test_files_of_an_operator(cli, tmp_path):
    env = {"CK_IN_SHAPE_C": 3, "CK_OUT_RAW_DATA": "dump.bin", "CK_SEED": ""}
    job = cli("ck", "softmax-armcl-opencl", "--json", *QUICK, env=env).json
    powers = np.exp([0.876131, -0.407614, 0.128140])  # glibc's first draws for seed 42
    dumped = np.fromfile(tmp_path / "dump.bin", np.float32)
    np.testing.assert_allclose(dumped, powers / powers.sum(), atol=1e-6)
    assert read(tmp_path, "output") == dumped.tolist()

    timer = read(tmp_path, "timer")
    state = timer["run_time_state"]
    assert state["time_test"] == job["result"]["timing"]["wall_ms"]["median"] / 1000
    assert state["time_setup"] == job["result"]["setup_ms"]["total"] / 1000
    assert timer["execution_time"] == state["time_setup"] + state["time_test"]
    assert (state["rnd_seed"], state["data_bits"]) == (42, 32)
    assert extent(state, "in") == extent(state, "out") == [1, 3, 1, 1]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("program", "variables", "expected"),
    [
        ("conv-armcl-opencl-uint8", {"CONV_KERNEL": 2, "OUT_SHAPE_C": 9}, [2, 9, 4, 6]),
        ("depthwiseconv-armcl-opencl", {"DEPTHWISE_PAD": 1}, [2, 3, 5, 7]),
        ("depthwiseconv-armcl-opencl-uint8", {"DEPTHWISE_PAD": 1}, [2, 3, 5, 7]),
        ("fullyconnected-armcl-opencl", {"OUT_SHAPE_C": 4, "OUT_SHAPE_H": 6}, [2, 4, 6, 1]),
        ("reshape-armcl-opencl", {"OUT_SHAPE_C": 7, "OUT_SHAPE_W": 15}, [2, 7, 1, 15]),
    ],
)
def test_shapes_are_nchw_and_describe_the_dump(cli, tmp_path, layout, program, variables, expected):
    env = SHAPE | {f"CK_{name}": value for name, value in variables.items()}
    cli("ck", program, *QUICK, env=env | {"CK_DATA_LAYOUT": layout})
    state = read(tmp_path, "timer")["run_time_state"]
    assert (extent(state, "in"), extent(state, "out")) == ([2, 3, 5, 7], expected)
    dumped = np.fromfile(tmp_path / "tmp-ck-output.bin", {8: "u1", 32: "f4"}[state["data_bits"]])
    assert dumped.size == np.prod(expected)
    assert read(tmp_path, "output") == dumped.tolist()


def test_a_long_output_is_thinned(cli, tmp_path):
    env = {"CK_IN_SHAPE_C": 250_000, "CK_OUT_SHAPE_C": 250_000}
    cli("ck", "reshape-armcl-opencl-uint8", *QUICK, env=env)
    dumped = np.fromfile(tmp_path / "tmp-ck-output.bin", np.uint8)
    assert read(tmp_path, "output") == dumped[np.arange(100_000) * 5 // 2].tolist()


@pytest.mark.parametrize("beta", [0, 2])
def test_gemm_reads_its_matrices(cli, tmp_path, beta):
    sizes = [(3, 2), (2, 4), (3, 4)]
    a, b, c = (np.arange(m * n, dtype=np.float32).reshape(m, n) for m, n in sizes)
    for name, matrix in zip("ABC", (a, b, c), strict=True):
        matrix.tofile(tmp_path / f"shape.{name}")
    env = {"CK_GEMM_M": 3, "CK_GEMM_K": 2, "CK_GEMM_N": 4, "CK_GEMM_BETA": beta}
    env |= {"CK_DATASET_PATH": f"{tmp_path}/", "CK_DATASET_FILENAME": "shape"}
    cli("ck", "gemm-armcl-opencl", *QUICK, env=env)
    assert read(tmp_path, "output") == (a @ b + beta * c).ravel().tolist()
    assert extent(read(tmp_path, "timer")["run_time_state"], "out") == [1, 1, 3, 4]


def test_lstm_and_networks_have_their_own_timer_files(cli, tmp_path):
    sizes = {"LAYERS": 2, "INPUT_WIDTH": 3, "HIDDEN_WIDTH": 4, "LOGIT_COUNT": 5, "BATCH_SIZE": 6}
    cli("ck", "lstm", *QUICK, env={f"CK_LSTM_{name}": size for name, size in sizes.items()})
    state = read(tmp_path, "timer")["run_time_state"]
    names = ("num_layers", "input_width", "hidden_width", "logit_count")
    assert [state[name] for name in names] == [2, 3, 4, 5]
    assert extent(state, "out") == [6, 1, 5, 4]

    cli("ck", "benchmark-armcl-opencl", *QUICK, env={"CK_NETWORK": "lenet"})
    assert set(read(tmp_path, "timer")["run_time_state"]) == {"setup", "test"}
    assert [path.name for path in tmp_path.iterdir()] == ["tmp-ck-timer.json"]


def test_a_failed_run_leaves_no_earlier_files(cli, tmp_path):
    cli("ck", "softmax-armcl-opencl", *QUICK)
    refused = cli("ck", "softmax-armcl-opencl", env={"CK_IN_SHAPE_C": "many"}, code=2)
    assert "CK_IN_SHAPE_C" in refused.err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def dataset(tmp_path):
    folder = tmp_path / "tensor-conv-small"
    (folder / ".cm").mkdir(parents=True)
    meta = {"dataset_files": ["shape-3", "shape-1.0"], "tags": ["dataset", "tensor-conv"]}
    (folder / ".cm/meta.json").write_text(json.dumps(meta))
    for name, kernel in [("shape-3", 3), ("shape-1.0", 1), ("unlisted", 5)]:
        (folder / f"{name}.json").write_text(json.dumps({"CK_CONV_KERNEL": kernel}))
    return folder


def test_suite_runs_a_dataset(cli, dataset):
    options = ("--dtype", "uint8", "--sweep", "batch=1,2", "--json", *QUICK)
    jobs = cli("suite", f"{dataset.name}/", *options).json["jobs"]
    assert {job["request"]["ck"]["program"] for job in jobs} == {"conv-armcl-opencl-uint8"}
    assert [(job["request"]["tags"], job["result"]["outputs"][0]["shape"]) for job in jobs] == [
        ([dataset.name, name], [batch, 1, size, size])
        for name, size in [("shape-3", 3), ("shape-1.0", 5)]
        for batch in (1, 2)
    ]


def test_dataset_without_its_metadata_needs_a_program(cli, dataset):
    (dataset / ".cm/meta.json").unlink()
    assert "--program" in cli("suite", dataset, code=2).err
    listed = cli("suite", dataset, "--program", "winogradconv-armcl-opencl", "--dry-run", "--json")
    assert [job["tags"][1] for job in listed.json["jobs"]] == ["shape-3", "unlisted"]
    assert "Left out 1" in listed.err
