"""A language model's layers on its key-value cache, for one token and for a prompt."""

from typing import Any

CONTEXT = 640

# The queries' heads, the cache's and their depth: SmolLM2 135M, Llama 3.2 1B, Qwen3 0.6B and
# Llama 3.1 8B.
SIZES = [(9, 3, 64), (32, 8, 64), (16, 8, 128), (32, 8, 128)]

DECODING = ["attention_shared", "attention_teams/s1", "attention_teams/s4"]


def cache_jobs() -> list[dict[str, Any]]:
    jobs = []
    for heads, cache_heads, depth in SIZES:
        for tokens in (1, 512):
            room = {"context": CONTEXT}
            jobs += [
                {"op": "cache_append", "input": [tokens, cache_heads, depth], "params": room},
                {
                    "op": "cached_attention",
                    "input": [tokens, heads, depth],
                    "params": room | {"heads": cache_heads},
                },
            ]
        # A decode step's default depends on its position, which only a whole model knows.
        step: dict[str, Any] = {"op": "cached_attention", "input": [1, heads, depth]}
        step["params"] = {"context": CONTEXT, "heads": cache_heads}
        jobs += [step | {"variant": variant} for variant in DECODING]
    return jobs
