"""Debian's Chromium, headless. It needs Playwright, so `support` itself does not import it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, ConsoleMessage, Error, Locator, Page, sync_playwright

from .client import Json
from .daemon import Daemon


@contextmanager
def chromium() -> Iterator[Browser]:
    binary = shutil.which("chromium")
    if not binary:
        raise FileNotFoundError("chromium is not installed; `make test` installs it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=binary, args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


class Dashboard:
    """In a `with` block, `errors` gains uncaught exceptions and the console's complaints."""

    def __init__(self, page: Page, daemon: Daemon) -> None:
        self.page = page
        self.daemon = daemon
        self.errors: list[str] = []

    def __enter__(self) -> "Dashboard":
        self.page.on("pageerror", self._on_exception)
        self.page.on("console", self._on_message)
        return self

    def __exit__(self, *_: object) -> None:
        self.page.remove_listener("pageerror", self._on_exception)
        self.page.remove_listener("console", self._on_message)

    def _on_exception(self, error: Error) -> None:
        self.errors.append(error.stack or error.message)

    def _on_message(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            self.errors.append(message.text)

    def open(self, view: str) -> None:
        """Goes to a view, such as "/jobs?state=done", and waits until it is shown."""
        address = f"{self.daemon.url}/#{view}"
        self.page.evaluate("document.querySelector('main > .view')?.classList.add('left')")
        if self.page.url == address:
            self.page.reload()
        else:
            self.page.goto(address)
        self.page.locator("main > .view:not(.left)").wait_for()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    def press(self, name: str) -> None:
        """Clicks the button or the link of that name."""
        button = self.page.get_by_role("button", name=name, exact=True)
        button.or_(self.page.get_by_role("link", name=name, exact=True)).click()

    def plotted(self, title: str, chart: int = 0) -> Json:
        """The points of each series, by its label, in one of a card's charts."""
        canvas = self.card(title).locator("canvas").nth(chart)
        return canvas.evaluate(
            """(canvas) => Object.fromEntries(
                Chart.getChart(canvas).data.datasets.map(({ label, data }) => [label, data]))"""
        )

    def forgive_failed_requests(self) -> None:
        """The browser logs every refused request, also one that the page deals with."""
        self.errors[:] = [line for line in self.errors if "Failed to load resource" not in line]
