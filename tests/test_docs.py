"""The manual's examples run, and its reference is complete."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from helpers import ROOT

import driftwise
from driftwise._cli.app import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_in(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code in examples_in(page):
        if language == "python":
            exec(code, names)
        else:  # CI itself runs the lines that install
            script = re.sub(r"^(make|pip) .*", "", code, flags=re.MULTILINE)
            done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert '"error": "' not in done.stdout


@pytest.mark.parametrize("name", ["Classifier", "simulate"])
def test_docstring_examples_run(name):
    (test,) = doctest.DocTestFinder(recurse=False).find(getattr(driftwise, name))
    assert doctest.DocTestRunner().run(test) == (0, len(test.examples))


def test_the_reference_names_every_option_and_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    commands = typer.main.get_command(app).commands.values()
    options = {flag for command in commands for option in command.params for flag in option.opts}
    names = [*(flag for flag in options if flag.startswith("--")), *driftwise.__all__]
    assert [name for name in names if f"`{name}`" not in reference] == []
    assert all(getattr(driftwise, name).__doc__ for name in driftwise.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
