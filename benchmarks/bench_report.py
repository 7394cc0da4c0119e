"""The report's size, how soon a browser has it ready, and what it adds to a replay."""

import re
import shutil
import statistics
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from common import JOBS, WORK, large_frame, publish

import driftwise

LOADS = 3
KEYS = 1000  # building 10,000 keys' models takes minutes; the tests check that page
# The report is timed inside the process, since whole runs differ by more than it takes.
TIMED_COMMAND = """
import sys, time
from driftwise._api.result import Result
from driftwise._cli.app import main
write = Result.report
def timed(result, path):
    started = time.perf_counter()
    write(result, path)
    print("report", time.perf_counter() - started, file=sys.stderr)
Result.report = timed
main()
"""


def _flights(model):
    """The page, the seconds of the command without it, and those that it adds."""
    path = WORK / f"report-flights-{model}.html"
    arguments = ["evaluate", JOBS / "flights.parquet", "--target", "target", "--time", "time"]
    arguments += ["--label-time", "known", "--model", model, "--report", path]
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", TIMED_COMMAND, *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    whole, added = (
        time.perf_counter() - started,
        float(re.search(r"report (\d\S*)", done.stderr)[1]),
    )
    return path, whole - added, added


def _in_python(name, frame, **options):
    path, started = WORK / f"report-{name}.html", time.perf_counter()
    result = driftwise.evaluate(frame, "target", **options)
    replayed = time.perf_counter()
    result.report(path)
    return path, replayed - started, time.perf_counter() - replayed


def _seconds_to_load(browser, path):
    """From the start of loading, in a new tab, until every open chart is painted."""
    page = browser.new_page()
    page.goto(path.as_uri())
    is_ready = "document.querySelector('html[data-ready]:not(:has([aria-busy]))')"
    milliseconds = page.wait_for_function(f"() => {is_ready} && performance.now()").json_value()
    page.close()
    return milliseconds / 1000


def report():
    from playwright.sync_api import sync_playwright

    keyed = large_frame(100_000)
    keyed["key"] = np.arange(len(keyed)) % KEYS
    keyed["time"] = pd.date_range("2024", periods=len(keyed), freq="min")
    runs = {f"`flights`, `{model}`": _flights(model) for model in ("auto", "fast")}
    runs["10 million rows, `sgd`"] = _in_python("long", large_frame(10_000_000), model="sgd")
    runs[f"{KEYS:,} keys, `fast`"] = _in_python("keys", keyed, model="fast", by="key", time="time")
    rows = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name, (path, replay, added) in runs.items():
            ready = statistics.median(_seconds_to_load(browser, path) for _ in range(LOADS))
            figures = [path.stat().st_size / 1e6, ready, replay, added]
            rows.append([name, *(f"{one:.2f}" for one in figures), f"{added / replay:.1%}"])
    header = ["run", "MB", "seconds until ready", "seconds to replay", "to write", "added"]
    publish("report", header, rows)


PARTS = [report]
