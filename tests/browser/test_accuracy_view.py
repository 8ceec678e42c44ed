"""The job page's accuracy card."""

import numpy as np
from playwright.sync_api import expect

LAYERS = [
    {"name": "spread", "op": "mul", "inputs": ["x", "x"]},
    {"name": "raise", "op": "add", "inputs": ["spread", "offset"]},
    {"name": "<b>lower", "op": "sub", "inputs": ["raise", "offset"]},
    {"name": "scores", "op": "softmax"},
]


def test_the_card_leads_with_the_layer_that_loses_most(dashboard):
    daemon = dashboard.daemon
    samples = np.random.default_rng(3).normal(size=(50, 10))
    daemon.upload("samples.npy", samples)
    inputs = [{"name": name, "shape": [1, 10]} for name in ("x", "offset")]
    job = daemon.run(
        {
            "graph": {"inputs": inputs, "layers": LAYERS},
            "tensors": {"offset": {"fill": 100}},
            "dtype": "int8",
            "accuracy": {"inputs": "samples.npy", "classes": np.abs(samples).argmax(1).tolist()},
            "measure": {"runs": 2},
        }
    )
    dashboard.open(f"/jobs/{job['id']}")
    card = dashboard.card("Accuracy")
    agreement = job["result"]["accuracy"]["top1_agreement"]
    expect(card).to_contain_text(f"Top-1 agreement{100 * agreement:.0f}%")
    expect(card).to_contain_text("100% in f32")
    expect(card).to_contain_text("<b>lower loses most")
    expect(card.locator("tbody tr").first).to_contain_text("<b>lower")
