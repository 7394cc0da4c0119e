"""What a model's owner asks of its page, in Chromium and in Firefox, against the predictions."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from both_browsers import Tab
from both_browsers import firefox as started_firefox
from browser import HOSTILE, SHARE, chromium, number, replay
from helpers import plain_frame
from marionette_driver import By, Wait
from servers import serving

import driftwise

WORST_DAY = "2024-01-20"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with started_firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture(scope="module")
def tabs(firefox):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        yield {"chromium": Tab.of_chromium(page), "firefox": Tab.of_firefox(firefox)}


@pytest.fixture(params=["chromium", "firefox"])
def tab(tabs, request):
    yield tabs[request.param]
    assert tabs[request.param].run("return faults") == []


@pytest.fixture(scope="module")
def address_of(tmp_path_factory):
    def write(result):
        result.report(path := tmp_path_factory.mktemp("page") / "report.html")
        return path.as_uri()

    return write


def with_days(table):
    return table.assign(day=table["at"].dt.strftime("%Y-%m-%d"))


def row_of(record):
    return int(number(re.search(r"row [\d,]+", record["when"])[0]))


@pytest.fixture(scope="module")
def payments(address_of):
    """Fraud shows only in the second half. The rows end at noon on a Monday."""
    generator, rows = np.random.default_rng(0), 28 * 400 + 200
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=rows, freq="216s")})
    frame["y"] = np.where(generator.random(rows) < 0.06, "fraud", "fine")
    shows = (frame.y == "fraud") & (frame.index > rows / 3)
    frame["x"] = (generator.normal(size=rows) + 2.5 * shows).round(3)
    frame["shop"] = generator.choice([HOSTILE, "plain"], rows)
    frame["email"] = "someone@private.example"
    frame.loc[rows - 300 :, "y"] = None
    options = {"time": "at", "positive": "fraud", "drop": ["email"]}
    result, table = replay(frame, alerts="24/d", **options)
    explained = replay(frame, alerts="24/d", explain=3, **options)[1]
    twice = replay(frame, alerts="48/d", **options)[1]
    table = with_days(table).assign(reasons=explained.reasons, twice=twice.alert)
    return address_of(result), table.astype({"alert": bool, "twice": bool})


def test_alerts_are_listed_and_counted_as_they_stand_now(tab, payments):
    address, table = payments
    tab.open(address)
    assert "holds rows of your data" in tab.text("#privacy")
    for alerts in (table[table.alert], table[table.alert & table.y.notna()]):
        listed = tab.records("#alert-rows")
        assert [row_of(one) for one in listed] == list(alerts.row[::-1][:5])
        for one, row in zip(listed, alerts[::-1].itertuples(), strict=False):
            assert one["outcome"] == ("not known yet" if pd.isna(row.y) else row.y)
            assert one["reasons"] == row.reasons != ""
            assert one["inputs"] == f"x {row.x:g} · shop {row.shop}"
            assert number(one["probability of fraud"]) == pytest.approx(row.p_fraud, abs=SHARE)
        tab.click("#alert-rows input")
    missed = table[(table.y == "fraud") & ~table.alert & table.prediction.notna()]
    lately = missed[missed.day >= tab.text("#misses label").split()[-1]]
    assert 0 < len(lately) < len(missed) / 4
    assert list(map(row_of, tab.records("#misses"))) == list(lately.nsmallest(5, "p_fraud").row)

    # The half day at the end is no whole one, in the rate or on the chart.
    latest, whole = tab.records("#raised")
    days = (table["at"].max() - table["at"][table.alert].min()) / pd.Timedelta(days=1)
    assert number(whole["alerts a day"]) == pytest.approx(table.alert.sum() / days, abs=0.07)
    tab.fill(".calendar select", "week")
    weeks, last = tab.drawn("Alerts, and how many"), table[table.day == "2024-01-29"]
    assert weeks["headings"][-1] == "2024-01-29"
    assert weeks["alerts"][-1] == pytest.approx(2 * last.alert.sum(), rel=0.02)
    assert (
        weeks["alerts"][-2] == table[table.day.between("2024-01-22", "2024-01-28")].alert.sum() / 7
    )
    assert tab.records("#lately .whole")[-1]["day from"] == "2024-01-29 (part)"

    _, same, twice = tab.records("#budgets")
    frauds = table[
        table.day.between(*re.findall(r"[\d-]{10}", latest["when"])) & (table.y == "fraud")
    ]
    assert number(same["share caught"]) == pytest.approx(frauds.alert.mean(), abs=SHARE)
    assert number(twice["share caught"]) == pytest.approx(frauds.twice.mean(), abs=0.05)
    assert number(whole["share caught"]) < frauds.alert.mean() - 0.1
    assert "set" not in tab.text("#attention").lower()

    tab.fill(".calendar select", "")
    tab.choose_dates("2024-01-15", "2024-01-17")
    rows, chosen = table[table.day.between("2024-01-15", "2024-01-17")], tab.records("#raised")[0]
    assert chosen["when"] == "chosen, 2024-01-15 to 2024-01-17"
    assert number(chosen["alerts a day"]) == pytest.approx(rows.alert.sum() / 3, abs=0.051)
    assert number(chosen["real"]) == (rows.alert & (rows.y == "fraud")).sum()
    by_day = {one["day"]: number(one["alerts"]) for one in tab.records("#lately .chosen")}
    assert by_day == rows.groupby("day").alert.sum().to_dict()
    own = missed[missed.index.isin(rows.index)].nsmallest(5, "p_fraud")
    assert list(map(row_of, tab.records("#misses"))) == list(own.row)
    assert "not of the range" in tab.text("#classes .undated")

    tab.fill(".calendar label:nth-of-type(3) input", "2024-01-10")
    assert "“From” is after “To”" in tab.text(".calendar .problem")
    assert tab.text(".in-view b") == "2024-01-15 to 2024-01-17"
    tab.fill(".calendar label:nth-of-type(3) input", "2024-01-16")
    assert tab.text(".calendar .problem") == ""


@pytest.fixture(scope="module")
def hires(address_of):
    """One input moves and goes back, and one moves for good. The first model learns nothing."""
    frame = plain_frame("regress", rows=4800)
    frame["at"] = pd.date_range("2024-01-01", periods=4800, freq="h")
    noise = np.random.default_rng(1).normal(size=(2, 4800))
    frame["back"] = noise[0] + 3 * frame.index.isin(range(1200, 2400))
    frame["stay"] = noise[1] + 3 * (frame.index >= 1500)
    frame.loc[frame["at"].dt.strftime("%F") == WORST_DAY, "y"] += 9
    result, table = replay(frame, time="at", model=["no-change", "fast"])
    watched, own = replay(frame, time="at")
    table = with_days(table)[1:].assign(miss=lambda rows: (rows.y - rows.prediction).abs())
    return address_of(result), address_of(watched), table, with_days(own)[1:]


def test_a_clear_winner_is_on_the_first_screen(tab, hires):
    address, _, table, challenger = hires
    tab.open(address)
    assert tab.text("#headline").endswith("Promote fast.")
    assert tab.bottom("#advice") < 600
    assert "Nothing needs attention" not in tab.text("#overview")
    words = re.search(r"latest ([\d,]+) rows its MAE is (\S+), against (\S+) ", tab.text("#advice"))
    rows, own, other = map(number, words.groups())
    misses = (challenger.y - challenger.prediction).abs()
    assert own == pytest.approx(misses[-int(rows) :].mean(), rel=1e-3)
    assert other == pytest.approx(table.miss[-int(rows) :].mean(), rel=1e-3)


def test_any_day_has_its_rows_and_no_invented_trend(tab, hires):
    _, address, _, table = hires
    tab.open(address)
    tab.click(".worst button")
    rows, day = tab.drawn("one by one"), table[table.day == WORST_DAY]
    places = [
        rows["headings"].index(f"row {one.row}, {one.at:%F %R}".removesuffix(" 00:00"))
        for one in day.itertuples()
    ]
    drawn = np.array([rows["actual"], rows["predicted"], *rows["90% interval"]])[:, places]
    assert drawn == pytest.approx(day[["y", "prediction", "lower", "upper"]].values.T, abs=1e-5)
    worst, misses = tab.records("#misses")[0], (day.y - day.prediction).abs()
    assert row_of(worst) == day.row[misses.idxmax()]
    assert number(worst["off by"]) == pytest.approx(misses.max(), rel=1e-3)

    tab.choose_dates("2024-03-05", "2024-03-05")
    means, day = tab.drawn("Predicted and actual"), table[table.day == "2024-03-05"]
    assert (means["headings"], len(means["levels"])) == (["2024-03-05"], 1)
    assert means["actual"] == pytest.approx([day.y.mean()])
    ends = np.ravel(means["90% interval"])
    assert ends == pytest.approx([day.lower.mean(), day.upper.mean()], abs=0.1)
    assert tab.drawn("one by one")["actual"] == pytest.approx(list(day.y), abs=1e-5)

    changes = {
        name: [one for one in tab.texts(".alarm") if f" {name} " in one[:9]]
        for name in ("back", "stay")
    }
    (back,), (stay,) = changes.values()
    assert re.search(r"It went back from 2024-04-(08|09|10).* went back", back)
    assert "still there" in stay


@pytest.fixture(scope="module")
def shops(address_of):
    """The smallest of twelve broke in the last week, and an input changed its unit in all."""
    generator, rows = np.random.default_rng(0), 12 * 12 * 120
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=rows, freq="10min")})
    sizes, is_late = 1 + np.arange(rows) % 12, frame["at"] >= "2024-04-23"
    frame["shop"], frame["x"] = [f"s{size}" for size in sizes], generator.normal(size=rows)
    frame["price"] = generator.normal(10, 1, rows) * np.where(frame["at"] >= "2024-04-05", 100, 1)
    noise = generator.normal(size=rows) * np.where(is_late & (sizes == 1), 5, 1)
    frame["y"] = sizes * (3 * frame.x + noise)
    result, table = replay(frame, time="at", by="shop")
    table = with_days(table)[12:].assign(miss=lambda rows: (rows.y - rows.prediction).abs())
    return address_of(result), table, result


def test_keys_go_by_now_and_each_finding_is_told_once_with_its_chart(tab, shops):
    address, table, result = shops
    tab.open(address)
    lately = table[table.day >= "2024-04-23"].groupby("shop").miss.mean()
    listed = tab.records("#keys .sorts")
    assert table.groupby("shop").miss.mean().idxmin() == "s1"
    assert [one["shop"] for one in listed] == ["s1", *lately.drop("s1").nlargest(9).index]
    assert number(listed[0]["MAE lately"]) == pytest.approx(lately["s1"], rel=1e-3)

    assert sum(one["feature"] == "price" for one in result.alarms) > 6
    assert sum("price" in one for one in tab.texts(".alarm")) == 1
    concerns = tab.texts("#attention li")
    assert [sum(name in one for one in concerns) for name in ("price", "s1 ")] == [1, 1]
    links = tab.attributes("#attention li a", "href")
    assert len(links) == len(concerns)
    for concern, link in zip(concerns, links, strict=True):
        assert re.search(r"\d times|from [\d.]+ to [\d.]+|against \d", concern)
        tab.click(f"#attention a[href='{link}']")
        tab.until(f"document.querySelector('{link} figure')?.checkVisibility()")

    tab.choose_dates("2024-02-01", "2024-02-10")
    chosen = table[table.day.between("2024-02-01", "2024-02-10")].groupby("shop").miss.mean()
    listed = {one["shop"]: number(one["MAE"]) for one in tab.records("#keys .sorts")}
    assert list(listed) == list(chosen.nlargest(10).index)
    assert list(listed.values()) == pytest.approx(list(chosen.nlargest(10)), rel=1e-3)


@pytest.fixture(scope="module")
def held(address_of):
    """A night whose labels are in another unit."""
    frame = plain_frame("regress", rows=3150)
    frame = frame.assign(y=frame.y + 20, at=pd.date_range("2024", periods=3150, freq="10min"))
    model = driftwise.evaluate(frame[:3000], "y", model="fast", time="at").model
    night = frame[3000:].assign(y=frame.y * 100)
    result = driftwise.evaluate(night, resume=model, predictions=True)
    return address_of(result), result.predictions.to_pandas()


def test_held_labels_are_not_called_missing(tab, held):
    address, said = held
    tab.open(address)
    assert number(tab.text("#held")) == said.suspect.count() == 150
    assert not re.search(
        "no label|waiting for labels|without labels|have stopped", tab.text("main")
    )
    assert sum("150 labels" in one for one in tab.texts("#overview li")) == 1


def test_the_live_page_outlasts_a_restart_and_keeps_its_sorting(tabs, tmp_path):
    options = ["--model", "fast", "--by", "shop", "--time", "at", "--task", "regress"]
    frame = plain_frame("regress", rows=240).assign(shop=["p1", "p2", "q"] * 80)
    frame["at"] = pd.date_range(pd.Timestamp.now("UTC"), periods=240, freq="min").astype(str)
    events = [{"id": at, "y": x.pop("y"), "x": x} for at, x in enumerate(frame.to_dict("records"))]
    with serving(tmp_path / "live", *options) as server:
        for tab in tabs.values():
            commands = tab.open(server.url).texts("#first-event pre")
            assert [shlex.split(one)[1] for one in commands] == [f"{server.url}/events"] * 2
        row, label = (json.loads(shlex.split(one)[-1]) for one in commands)
        assert row["x"].keys() == {"amount", "at", "shop"}
        assert [one.get("error") for one in server.send([row, label])] == [None, None]
        answers = server.send(events[:120])
        for tab in tabs.values():
            tab.open(server.url).fill("#keys input", "p")
            for _ in range(2):
                tab.click("#keys thead button")
            assert tab.texts("#keys tbody th") == ["p2", "p1"]
            assert tab.texts("#stale") == []
    for tab in tabs.values():
        tab.pass_time(61)
    for tab in tabs.values():
        tab.until("document.getElementById('stale').checkVisibility()")
        assert re.search("stale: it was made at .* does not answer", tab.text("#stale"))
    with serving(tmp_path / "live", *options, port=server.port) as server:
        answers += server.send(events[120:])
        misses = (frame.y[3:] - [one["prediction"] for one in answers[3:]]).abs()
        for tab in tabs.values():
            tab.pass_time(6)
        for tab in tabs.values():
            tab.until("document.querySelector('header').textContent.includes('241 rows')")
            assert (tab.texts("#keys tbody th"), tab.texts("#stale")) == (["p2", "p1"], [])
            worst = tab.records("#misses")[0]
            assert f"id {misses.idxmax()} " in worst["when"]
            assert number(worst["off by"]) == pytest.approx(misses.max(), rel=1e-3)


def test_firefox_draws_the_charts_and_gives_the_same_figures(firefox, tmp_path):
    frame = plain_frame(rows=2400).assign(at=pd.date_range("2024", periods=2400, freq="20min"))
    result, table = replay(frame, time="at")
    result.report(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri())

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def settle():
        ready = "html[data-ready]:not(:has([aria-busy]))"
        Wait(firefox, 60).until(lambda _: firefox.find_elements(By.CSS_SELECTOR, ready))

    settle()
    table = table.dropna(subset="prediction")
    errors = (table.y != table.prediction).groupby(table["at"].dt.strftime("%Y-%m-%d")).mean()
    find(".worst button").click()
    settle()
    day = find(".tip strong").text
    assert errors[day] == errors[:-1].max()  # the last day is too short to count
    assert number(find(".tip b").text) == pytest.approx(errors[day], abs=SHARE)
    before = find(".in-view b").text
    find(".frame").send_keys("+")
    settle()
    assert find(".in-view b").text != before
    assert find(".tip strong").text == day
    count_paths = """
        const count = (node) => [...node.querySelectorAll("*")].reduce(
            (sum, one) => sum + (one.shadowRoot ? count(one.shadowRoot) : one.tagName === "path"),
            0);
        return count(document.querySelector(".plot"));
    """
    assert firefox.execute_script(count_paths) > 4
