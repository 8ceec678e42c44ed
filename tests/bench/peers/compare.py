#!/usr/bin/env python3
"""Runs nnbenchd and its peers one after another on one OpenCL device, and prints their ratios.

Every time is a median by the wall clock, from the first enqueue to the end of the wait, with the
inputs already on the device: no transfer is inside any of them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from support import Daemon, Json

MNN_MODELS = {
    "mobilenet": "mobilenet-v1-1.0.mnn",
    "mobilenet_v2": "MobileNetV2_224.mnn",
    "squeezenet": "SqueezeNetV1.0.mnn",
    "squeezenet11": "squeezenetv1.1.mnn",
    "resnet50": "resnet-v2-50.mnn",
}

IMPORTED_CNNS = [
    "resnet18",
    "mobilenet_v3_large",
    "mobilenetv4_conv_small",
    "efficientnet_b0",
    "regnet_y_400mf",
    "shufflenet_v2_x1_0",
    "densenet121",
    "lraspp_mobilenet_v3_large",
]

TRANSFORMERS = ["convnext_tiny", "vit_tiny_patch16_224", "mobilevit_s", "minilm"]

# m, n and k: two large squares, and MobileNet's 1x1 layers.
PRODUCTS = [
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (12544, 64, 32),
    (3136, 128, 64),
    (3136, 128, 128),
    (784, 256, 128),
    (784, 256, 256),
    (196, 512, 256),
    (196, 512, 512),
    (49, 1024, 512),
    (49, 1024, 1024),
]

# Each is run on as many images as make up --stream-mb.
STREAMS: list[tuple[str, list[int], Json]] = [
    ("depthwise_conv2d", [256, 256, 128], {"kernel": 3, "pad": 1}),
    ("resize_bilinear", [256, 256, 128], {"size": 384}),
    ("max_pool2d", [256, 256, 128], {"kernel": 3, "stride": 2}),
    ("avg_pool2d", [256, 256, 128], {"kernel": 2, "stride": 2}),
    ("add", [256, 256, 128], {}),
    ("softmax", [64, 128, 1024], {}),
]

LLM_RUNS = 5
NO_MATRIX_UNITS = {"GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DISABLE_COOPMAT2": "1"}


@dataclass
class Bench:
    daemon: Daemon
    options: argparse.Namespace
    device: Json

    def run(self, request: Json) -> Json:
        settings = {"device": self.device["id"], "tune": self.options.tune}
        job = {**settings, "measure": {"precision": 0.005, "max_seconds": 1}, **request}
        result: Json = self.daemon.run(job, timeout_s=3600)["result"]
        return result

    def peer(
        self, program: str, *arguments: object, limit_s: float | None = None
    ) -> list[list[float]]:
        """The last lines of a peer's output, as numbers; MNN's own remarks come before them."""
        path = self.options.build / "tests" / "bench" / "peers" / program
        command = [path, *map(str, arguments)]
        printed = subprocess.check_output(command, text=True, timeout=limit_s).splitlines()
        return [[float(word) for word in line.split()] for line in printed if line[:1].isdigit()]


def median(result: Json) -> float:
    return float(result["timing"]["wall_ms"]["median"])


def share(place: Json) -> str:
    return f"{place['efficiency']:.0%} of {place['bound']}" if place.get("efficiency") else ""


def roofline(result: Json) -> str:
    return share(result["roofline"])


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")
    sys.stdout.flush()


def time_mnn(bench: Bench, file: str, memory: str) -> list[float]:
    """The time and the multiply-accumulates, under the better of MNN's tunings."""
    model = bench.options.mnn / "benchmark" / "models" / file
    best = bench.peer("mnn_peer", model, memory, "wide")[-1]
    try:
        heavy = bench.peer("mnn_peer", model, memory, "heavy", limit_s=bench.options.mnn_limit)
    except subprocess.TimeoutExpired:
        print(f"MNN's heavy tuning of {file} in {memory} mode ran out of time", file=sys.stderr)
        return best
    return min(best, heavy[-1])


def against_mnn(bench: Bench) -> None:
    if not bench.options.mnn:
        print("\nThe rows against MNN are left out: give MNN=folder.")
        return
    heading("f32", "ours", "MNN buffers", "MNN images", "ratio", "M MACs ours, MNN's", "roofline")
    ratios = []
    for name, file in MNN_MODELS.items():
        ours = bench.run({"model": name})
        buffers, images = (time_mnn(bench, file, memory) for memory in ("buffer", "image"))
        ratios.append(median(ours) / min(buffers[0], images[0]))
        macs = f"{ours['work']['macs'] / 1e6:.0f}, {buffers[1]:.0f}"
        row(name, median(ours), buffers[0], images[0], ratios[-1], macs, roofline(ours))
    row("geometric mean", "", "", "", statistics.geometric_mean(ratios), "", "")


def against_pytorch(bench: Bench, names: list[str]) -> None:
    if not bench.options.torch:
        print("\nThe rows against PyTorch are left out: give TORCH=python.")
        return
    heading("f32, from ONNX", "ours", "PyTorch", "ratio", "launches", "set-up, s", "roofline")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        command = [bench.options.torch, Path(__file__).with_name("torch_peer.py"), folder, *names]
        for name, theirs in map(
            str.split, subprocess.check_output(command, text=True).splitlines()
        ):
            bench.daemon.upload(f"{name}.onnx", Path(folder, f"{name}.onnx"))
            ours = bench.run({"model": f"{name}.onnx"})
            ratios.append(median(ours) / float(theirs))
            launches = sum(layer.get("launches", 0) for layer in ours["layers"])
            setup_s = round(ours["setup_ms"]["total"] / 1e3)
            row(name, median(ours), float(theirs), ratios[-1], launches, setup_s, roofline(ours))
    row("geometric mean", "", "", statistics.geometric_mean(ratios), "", "", "")


def against_clblast(bench: Bench) -> None:
    heading("m x n x k", "ours", "CLBlast default", "ratio", "CLBlast best", "ratio", "roofline")
    products = [f"gemm:{m}:{n}:{k}" for m, n, k in PRODUCTS]
    theirs = bench.peer("opencl_peer", bench.device["name"], *products)
    for (m, n, k), (best, default) in zip(PRODUCTS, theirs, strict=True):
        ours = bench.run({"op": "gemm", "input": [m, k], "params": {"n": n}})
        ms = median(ours)
        row(f"{m} x {n} x {k}", ms, default, ms / default, best, ms / best, roofline(ours))


def against_copy(bench: Bench) -> None:
    heading("operator", "type", "MB moved", "ours", "copy", "share of the copy's bandwidth")
    for op, image, params in STREAMS:
        for dtype, size in (("f32", 4), ("qasymm8", 1)):
            batch = (bench.options.stream_mb << 20) // (size * image[0] * image[1] * image[2])
            shape = [max(batch, 1), *image]
            ours = bench.run({"op": op, "dtype": dtype, "input": shape, "params": params})
            moved = ours["work"]["bytes"]
            copy = bench.peer("opencl_peer", bench.device["name"], f"copy:{moved // 32 * 16}")[0][0]
            row(op, dtype, round(moved / 1e6), median(ours), copy, f"{copy / median(ours):.0%}")


def quantized_against_float(bench: Bench) -> None:
    heading("batch 16", "qasymm8", "f32", "ratio", "qasymm8 roofline", "f32 roofline")
    built_in = [model["name"] for model in bench.daemon.get("/v1/models")["models"]]
    for name in bench.options.networks or built_in:
        small, real = (
            bench.run({"model": name, "dtype": dtype, "batch": 16}) for dtype in ("qasymm8", "f32")
        )
        ratio = median(small) / median(real)
        row(name, median(small), median(real), ratio, roofline(small), roofline(real))


def time_llama(
    bench: Bench, model: Path, env: dict[str, str], **sizes: int
) -> tuple[list[float], str]:
    """The median tokens a second of each test, and the back ends that llama.cpp had."""
    options = {"m": model, "r": LLM_RUNS, "o": "json", **sizes}
    command = [bench.options.llama_bench, "-ngl", "99", "-fa", "1"]
    command += [word for name, value in options.items() for word in (f"-{name}", str(value))]
    tests = json.loads(subprocess.check_output(command, env=os.environ | env))
    return [statistics.median(test["samples_ts"]) for test in tests], tests[0]["backends"]


def time_language_model(bench: Bench, model: Path) -> list[Json]:
    """A first job on a daemon that has compiled and tuned nothing, its repeat, and one whose prompt
    is a single token."""
    prompt, generate = bench.options.tokens
    # NVIDIA's driver has a cache of its own, which would hide the compiling.
    with Daemon(binary=bench.daemon.binary, env={"CUDA_CACHE_DISABLE": "1"}) as daemon:
        fresh = Bench(daemon, bench.options, bench.device)
        daemon.upload(model.name, model)
        return [
            fresh.run(
                {
                    "model": model.name,
                    "llm": {"prompt": tokens, "generate": generate},
                    "measure": {"runs": runs, "warmup": 1},
                }
            )
            for tokens, runs in ((prompt, 1), (prompt, LLM_RUNS), (1, LLM_RUNS))
        ]


def compare_language_model(bench: Bench, model: Path) -> dict[str, float]:
    """Prints a model's rows, and gives each test's ratio."""
    prompt, generate = bench.options.tokens
    cold, warm, shallow = time_language_model(bench, model)
    (with_units, empty), backends = time_llama(bench, model, {}, p=prompt, n=generate)
    (without_units,), _ = time_llama(bench, model, NO_MATRIX_UNITS, p=prompt, n=0)
    (filled,), _ = time_llama(bench, model, {}, p=0, n=generate, d=prompt)
    tests = {
        f"prefill of {prompt}, llama.cpp with matrix units": (warm["llm"]["prefill"], with_units),
        f"prefill of {prompt}, llama.cpp without": (warm["llm"]["prefill"], without_units),
        f"decode of {generate}": (shallow["llm"]["decode"], empty),
        f"decode of {generate} after the prompt": (warm["llm"]["decode"], filled),
    }
    setup = ", ".join(f"{result['setup_ms']['total'] / 1e3:.3g}" for result in (cold, warm))
    ratios = {}
    for test, (ours, theirs) in tests.items():
        rate = ours["tokens_per_s"]
        ratios[test] = rate / theirs
        row(model.stem, test, rate, theirs, backends, ratios[test], share(ours), setup)
    return ratios


def against_llama(bench: Bench) -> None:
    if not bench.options.gguf or not bench.options.llama_bench:
        print("\nThe rows against llama.cpp are left out: give GGUF=folder LLAMA_BENCH=program.")
        return
    models = sorted(bench.options.gguf.glob("*.gguf"), key=lambda path: path.stat().st_size)
    if not models:
        sys.exit(f"{bench.options.gguf} has no .gguf file")
    heading(
        *("model", "tokens a second", "ours", "llama.cpp", "back end", "ratio", "roofline"),
        "set-up cold and warm, s",
    )
    ratios = [compare_language_model(bench, model) for model in models]
    for test in ratios[0]:
        mean = statistics.geometric_mean(each[test] for each in ratios)
        row("geometric mean", test, "", "", "", mean, "", "")


TABLES: dict[str, Callable[[Bench], None]] = {
    "mnn": against_mnn,
    "cnns": lambda bench: against_pytorch(bench, IMPORTED_CNNS),
    "transformers": lambda bench: against_pytorch(bench, TRANSFORMERS),
    "clblast": against_clblast,
    "copy": against_copy,
    "quantized": quantized_against_float,
    "llm": against_llama,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--device", default="cl0")
    parser.add_argument("--tune", default="quick", choices=["off", "quick", "full"])
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=list(TABLES))
    parser.add_argument("--stream-mb", type=int, default=256, help="of each streamed input")
    parser.add_argument("--mnn", type=Path, help="MNN's source folder, with build/libMNN.so")
    parser.add_argument("--mnn-limit", type=float, help="seconds for each of MNN's heavy tunings")
    parser.add_argument(
        "--torch", help="a Python with PyTorch for CUDA, torchvision, timm and transformers"
    )
    parser.add_argument("--gguf", type=Path, help="a folder of language models")
    parser.add_argument("--llama-bench", help="llama.cpp's program, built with Vulkan")
    parser.add_argument(
        "--tokens", type=int, nargs=2, default=[512, 128], help="to prefill, and to decode"
    )
    parser.add_argument("--networks", nargs="+", help="only these rows of the quantized table")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    with Daemon(binary=options.build / "nnbenchd") as daemon:
        bench = Bench(daemon, options, daemon.device(options.device))
        probe = bench.run({"op": "add", "input": [1, 8], "profile": True, "tune": "off"})
        print(f"{bench.device['name']}, {bench.device['driver']}; milliseconds, without transfers")
        print("Peaks:", ", ".join(f"{k} {v:.4g}" for k, v in probe["roofline"]["peaks"].items()))
        for table in options.tables:
            TABLES[table](bench)


if __name__ == "__main__":
    main()
