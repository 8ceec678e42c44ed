"""Writes each fuzz target's first inputs, and its dictionary of words, under a folder."""

import io
import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import gguf
import numpy as np
from models import onnx_cases, tflite_cases
from models.tiny_llms import TINY_LLMS
from PIL import ExifTags, Image
from support import Daemon, Json
from support.external_data import external_model

LAYERS = [
    {"name": "dw", "op": "depthwise_conv2d", "inputs": ["x", "w"], "params": {"kernel": 3}},
    {"name": "mix", "op": "conv2d", "inputs": ["dw"], "params": {"filters": 4, "kernel": 1}},
    {"name": "sum", "op": "add", "inputs": ["mix", "dw"], "params": {"activation": "relu"}},
    {"name": "both", "op": "concat", "inputs": ["sum", "dw"]},
]
GRAPH = {
    "inputs": [{"name": "x", "shape": [1, 5, 5, 4]}, {"name": "w", "shape": [1, 3, 3, 4]}],
    "layers": LAYERS,
    "outputs": ["both"],
}
CONV = {"op": "conv2d", "input": [1, 4, 4, 2], "params": {"filters": 2, "kernel": 3, "pad": "same"}}
TENSORS = {
    "input": {"range": [0, 9], "scale": 0.5, "zero_point": 3},
    "weights": {"fill": 2, "scale": [0.1, 0.2]},
    "bias": {"values": [1, 2]},
}
KERNEL = {
    "source": "/* a */ kernel void k(global float *x) {} // b",
    "options": ["-DT=2", "-D T=4 -cl-mad-enable"],
    "global": ["NN_OUTPUT_COUNT/T", "NN_INPUT_1*2"],
    "local": [[4, 1], [8, 2]],
}
REQUESTS = [
    {**CONV, "kernel": KERNEL},
    {**CONV, "variant": "conv_direct/m4n4v4", "storage": "image", "budget_ms": 2},
    {"model": "lenet", "dtype": "f16", "accuracy": {"inputs": ["a.png"], "classes": [1]}},
    {"model": "net.gguf", "llm": {"prompt": [1, 2], "generate": 2, "depth": 3}},
    {
        "model": "net.onnx",
        "device": "onnxruntime",
        "runtime": {"threads": 2, "options": {"a": "b"}},
    },
    {**CONV, "dtype": "qasymm8_signed", "tensors": TENSORS, "seed": "7", "tags": ["a"]},
    {**CONV, "measure": {"runs": 3.0, "warmup": 1}, "versus": {"layout": "nchw"}},
    {"graph": GRAPH, "dtype": "qasymm8"},
    {"graph": GRAPH, "dtype": "f16", "batch": 2},
    {"model": "mobilenet", "params": {"multiplier": 0.25, "resolution": 128}},
    {"model": "net.tflite", "image": "cat.jpg", "preprocess": {"mean": [1, 2, 3], "bgr": True}},
    {"model": "net.onnx", "inputs": {"ids": [1, "8"], "past.0": [1, 2, 0, 4]}, "layout": "nhwc"},
    {"op": "and", "dtype": "bool", "input": [2], "tensors": {"input": {"values": [True, False]}}},
    {"op": "gather", "dtype": "i64", "input": [3], "tensors": {"indices": {"values": [-9, 1, 7]}}},
    {"ck": {"program": "softmax-armcl-opencl-uint8", "env": {"CK_IN_SHAPE_C": 9, "CK_BETA": "1"}}},
    {"ck": {"program": "conv-armcl-opencl", "env": {"CK_SEED": 3, "CK_CONV_KERNEL": 1}}},
    {"job": CONV, "sweep": {"batch": [1, 2], "params.stride": [1, 2]}, "repeat": 2},
    {"jobs": [CONV, CONV], "dry_run": True},
    {"layers_of": {"model": "lenet"}, "op": "conv2d"},
]
TEXTS = [
    "background\nowl\n\n20 km/h\n",
    'id,name\r\n0,"owl"\r\n1,käfer\r\n',
    "{1: 'owl',\n 2: 'ant'}",
    "# lab\rsecret read # reader\rother\u00a0\r",
    '# lab\nHUB = true\nworker_cpus = 4-7\nallowed_hosts = "a", b\nmax_body_mb = 3\n',
]


def arrays() -> Iterator[bytes]:
    values = np.arange(24).reshape(1, 2, 3, 4)
    for dtype in ("<f4", ">f8", "<f2", "u1", "i1", ">i2", "<i8", "?"):
        for array in (values.astype(dtype), np.asfortranarray(values.astype(dtype))):
            stream = io.BytesIO()
            np.save(stream, array)
            yield stream.getvalue()
    for save in (np.savez, np.savez_compressed):
        for count in (1, 3):
            stream = io.BytesIO()
            save(stream, *[values.astype(np.float32)] * count)
            yield stream.getvalue()


def gguf_files() -> Iterator[bytes]:
    for name in ("F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q4_K", "Q5_K", "Q6_K"):
        kind = gguf.GGMLQuantizationType[name]
        with tempfile.NamedTemporaryFile() as file:
            writer = gguf.GGUFWriter(file.name, "llama")
            writer.add_uint32("general.alignment", 32)
            writer.add_layer_norm_rms_eps(1e-5)
            writer.add_token_list(["a", "bc"])
            writer.add_token_scores([0.5, 2.0])
            blocks = np.ones((2, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
            writer.add_tensor("token_embd.weight", blocks, raw_dtype=kind)
            writer.add_tensor("output_norm.weight", np.ones(4, np.float32))
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            yield file.read()
    for model in TINY_LLMS.values():
        with tempfile.NamedTemporaryFile() as file:
            yield model.write(Path(file.name)).read_bytes()


def images() -> Iterator[bytes]:
    picture = Image.linear_gradient("L").resize((9, 7))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    for form, modes in {"JPEG": ("L", "RGB", "CMYK"), "PNG": "1PL", "PPM": ("L", "RGB")}.items():
        for mode in modes:
            for options in ({}, {"exif": turned, "progressive": True}):
                stream = io.BytesIO()
                picture.convert(mode).save(stream, form, **options)
                yield stream.getvalue()
    yield b"P2 # grey\n2 1 9 3 4"


def texts() -> Iterator[bytes]:
    for text in TEXTS:
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            yield text.encode(encoding)


def jobs(operators: Json) -> Iterator[bytes]:
    for operator in operators:
        example = operator["example"]
        small = {**example, "input": [min(size, 6) for size in example["input"]]}
        for request in (example, small, {**small, "dtype": "qasymm8"}):
            yield json.dumps(request).encode()
    for request in REQUESTS:
        yield json.dumps(request).encode()
    for encoding in ("utf-8-sig", "utf-16"):
        yield json.dumps(CONV, indent=1).encode(encoding)


def write(folder: Path, seeds: Iterable[bytes], more_words: bytes = b"") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    words = set(re.findall(rb'"(\w{2,32})"', more_words))
    for index, seed in enumerate(seeds):
        (folder / f"seed-{index}").write_bytes(seed)
        words.update(re.findall(rb"[A-Za-z_]{4,32}", seed))
    folder.with_suffix(".dict").write_bytes(b"".join(b'"%s"\n' % word for word in sorted(words)))


def main(corpus: Path) -> None:
    write(corpus / "tflite", (make().model for make in tflite_cases.CASES.values()))
    external = [external_model("./a/w.bin", offset=offset, checksum="0") for offset in (0, 3)]
    write(corpus / "onnx", [*(make().model for make in onnx_cases.CASES.values()), *external])
    write(corpus / "gguf", gguf_files())
    write(corpus / "npy", arrays())
    write(corpus / "image", images())
    write(corpus / "text", texts())
    with Daemon(opencl=False) as daemon:
        reference = daemon.request("GET", "/openapi.json").body
        write(corpus / "job", jobs(daemon.get("/v1/ops")["ops"]), reference)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
