"""ViT-Tiny with one of its twelve blocks, which all run the same programs, as a JSON graph."""

from typing import Any

TOKENS, WIDTH, HEADS = 197, 192, 3


def vit_job(dtype: str) -> dict[str, Any]:
    layers: list[dict[str, Any]] = []

    def add(op: str, *inputs: str, **params: Any) -> str:
        name = f"{op}_{len(layers)}"
        layers.append({"name": name, "op": op, "inputs": inputs, "params": params})
        return name

    def in_float(op: str, *inputs: str) -> str:
        """Norms and attention take floats only, as in a quantized model."""
        if dtype != "qasymm8":
            return add(op, *inputs)
        return add("quantize", add(op, *(add("dequantize", each) for each in inputs)))

    def heads(x: str) -> str:
        projected = add("fully_connected", x, units=WIDTH)
        split = add("reshape", projected, shape=[TOKENS, HEADS, WIDTH // HEADS])
        return add("permute", split, perm=[1, 0, 2])

    patches = add("conv2d", "image", filters=WIDTH, kernel=16, stride=16)
    x = add("concat", "class_token", add("reshape", patches, shape=[TOKENS - 1, WIDTH]), axis=0)
    x = add("add", x, "positions")

    normed = in_float("layer_norm", x)
    attended = in_float("attention", heads(normed), heads(normed), heads(normed))
    joined = add("reshape", add("permute", attended, perm=[1, 0, 2]), shape=[TOKENS, WIDTH])
    x = add("add", x, add("fully_connected", joined, units=WIDTH))
    hidden = add("gelu", add("fully_connected", in_float("layer_norm", x), units=4 * WIDTH))
    x = add("add", x, add("fully_connected", hidden, units=WIDTH))

    first = add("slice", in_float("layer_norm", x), shape=[1, WIDTH])
    add("softmax", add("fully_connected", first, units=1000))
    graph = {
        "inputs": [{"name": "image", "shape": [1, 224, 224, 3]}],
        "constants": [
            {"name": "class_token", "shape": [1, WIDTH]},
            {"name": "positions", "shape": [TOKENS, WIDTH]},
        ],
        "layers": layers,
    }
    return {"graph": graph, "dtype": dtype}
