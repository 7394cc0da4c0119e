"""A report in headless Chromium, read as a person would read it."""

import base64
import json
import os
import re
import shutil
import zlib
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import driftwise

HOSTILE = "</script><img src=x onerror=alert(1)><b>$\\frac$ &lt; %{y}"
SHARE = 0.00051  # a share is written to a tenth of a point


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


class Reader:
    """One tab for many reports. It notes every error, dialog and request."""

    def __init__(self, browser, path, **options):
        self.browser, self.path, self.faults = browser, path, []
        self.page = browser.new_page(**{"offline": True} | options)
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.dismiss()))
        self.page.on("request", self._note_request)

    def _note_message(self, message):
        if message.type in ("warning", "error"):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith((self.path.as_uri(), "data:")):
            self.faults.append(request.url)

    def load(self, html, width=1100, scheme="light"):
        self.path.write_text(html, "utf-8", "replace")
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.emulate_media(color_scheme=scheme)
        self.page.goto(self.path.as_uri())
        return self.page

    def open(self, html, **options):
        self.load(html, **options)
        return self.settled()

    def settled(self):
        """The page, once every open chart is painted."""
        self.page.wait_for_selector("html[data-ready]:not(:has([aria-busy]))")
        return self.page


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium() as browser:
        yield Reader(browser, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def reader(tab):
    tab.faults.clear()
    yield tab
    assert tab.faults == []


def replay(frame, **options):
    """The result, and the rows beside their predictions."""
    result = driftwise.evaluate(frame, "y", predictions=True, **{"model": "fast"} | options)
    said = result.predictions.to_pandas()
    return result, frame.join(said.drop(columns=frame.columns, errors="ignore"))


def rows_under(heading, table):
    """Those that a tooltip speaks of."""
    first, _, last = re.sub("rows? ", "", heading).partition(" to ")
    if heading.startswith("row"):
        return table.iloc[int(number(first)) - 1 : int(number(last or first))]
    last = f"{first[:11]}{last}" if len(last) == 5 else last or first
    return table.set_index("at")[first:last]


def answer(page, card):
    return page.inner_text(f"#card-{card} .answer")


def data_in(html):
    return json.loads(zlib.decompress(base64.b64decode(re.search(r'plain">(.*?)<', html)[1])))


def number(text):
    """The first number in a text; a percentage as a share."""
    digits, percent = re.search(r"([-−]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?)(%?)", text).groups()
    return float(digits.replace(",", "").replace("−", "-")) / (100 if percent else 1)


def chart(scope, title):
    return scope.locator(f"figure:has(figcaption b:has-text('{title}')) .frame").first


def tooltip(frame):
    """Its heading, and its values by name."""
    heading, *lines = frame.locator(".tip").evaluate(
        "tip => [...tip.children].map(line => [...line.childNodes].map(part => part.textContent))"
    )
    return heading[0], dict(lines)


def reading(frame, *keys):
    frame.focus()
    for key in keys:
        frame.page.keyboard.press(key)
    return tooltip(frame)


def cells(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def in_view(scope):
    """The range that is shown, and its figures by name."""
    strip = scope.locator(".in-view").first
    names, values = (strip.locator(part).all_inner_texts() for part in ("dt", "dd"))
    return strip.locator("b").inner_text(), dict(zip(names, values, strict=True))


def records(scope):
    """The rows of a table, each by its columns' titles."""
    titles = scope.locator("thead th").all_text_contents()
    return [dict(zip(titles, row, strict=True)) for row in cells(scope)]
