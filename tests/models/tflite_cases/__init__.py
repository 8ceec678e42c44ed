"""TFLite models that between them use every operator that the importer knows."""

from . import cnn, elements, indices, reductions, weights
from .registry import CASES

__all__ = ["CASES", "cnn", "elements", "indices", "reductions", "weights"]
