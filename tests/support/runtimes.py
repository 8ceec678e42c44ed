"""Where the tests find other runtimes' libraries."""

import importlib.util
from pathlib import Path

from .unit_programs import PLAIN_BUILD


def onnxruntime_library() -> Path:
    """That of the installed wheel, found without loading it."""
    spec = importlib.util.find_spec("onnxruntime")
    assert spec and spec.origin, "onnxruntime is not installed"
    return next(Path(spec.origin).parent.glob("capi/libonnxruntime.so.*"))


def litert_library() -> Path:
    """`make litert-setup` puts it there."""
    return PLAIN_BUILD / "litert/ai_edge_litert/libLiteRt.so"
