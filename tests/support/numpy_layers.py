"""A few layers in NumPy, on N,H,W,C arrays, for expected values."""

from typing import Any

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

Array = npt.NDArray[Any]


def windows(x: Array, kernel: int, stride: int = 1, pad: int = 0) -> Array:
    """Shaped [n, h, w, c, kh, kw], with zeros for padding."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    views: Array = sliding_window_view(padded, (kernel, kernel), axis=(1, 2))  # type: ignore[call-overload,unused-ignore]
    return views[:, ::stride, ::stride]


def conv(x: Array, weights: Array, stride: int = 1, pad: int = 0) -> Array:
    taps = windows(x, weights.shape[1], stride, pad)
    return np.asarray(np.einsum("nhwcij,oijc->nhwo", taps, weights))


def depthwise(x: Array, weights: Array, stride: int = 1, pad: int = 0) -> Array:
    taps = windows(x, weights.shape[1], stride, pad)
    return np.asarray(np.einsum("nhwcij,ijc->nhwc", taps, weights[0]))


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def to_nchw(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2)


def to_nhwc(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1)
