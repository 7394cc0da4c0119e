"""By default a command prints one screen, which hides nothing that is wrong."""

import json
import re
import subprocess
import textwrap

import numpy as np
import pandas as pd
import pytest
from helpers import COMMAND

import driftwise
from driftwise._report.brief import result_brief
from driftwise._report.challengers import challenger_advice
from driftwise._report.overview import cards, headline
from driftwise._report.screen import FAILURE, FINDING, WARNING, Line, fitted, troubles
from driftwise._report.terminal import as_text, result_parts

DAY = pd.Timedelta("1D")
BROKEN = [f"a column with quite a long name, number {place}" for place in range(12)]


def height(text):
    return sum(len(textwrap.wrap(line, 80)) or 1 for line in text.splitlines())


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.lognormal(3, 0.5, (4464, 12)).round(2), columns=BROKEN)
    rows["at"] = pd.date_range("2024-03-01", periods=4464, freq="10min")
    return rows.assign(y=1 * (random.random(4464) < 1 / (1 + (40 / rows[BROKEN[0]]) ** 3)))


@pytest.fixture
def folder(orders, tmp_path, monkeypatch):
    """With a sound model, and a night on which every column is in cents."""
    monkeypatch.chdir(tmp_path)
    orders[:4320].to_csv("month.csv", index=False)
    night = orders[4320:].copy()
    night[BROKEN] *= 100
    night.to_csv("night.csv", index=False)
    driftwise.evaluate("month.csv", "y", time="at", model="fast", save="m.dw", write_job="m.toml")
    return tmp_path


def test_a_sound_run_says_how_it_does_and_where_its_files_are(folder, cli_in_process):
    words = "evaluate month.csv --target y --time at --model fast --predictions p.csv --save n.dw"
    said = cli_in_process(*words.split(), "--report", "r.html")
    assert said.out.startswith("Health: ok.") and height(said.out + said.err) <= 10
    assert "below a simple baseline's" in said.out
    assert "the predictions to p.csv, the report to r.html, the model to n.dw" in said.out
    assert "Lately, by day" not in said.out and "Not shown" not in said.out
    assert "Lately, by day" in cli_in_process("inspect", "n.dw", "--verbose").out


def test_findings_that_do_not_fit_are_counted(folder, cli_in_process):
    said = cli_in_process("evaluate", "night.csv", "--resume", "m.dw", "--save", "m.dw")
    assert height(said.out + said.err) <= 24
    findings = json.loads(cli_in_process("inspect", "m.dw", "--json").out)["health"]["findings"]
    shown = re.findall(r"^  warning: ", said.out, re.MULTILINE)
    assert 0 < len(shown) < len(findings)
    count = int(re.search(r"Not shown: (\d+) more findings", said.out)[1])
    assert len(shown) + count == len(findings) + 1  # the held values
    assert findings[0]["message"] in said.out and "driftwise accept" in said.out
    assert re.search(r"Lately, .* baseline's", said.out)
    assert re.search(r"not shown: \d+ more warnings", said.err)
    whole = cli_in_process("inspect", "m.dw", "--verbose").out
    assert all(one["message"] in whole for one in findings)
    accepted = cli_in_process("accept", "m.dw").out
    assert height(accepted) <= 24 and "Not shown" in accepted


def test_a_refusal_fits_too_and_claims_no_file_that_it_did_not_write(folder):
    words = "evaluate night.csv --resume m.dw --save m.dw --report r.html --strict"
    done = subprocess.run(
        [*COMMAND, *words.split()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 3 and height(done.stdout) <= 24
    assert "Wrote the report to r.html.\n" in done.stdout and "nothing was saved" in done.stdout
    assert f"accident: the column {BROKEN[0]!r}" not in done.stdout  # a finding has said so


def test_a_job_file_may_ask_for_all(folder, cli_in_process):
    said = cli_in_process("run", "m.toml")
    assert "no new rows came" in said.err and "Wrote" not in said.out
    assert (
        height(said.out + said.err) <= 24 < height(cli_in_process("run", "m.toml", "--verbose").out)
    )
    (folder / "m.toml").write_text("verbose = true\n" + (folder / "m.toml").read_text())
    assert "Lately, by day" in cli_in_process("run", "m.toml").out


def test_a_forecast_is_compared_with_the_naive_one(tmp_path, cli_in_process):
    sold = np.random.default_rng(0).poisson(20, 200)
    pd.DataFrame({"day": range(200), "sold": sold}).to_csv(path := tmp_path / "s.csv", index=False)
    said = cli_in_process("forecast", path, "--target", "sold", "--time", "day", "--steps", 20)
    assert height(said.out + said.err) <= 12
    assert "than that of the naive forecast" in said.out and "--predictions OUT" in said.err


@pytest.mark.parametrize(
    "text", ["word " * 30, "word " * 3000, "x" * 5000, "界" * 900, "a\nb" * 90]
)
def test_no_text_overflows_the_screen_and_each_trouble_is_shown_or_counted(text):
    kinds = (FAILURE, FINDING, WARNING)
    lines = [one for kind in kinds for one in troubles([f"{text} mend it"] * 30, kind)]
    shown = fitted([Line("detail"), *lines], taken=3)
    whole = "\n".join(line.text for line in shown)
    assert height(whole.replace("界", "xx")) <= 21
    for kind in kinds:
        own = [line.text for line in shown if line.trouble == kind]
        assert own and all(one.endswith("mend it") for one in own)
        assert f"{30 - len(own)} more {kind}s" in whole


def test_a_lesser_finding_never_takes_the_place_of_a_failure():
    lines = [*troubles(["long " * 70] * 9, FAILURE), *troubles(["short"], FINDING, after=9)]
    assert "short" not in [line.text for line in fitted(lines)]


@pytest.mark.parametrize(("whole", "lately"), [("better", "worse"), ("worse", "better")])
def test_the_terminal_advises_on_a_challenger_as_the_report_does(orders, whole, lately):
    result = driftwise.evaluate(orders[:600], "y", time="at", model=["fast", "sgd"])
    summary = result.to_dict()
    summary["challengers"][0]["verdict"] = whole
    summary["challengers"][0]["lately"]["verdict"] = lately
    (advice,) = challenger_advice(summary)
    for text in (str(result_brief(summary)), as_text(result_parts(summary))):
        assert advice.advice in text
        assert ("driftwise promote" in text) == (lately == "better")


def brief_of(result):
    return "\n".join(line.text for line in fitted(result_brief(result.to_dict())))


def test_a_small_key_that_broke_lately_is_named_though_the_whole_is_ok():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=8640, freq="10min")})
    rows["shop"] = random.choice(["a", "b", "tiny"], len(rows), p=[0.49, 0.49, 0.02])
    rows["x"] = random.normal(size=len(rows))
    is_broken = (rows.shop == "tiny") & (rows["at"] >= "2024-04-23")
    rows["y"] = 5 * rows.x + random.normal(size=len(rows)) * np.where(is_broken, 6, 1)
    result = driftwise.evaluate(rows, "y", time="at", by="shop", model="fast")
    assert result.health["status"] == "ok"
    assert result.health["message"].startswith("It does as well as usual, but for 1 key:")
    for text in (brief_of(result), as_text(result_parts(result.to_dict()))):
        assert "has risen for 1 of 3 keys: tiny" in text
    shown = cards(result.to_dict())
    assert (shown[0].answer, shown[0].tone) == ("OK, but for 1 key", "bad")
    assert "beats" not in headline(shown)


@pytest.fixture(scope="module")
def hires():
    hours = np.arange(24 * 129)
    rows = pd.DataFrame({"id": hours, "x": np.random.default_rng(0).normal(size=len(hours))})
    rows["at"] = pd.date_range("2012-03-13 04:00", periods=len(hours), freq="h")
    return rows.assign(y=100 + 20 * rows.x + 10 * np.sin(hours), known=rows["at"] + DAY)


@pytest.mark.parametrize("is_apart", [False, True])
@pytest.mark.parametrize("is_held", [False, True])
def test_held_labels_are_not_called_missing_on_later_nights(hires, tmp_path, is_held, is_apart):
    path, rows, first = tmp_path / "m.dw", hires.copy(), 24 * 125
    rows.loc[first : first + 23, "y"] *= 100 if is_held else np.nan

    def run(start, end, **options):
        table = rows[start:end]
        if is_apart:
            table = table.drop(columns=["y", "known"])
            labels = rows[max(start - 24, 0) : end - 24][["id", "y", "known"]].dropna()
            options |= {"labels": labels} if len(labels) else {}
        return brief_of(driftwise.evaluate(table, save=path, **options))

    run(0, first, target="y", id="id", time="at", label_time="known", model="fast")
    said = [run(start, start + 24, resume=path) for start in range(first, len(rows), 24)]
    assert ("24 values are held" in said[-1]) == is_held
    assert any("Labels have" in one for one in said) != is_held


@pytest.mark.parametrize("estimate", ["median", "mean"])
def test_health_names_the_baseline_of_a_quantity(hires, estimate):
    result = driftwise.evaluate(hires[["x", "y"]], "y", model="fast", estimate=estimate)
    assert f"below a simple baseline's (the recent {estimate})." in brief_of(result)


def test_alerts_are_told_for_now_and_sets_are_left_to_verbose(orders, tmp_path):
    rows = orders[["at", BROKEN[1]]].assign(y=1 * (np.random.default_rng(1).random(4464) < 0.04))
    path = tmp_path / "p.csv"
    result = driftwise.evaluate(rows, "y", time="at", model="fast", alerts="20/d", predictions=path)
    week = pd.read_csv(path)[-7 * 144 :]
    real, sought = week.actual[week.alert].sum(), week.actual.sum()
    said = brief_of(result)
    assert f"2024-03-25 to 2024-03-31, it raised {week.alert.sum() / 7:.1f} a day" in said
    assert f"caught {real} of {sought} " in said
    assert "Sets held" not in said and "Sets held" in as_text(result_parts(result.to_dict()))


def test_a_new_stream_counts_no_waiting_rows(tmp_path):
    with driftwise.Stream(tmp_path / "live", model="fast") as stream:
        assert not any("0 rows" in card.detail for card in cards(stream.result().to_dict()))
