"""A hub, and boards to go with it."""

from collections.abc import Callable
from pathlib import Path

import pytest
from support import Daemon
from support.cli import Cli
from support.client import Json
from support.fleet import QUANTIZED_JOB


@pytest.fixture
def hub(make_daemon: Callable[..., Daemon]) -> Daemon:
    return make_daemon(config={"hub": True, "board_name": "hub"}, opencl=False)


@pytest.fixture
def make_board(make_daemon: Callable[..., Daemon]) -> Callable[..., Daemon]:
    def make(name: str, **config: object) -> Daemon:
        return make_daemon(config={"board_name": name, **config}, opencl=False)

    return make


@pytest.fixture
def cli(hub: Daemon, tmp_path: Path) -> Cli:
    """Without --url it talks to the hub, so that no test reaches the default address."""
    client = Cli(hub.url, tmp_path)
    client.env["NNBENCH_HUB"] = hub.url
    return client


@pytest.fixture(scope="session")
def template(tmp_path_factory: pytest.TempPathFactory) -> Json:
    """A real job that is done."""
    with Daemon(tmp_path_factory.mktemp("template"), opencl=False) as board:
        return board.run(QUANTIZED_JOB)
