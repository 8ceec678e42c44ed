"""Where the tests find other runtimes' libraries."""

import importlib.util
import os
from pathlib import Path

from .daemon import REPOSITORY


def onnxruntime_library() -> Path:
    """That of the installed wheel, found without loading it."""
    spec = importlib.util.find_spec("onnxruntime")
    assert spec and spec.origin, "onnxruntime is not installed"
    return next(Path(spec.origin).parent.glob("capi/libonnxruntime.so.*"))


def litert_library() -> Path:
    """`make litert-setup` puts it there."""
    build = REPOSITORY / os.environ.get("NNBENCH_PLAIN_BUILD", "build")
    return build / "litert/ai_edge_litert/libLiteRt.so"
