"""Times how long the dashboard's job list takes to open on a large database.

Each figure runs from the start of navigation, with an empty browser cache, to the first frame that
shows the rows. Exits with 1 if a median is a second or more. Needs Chromium and Playwright.
"""

import argparse
import os
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from playwright.sync_api import Browser
from support import Daemon, Json
from support.browser import chromium

TARGET_MS = 1000
PAGE_ROWS = 50
# Chromium is busy for a while after it opens a window, whatever is in it.
SETTLE_S = 4
MEASURE = {"runs": 5}
ORIGINALS: list[Json] = [
    {"model": "lenet", "profile": True, "tags": ["nightly"]},
    {"op": "softmax", "input": [1, 1000]},
    {"op": "conv2d", "input": [1, 8, 8, 8], "params": {"filters": 8, "kernel": 3}},
    {"op": "add", "dtype": "qasymm8", "input": [1, 8, 8, 8]},
]

# A task queued from an animation frame runs once that frame is painted.
STOPWATCH = """
window.rowsShownAt = new Promise((resolve) => {
  new MutationObserver(() => {
    if (document.querySelector("tbody tr")) {
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }
  }).observe(document, { childList: true, subtree: true });
});
"""


def multiply_results(database: Path, total: int) -> None:
    """Copies the stored jobs, in turn, until there are `total`. The daemon must be stopped."""
    count = len(ORIGINALS)
    fresh = {"id": "n", "job": "n", "uuid": "printf('%08x', n) || substr(uuid, 9)", "seq": "n + 99"}
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, key in [("jobs", "id"), ("job_documents", "job"), ("job_tags", "job")]:
            columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            connection.execute(
                f"""WITH RECURSIVE ids (n) AS
                        (SELECT {count} + 1 UNION ALL SELECT n + 1 FROM ids WHERE n < {total})
                    INSERT INTO {table}
                    SELECT {", ".join(fresh.get(column, column) for column in columns)}
                    FROM ids CROSS JOIN {table} ON {key} = (n - 1) % {count} + 1"""
            )


def opening_ms(browser: Browser, address: str) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        page.add_init_script(STOPWATCH)
        time.sleep(SETTLE_S)
        page.goto(address, wait_until="commit")
        shown_at = float(page.evaluate("window.rowsShownAt"))
        assert page.locator("tbody tr").count() == PAGE_ROWS
        return shown_at


def median_ms(browser: Browser, daemon: Daemon, view: str, repeats: int) -> float:
    address = f"{daemon.url}/#{view}"
    return statistics.median(opening_ms(browser, address) for _ in range(repeats))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemon", type=Path, help="the binary (default: build/nnbenchd)")
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    views = ["/jobs", "/jobs?tag=nightly&state=done", f"/jobs?page={options.results // 2}"]

    with Daemon(binary=options.daemon, opencl=False) as daemon, chromium() as browser:
        for job in ORIGINALS:
            daemon.run({"measure": MEASURE, **job})
        daemon.stop()
        multiply_results(daemon.state_dir / "nnbenchd.db", options.results)
        daemon.start()
        assert daemon.get("/v1/jobs", limit=1)["jobs"][0]["id"] == options.results
        medians = {view: median_ms(browser, daemon, view, options.repeats) for view in views}

    print(f"{options.results} results, median of {options.repeats}, load {os.getloadavg()[0]:.1f}")
    for view, milliseconds in medians.items():
        print(f"{milliseconds:6.0f} ms  #{view}")
    return int(max(medians.values()) >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
