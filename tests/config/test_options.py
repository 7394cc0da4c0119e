"""Each option is declared once, and every way in follows that declaration."""

import inspect
import re

import pytest
import typer.main
from helpers import ROOT, cli, plain_frame
from option_table import END, START, option_table

import driftwise
from driftwise._cli.app import app_for
from driftwise._config.settings import OPTIONS
from driftwise._config.spelling import flag_of, in_flags
from driftwise._http.openapi import specification

FUNCTIONS = {
    "evaluate": driftwise.evaluate, "monitor": driftwise.monitor, "label": driftwise.label,
    "rollback": driftwise.rollback, "stream": driftwise.Stream, "forecast": driftwise.forecast,
    "window": driftwise.advise_window,
}  # fmt: skip


@pytest.mark.parametrize("command", FUNCTIONS)
def test_every_flag_is_a_keyword(command):
    flags = {one.opts[0] for one in typer.main.get_command(app_for()).commands[command].params}
    keywords = set(map(flag_of, inspect.signature(FUNCTIONS[command]).parameters))
    own = {"--json", "--verbose", "--save", "--report"}  # of what only a command prints or writes
    assert {flag for flag in flags - keywords if flag[0] == "-"} <= own
    with pytest.raises(TypeError, match="unexpected keyword argument 'port'"):
        FUNCTIONS[command](*[None] * (1 if command in ("rollback", "stream") else 2), port=1)


def test_the_reference_has_the_table_of_options():
    """If this fails, run tests/option_table.py."""
    assert START + option_table() + END in (ROOT / "docs" / "reference.md").read_text()


def test_the_service_describes_its_options():
    flags = [one.opts[0] for one in typer.main.get_command(app_for()).commands["serve"].params]
    assert [text.split(":")[0] for text in specification(False)["x-options"]] == flags


def test_one_saved_option_may_be_given_again_and_another_value_is_refused():
    frame = plain_frame(rows=50)
    model = driftwise.evaluate(frame, "y", model="sgd", coverage=0.8, block_size=50).model
    again = driftwise.evaluate(frame, "Y", resume=model, coverage=0.8)
    assert (again.rows, again.models[0]["outlook"]["block_size"]) == (100, 50)
    with pytest.raises(driftwise.InputError, match="`block_size` differs"):
        driftwise.evaluate(frame, resume=model, block_size=200)


def test_python_names_keywords_and_the_command_line_names_flags(tmp_path):
    plain_frame(rows=50).to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.raises(driftwise.InputError, match='`delay="3d"` needs `time`'):
        driftwise.evaluate(path, "y", delay="3d")
    said = cli("evaluate", path, "--target", "y", "--delay", "3d", status=2).stderr
    assert "--delay 3d needs --time" in said
    assert (
        in_flags('`date_format="%d %b"`, `sort=True`, `other`')
        == "--date-format '%d %b', --sort, `other`"
    )


def test_no_message_outside_the_command_line_spells_a_flag():
    flags = re.compile("|".join(rf"{flag_of(name)}\b" for name in OPTIONS))
    for path in (ROOT / "src" / "driftwise").rglob("*.py"):
        code = re.sub(r'(?s)""".*?"""|# .*?\n|`driftwise [^`]*`', "", path.read_text())
        assert path.parent.name == "_cli" or not flags.search(code), path


def test_a_folder_says_that_it_ignores_a_model_to_resume(tmp_path):
    model = driftwise.Classifier("sgd")
    driftwise.Stream(tmp_path, resume=model).close()
    with pytest.warns(UserWarning, match="`resume` is ignored"):
        driftwise.Stream(tmp_path, resume=model).close()
