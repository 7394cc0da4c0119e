"""A report in headless Chromium, read as a person would read it."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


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

    def __init__(self, browser, path):
        self.page, self.path, self.faults = browser.new_page(offline=True), path, []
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
