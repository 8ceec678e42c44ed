"""One browser and one tab serve all tests, since starting them costs more than the tests do."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Page, expect
from support import Daemon
from support.browser import Dashboard, chromium

TIMEOUT_MS = 120_000


@pytest.fixture(scope="module")
def tab() -> Iterator[Page]:
    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as browser:
        context = browser.new_context(reduced_motion="reduce")
        context.set_default_timeout(TIMEOUT_MS)
        yield context.new_page()


@pytest.fixture(scope="module")
def cpu_daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    with Daemon(tmp_path_factory.mktemp("daemon"), opencl=False) as daemon:
        yield daemon


@pytest.fixture
def dashboard(tab: Page, cpu_daemon: Daemon) -> Iterator[Dashboard]:
    """Fails the test if it leaves an error on the console that it has not taken off the list."""
    with Dashboard(tab, cpu_daemon) as opened:
        yield opened
        assert opened.errors == []
    cpu_daemon.check_sanitizers()
