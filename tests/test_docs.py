"""The manual's examples print what it shows, and its reference is complete."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re

import pytest
import typer.main
from helpers import ROOT
from manual import EXAMPLE, PAGES, with_real_output

import driftwise
import driftwise.adapters
from driftwise._cli.app import app_for

ADAPTERS = [
    importlib.import_module(f"driftwise.adapters.{module.name}")
    for module in pkgutil.iter_modules(driftwise.adapters.__path__)
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (driftwise, *ADAPTERS)
    for name in module.__all__
}
# Users are handed these, and never call their constructors.
NOT_CONSTRUCTED = (
    driftwise.InputError,
    driftwise.UnfitError,
    driftwise.Model,
    driftwise.Result,
    driftwise.Simulation,
)


def _rounded(text):
    """Processors differ in the last bits of a logarithm, which a figure in full would show."""
    return re.sub(r"\d+\.\d{7,}", lambda figure: f"{float(figure[0]):.3g}", text)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [one for one in PAGES if EXAMPLE.search(one.read_text())], ids=name_of
)
def test_examples_print_what_is_shown(page, tmp_path):
    """If only figures differ, run tests/manual.py."""
    text = page.read_text()
    real = with_real_output(text, tmp_path)
    # `make lowest` sets this, since other releases of LightGBM fit other trees.
    assert _rounded(real) == _rounded(text) or os.environ.get("OTHER_RELEASES")


def test_a_stale_figure_is_found_and_renewed(tmp_path):
    page = "```sh\necho 'a 1'; echo 'b 2' >&2\n```\n\n"
    page += "<!-- only lines with: b -->\n```text\nb {}\n```\n"
    assert with_real_output(page.format(3), tmp_path) == page.format(2)


def test_no_output_is_shown_where_it_is_not_compared():
    for page in PAGES:
        assert "```text" not in EXAMPLE.sub("", page.read_text()), page


def test_the_readme_leads_to_every_page_and_the_source_to_none_that_is_gone():
    readme = (ROOT / "README.md").read_text()
    pages = [name_of(one) for one in PAGES[1:] if one.parent.name != "benchmarks"]
    assert [name for name in pages if f"]({name}" not in readme] == []
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert [one for one in re.findall(r"docs/[\w/-]+\.md", code) if not (ROOT / one).exists()] == []


def with_its_methods(public):
    """A public class or function, and each public method or property that driftwise gives it."""
    yield public
    for name, member in inspect.getmembers(public) if inspect.isclass(public) else ():
        member = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(member) and member.__module__.startswith("driftwise.")
        if is_ours and not name.startswith("_"):
            yield member


def described_parameters(docstring):
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n|\Z)", docstring, re.DOTALL | re.MULTILINE)
    return re.findall(r"^\**(\w+).*\n    \S", section[1], re.MULTILINE) if section else []


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ">>> " in PUBLIC[name].__doc__
    for member in with_its_methods(PUBLIC[name]):
        # With no globals, an example must import all that it uses.
        test = doctest.DocTestParser().get_doctest(member.__doc__ or "", {}, name, None, 0)
        assert doctest.DocTestRunner(verbose=False).run(test).failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described(name):
    for member in with_its_methods(PUBLIC[name]):
        assert member.__doc__, member.__qualname__
        if member not in NOT_CONSTRUCTED:
            parameters = [one for one in inspect.signature(member).parameters if one != "self"]
            described = described_parameters(inspect.cleandoc(member.__doc__))
            assert described == parameters, member.__qualname__


def test_the_reference_names_every_option_and_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    commands = typer.main.get_command(app_for()).commands.values()
    options = {flag for command in commands for option in command.params for flag in option.opts}
    names = [*(flag for flag in options if flag.startswith("--")), *driftwise.__all__]
    assert [name for name in names if f"`{name}`" not in reference] == []


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in map(anchor_of, headings), f"{path}#{anchor}"


def test_the_architecture_page_names_only_what_is_there():
    page = (ROOT / "docs" / "architecture.md").read_text()
    code = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    files = "\n".join(str(path) for top in ("src", "tests") for path in (ROOT / top).rglob("*"))
    way = page[page.index("## One row's way") : page.index("## Glossary")]
    names = {part for name in re.findall(r"`([A-Za-z_.]+)`", way) for part in name.split(".")}
    assert len(names) > 30
    undefined = {name for name in names if not re.search(rf"(def|class) {name}\b", code)}
    assert undefined == {"auto"}
    assert [name for name in re.findall(r"`([\w/]+\.py)`", page) if name not in files] == []
