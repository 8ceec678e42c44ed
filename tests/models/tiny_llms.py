"""Tiny language models with seeded random weights, as GGUF files. tiny_llms.npz holds the logits
that transformers gives for them; record_tiny_llms.py makes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

RECORDED = Path(__file__).with_name("tiny_llms.npz")
LAYERS, WIDTH, HIDDEN, HEADS, CACHE_HEADS, VOCABULARY = 2, 64, 96, 4, 2, 80
EPSILON = 1e-5
PROMPT = np.random.default_rng(0).integers(VOCABULARY, size=21).tolist()
GENERATE = 6
LLAMA_3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@dataclass(frozen=True)
class TinyLlm:
    architecture: str
    depth: int = WIDTH // HEADS
    tied: bool = False
    rope_base: float = 500.0
    scaling: dict[str, Any] = field(default_factory=dict)
    halved: tuple[str, ...] = ()  # the ends of the names of weights that are stored as F16

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """By transformers' names."""
        queries, keys = HEADS * self.depth, CACHE_HEADS * self.depth
        block: dict[str, tuple[int, ...]] = {
            "input_layernorm.weight": (WIDTH,),
            "self_attn.q_proj.weight": (queries, WIDTH),
            "self_attn.k_proj.weight": (keys, WIDTH),
            "self_attn.v_proj.weight": (keys, WIDTH),
            "self_attn.o_proj.weight": (WIDTH, queries),
            "post_attention_layernorm.weight": (WIDTH,),
            "mlp.gate_proj.weight": (HIDDEN, WIDTH),
            "mlp.up_proj.weight": (HIDDEN, WIDTH),
            "mlp.down_proj.weight": (WIDTH, HIDDEN),
        }
        if self.architecture == "qwen2":
            sizes = {"q": queries, "k": keys, "v": keys}
            block |= {f"self_attn.{name}_proj.bias": (size,) for name, size in sizes.items()}
        if self.architecture == "qwen3":
            block |= {f"self_attn.{name}_norm.weight": (self.depth,) for name in "qk"}
        shapes: dict[str, tuple[int, ...]] = {
            "model.embed_tokens.weight": (VOCABULARY, WIDTH),
            "model.norm.weight": (WIDTH,),
        }
        if not self.tied:
            shapes["lm_head.weight"] = (VOCABULARY, WIDTH)
        for layer in range(LAYERS):
            shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in block.items()}
        return shapes

    def weights(self) -> dict[str, Floats]:
        rng = np.random.default_rng(1)

        def draw(name: str, shape: tuple[int, ...]) -> Any:
            if "norm" in name:
                return rng.uniform(0.5, 1.5, shape)
            return rng.uniform(-2, 2, shape) / np.sqrt(WIDTH)

        return {name: draw(name, shape).astype("f4") for name, shape in self.shapes().items()}

    def rope_factors(self) -> Floats:
        """What llama.cpp's converter stores for Llama 3."""
        low, high = self.scaling["low_freq_factor"], self.scaling["high_freq_factor"]
        wavelengths = 2 * np.pi * self.rope_base ** (np.arange(0, self.depth, 2) / self.depth)
        turns = self.scaling["original_max_position_embeddings"] / wavelengths
        smooth = np.clip((turns - low) / (high - low), 0, 1)
        return np.asarray(1 / ((1 - smooth) / self.scaling["factor"] + smooth), np.float32)

    def stored(self, name: str, values: Floats) -> Floats:
        """GGUF's llama rotates neighbouring pairs, and transformers the two halves of a head."""
        if self.architecture != "llama" or not name.endswith(("q_proj.weight", "k_proj.weight")):
            return values
        return values.reshape(-1, 2, self.depth // 2, WIDTH).swapaxes(1, 2).reshape(values.shape)

    def write(self, path: Path, amend: Callable[[gguf.GGUFWriter], None] | None = None) -> Path:
        """`amend` is given the writer, before anything is written."""
        writer = gguf.GGUFWriter(path, self.architecture)
        writer.add_block_count(LAYERS)
        writer.add_embedding_length(WIDTH)
        writer.add_head_count(HEADS)
        writer.add_head_count_kv(CACHE_HEADS)
        writer.add_layer_norm_rms_eps(EPSILON)
        writer.add_rope_freq_base(self.rope_base)
        if self.depth != WIDTH // HEADS:
            writer.add_key_length(self.depth)
            writer.add_value_length(self.depth)
        if self.scaling:
            writer.add_tensor("rope_freqs.weight", self.rope_factors())
        # These names are a superset of the other two architectures'.
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, LAYERS)
        for name, values in self.weights().items():
            target = names.get_name(name, try_suffixes=(".weight", ".bias"))
            assert target
            kind = np.float16 if name.endswith(self.halved) else np.float32
            writer.add_tensor(target, self.stored(name, values).astype(kind))
        if amend:
            amend(writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path


TINY_LLMS = {
    "llama": TinyLlm("llama"),
    "llama3": TinyLlm("llama", tied=True, scaling=LLAMA_3_SCALING),
    "qwen2": TinyLlm("qwen2"),
    "qwen3": TinyLlm("qwen3", depth=32),
}

# It is read in two chunks, which overlap by a token.
LONG_PROMPT = np.random.default_rng(2).integers(VOCABULARY, size=515).tolist()
