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
