"""Small ONNX models that ONNX Runtime can run, each with many operators."""

from . import convolutional, files, fused, quantized, sequences
from .registry import CASES, TOLERANCES

__all__ = ["CASES", "TOLERANCES", "convolutional", "files", "fused", "quantized", "sequences"]
