"""Debian's Chromium, headless. It needs Playwright, so `support` itself does not import it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright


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


def collect_errors(page: Page) -> list[str]:
    """A list that gains each uncaught exception, and each error or warning on the console."""
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.stack or error.message))
    page.on(
        "console",
        lambda line: errors.append(line.text) if line.type in ("error", "warning") else None,
    )
    return errors


def open_view(page: Page, url: str, view: str) -> None:
    """Goes to a view, such as "/jobs?state=done", and waits until it is shown."""
    page.evaluate("document.querySelector('main > .view')?.classList.add('left')")
    if page.url == f"{url}/#{view}":
        page.reload()
    else:
        page.goto(f"{url}/#{view}")
    page.locator("main > .view:not(.left)").wait_for()
