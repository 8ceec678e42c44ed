#!/usr/bin/env python3
"""Exports networks with random weights to ONNX, and times each in PyTorch as one CUDA graph.

Prints a line for each: its name, and its median time in milliseconds.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from torch.fx.experimental.optimization import fuse

RUNS = 200


class Segmenter(torch.nn.Module):  # type: ignore[misc]
    """Gives the one tensor of a model that returns a dictionary."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image)["out"]


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """MiniLM's shape, from token ids to its last hidden state."""

    def __init__(self) -> None:
        super().__init__()
        shape = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.model = transformers.BertModel(shape, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        # The whole model asks the host about its mask, which a CUDA graph cannot hold.
        return self.model.encoder(self.model.embeddings(ids))[0]


def make(name: str) -> tuple[torch.nn.Module, torch.Tensor]:
    """The network, and an input for it."""
    if name == "minilm":
        return Encoder(), torch.randint(1000, 9000, (1, 128))
    if name == "mobilevit_s":
        return timm.create_model(name), torch.randn(1, 3, 256, 256)
    if name.startswith("lraspp"):
        model = torchvision.models.get_model(name, weights_backbone=None)
        return Segmenter(model), torch.randn(1, 3, 512, 512)
    if name in torchvision.models.list_models():
        return torchvision.models.get_model(name), torch.randn(1, 3, 224, 224)
    return timm.create_model(name), torch.randn(1, 3, 224, 224)


def with_batch_norms_folded(model: torch.nn.Module) -> torch.nn.Module:
    if not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        return model
    try:
        return fuse(model)
    except (ValueError, AssertionError, RuntimeError, TypeError) as error:
        print(f"Batch norms stay apart, since tracing failed: {error}", file=sys.stderr)
        return model


def median_ms(model: torch.nn.Module, example: torch.Tensor) -> float:
    for _ in range(5):
        model(example)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(example)
    times = []
    for _ in range(2 * RUNS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[RUNS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for NAME.onnx")
    parser.add_argument("names", nargs="+")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    for name in options.names:
        torch.manual_seed(0)
        model, example = make(name)
        path = options.folder / f"{name}.onnx"
        torch.onnx.export(model.eval(), (example,), path, dynamo=False, opset_version=17)
        print(name, median_ms(with_batch_norms_folded(model).cuda(), example.cuda()), flush=True)


if __name__ == "__main__":
    main()
