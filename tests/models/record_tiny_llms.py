"""Records transformers' logits for the tiny language models. It needs torch, transformers and gguf,
so CI does not run it: `cd tests && python -m models.record_tiny_llms`."""

from typing import Any

import numpy as np
import torch
import transformers

from . import tiny_llms as tiny


def load(model: tiny.TinyLlm) -> Any:
    config = transformers.AutoConfig.for_model(
        model.architecture,
        vocab_size=tiny.VOCABULARY,
        hidden_size=tiny.WIDTH,
        intermediate_size=tiny.HIDDEN,
        num_hidden_layers=tiny.LAYERS,
        num_attention_heads=tiny.HEADS,
        num_key_value_heads=tiny.CACHE_HEADS,
        head_dim=model.depth,
        rms_norm_eps=tiny.EPSILON,
        tie_word_embeddings=model.tied,
        rope_parameters={"rope_type": "default", "rope_theta": model.rope_base, **model.scaling},
    )
    network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    weights, parameters = model.weights(), dict(network.named_parameters())
    assert set(weights) == set(parameters)
    for name, parameter in parameters.items():
        parameter.data.copy_(torch.from_numpy(weights[name]))
    return network


def greedy_logits(model: tiny.TinyLlm, prompt: list[int]) -> tiny.Floats:
    network, tokens, logits = load(model), list(prompt), []
    with torch.no_grad():
        for _ in range(tiny.GENERATE):
            logits.append(network(torch.tensor([tokens])).logits[0, -1].numpy())
            tokens.append(int(logits[-1].argmax()))
    return np.stack(logits)


if __name__ == "__main__":
    recorded: dict[str, Any] = {
        name: greedy_logits(model, tiny.PROMPT) for name, model in tiny.TINY_LLMS.items()
    }
    recorded["long"] = greedy_logits(tiny.TINY_LLMS["llama"], tiny.LONG_PROMPT)
    np.savez(tiny.RECORDED, **recorded)
