"""A language model's products on each type of packed weights, for one token and for a prompt."""

from typing import Any

TYPES = ["f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q4_k", "q5_k", "q6_k"]


def packed_job(dtype: str) -> dict[str, Any]:
    """The narrow products are too small to repay rounding their input, so they stay in floats."""
    layers: list[dict[str, Any]] = []
    outputs = []
    for kind in TYPES:
        for source, width in [("token", 256), ("token", 8192), ("prompt", 8192)]:
            name = f"{kind}_{source}_{width}"
            params = {"n": width, "type": kind}
            layers += [
                {"name": name, "op": "packed_matmul", "inputs": [source], "params": params},
                {"name": f"{name}_gate", "op": "logistic"},
                {"name": f"{name}_silu", "op": "mul", "inputs": [name, f"{name}_gate"]},
            ]
            outputs.append(f"{name}_silu")
        params = {"n": 1000, "k": 1024, "type": kind, "to": dtype}
        layers.append({"name": kind, "op": "packed_gather", "inputs": ["ids"], "params": params})
        outputs.append(kind)
    inputs = [
        {"name": "token", "shape": [1, 1024]},
        {"name": "prompt", "shape": [512, 1024]},
        {"name": "ids", "shape": [512], "dtype": "i32"},
    ]
    return {"dtype": dtype, "graph": {"inputs": inputs, "layers": layers, "outputs": outputs}}


def block_job(kind: str, tokens: int) -> dict[str, Any]:
    """The products of a 1B model's block, with the norms and the gate that are fused into them."""

    def product(name: str, source: str, width: int) -> dict[str, Any]:
        params = {"n": width, "type": kind}
        return {
            "name": f"{kind}_{name}",
            "op": "packed_matmul",
            "inputs": [source],
            "params": params,
        }

    layers = [
        {"name": "attn_norm", "op": "rms_norm", "inputs": ["x"]},
        product("qkv", "attn_norm", 3072),
        {"name": "ffn_norm", "op": "rms_norm", "inputs": ["x"]},
        product("gate", "ffn_norm", 8192),
        {"name": "silu", "op": "silu"},
        product("up", "ffn_norm", 8192),
        {"name": "gated", "op": "mul", "inputs": [f"{kind}_up", "silu"]},
        product("down", "gated", 2048),
        {"name": "residual", "op": "add", "inputs": [f"{kind}_down", "x"]},
    ]
    inputs = [{"name": "x", "shape": [tokens, 2048]}]
    return {"graph": {"inputs": inputs, "layers": layers, "outputs": [f"{kind}_qkv", "residual"]}}


def block_jobs() -> list[dict[str, Any]]:
    return [block_job(kind, tokens) for kind in TYPES for tokens in (1, 512)]
