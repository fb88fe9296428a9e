"""How long a report takes to open in headless Chromium.

Usage: python -m benchmarks.report_opening RUN...    (from the repository's root, with the `browser` extra)
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.run_timing import measure
from tests.reports.chromium import headless_chromium

REPEATS = 5
CLICK = "(selector) => document.querySelector(selector)?.click()"
SHOW_OPERATORS = "new Promise((done) => { onhashchange = () => done(); location.hash = 'tab=ops'; })"
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def seconds_until_painted(tab, action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    tab.evaluate(PAINTED)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder, headless_chromium() as browser:
    page = Path(folder, "report.html")
    measure("report", *sys.argv[1:], "-o", page)
    openings, clicks, tables = [], [], []
    for _ in range(REPEATS):
        tab = browser.new_page(viewport={"width": 1600, "height": 1000})
        openings.append(seconds_until_painted(tab, tab.goto, page.as_uri()))
        clicks.append(seconds_until_painted(tab, tab.evaluate, CLICK, "#table summary"))
        tables.append(seconds_until_painted(tab, tab.evaluate, SHOW_OPERATORS))
        tab.close()
    print(f"the first click: {statistics.median(clicks):.2f} s")
    print(f"the table of operators: {statistics.median(tables):.2f} s")
    print(f"opening: {statistics.median(openings):.2f} s")
