"""Fixtures for the tests that use the real binary."""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from models.runners import Runner, open_runner
from support import Daemon

# A shell's background commands ignore SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

DRIVER_LEAKS = Path(__file__).with_name("driver_leaks.txt")
os.environ.setdefault("LSAN_OPTIONS", f"suppressions={DRIVER_LEAKS}:print_suppressions=0")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Each core starts on a half of test_variants, and the largest files follow, so that no core
    is left alone with a long one at the end."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (not item.path.match("test_variants_*"), -sizes[item.path]))


@pytest.fixture(scope="session")
def session_daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    """For fixtures of a wider scope than one test; tests take `daemon`."""
    with Daemon(tmp_path_factory.mktemp("daemon")) as shared:
        yield shared


def clear_the_way(shared: Daemon) -> None:
    """What a failed test leaves behind would make the later ones hang."""
    for lease in shared.get("/v1/leases")["leases"]:
        shared.request("DELETE", f"/v1/leases/{lease['id']}")
    for state in ("queued", "running"):
        for job in shared.get("/v1/jobs", state=state, limit=1000)["jobs"]:
            shared.post(f"/v1/jobs/{job['id']}/cancel")
    shared.post("/v1/resume")


@pytest.fixture
def daemon(session_daemon: Daemon, request: pytest.FixtureRequest) -> Iterator[Daemon]:
    """A daemon with every device, shared between tests: leave it with an empty queue."""
    failures = request.session.testsfailed
    yield session_daemon
    if request.session.testsfailed > failures:
        clear_the_way(session_daemon)
    session_daemon.check_sanitizers()


@pytest.fixture
def make_daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Daemon]]:
    """Starts private daemons, and stops them after the test. Takes Daemon's keywords."""
    with ExitStack() as stack:

        def make(start: bool = True, **options: Any) -> Daemon:
            private = Daemon(tmp_path_factory.mktemp("daemon"), **options)
            stack.callback(private.close)
            return private.start() if start else private

        yield make


@pytest.fixture(scope="module")
def in_process() -> Iterator[Runner]:
    """Runs a model as device `cpu` does, without a daemon."""
    with open_runner() as run:
        yield run


@pytest.fixture(scope="session")
def testdata() -> Path:
    """The folder of published models and test vectors."""
    folder = os.environ.get("NNBENCH_TESTDATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NNBENCH_TESTDATA does not name a folder of test data")
    return Path(folder)
