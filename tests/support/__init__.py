"""Starts a real nnbenchd and talks to it. Needs only the standard library and NumPy."""

from .client import Client, Json, Response, wait_until
from .daemon import REPOSITORY, Daemon, StartError, build_dir

__all__ = [
    "REPOSITORY",
    "Client",
    "Daemon",
    "Json",
    "Response",
    "StartError",
    "build_dir",
    "wait_until",
]
