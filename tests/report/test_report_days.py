"""The report by the calendar: its days, ranges, zoom and rankings, against the predictions."""

import re

import browser
import numpy as np
import pandas as pd
import pytest
from browser import (
    SHARE,
    Reader,
    answer,
    chart,
    data_in,
    in_view,
    number,
    reading,
    records,
    replay,
    tooltip,
)
from helpers import ROOT, plain_frame

import driftwise

ZONE, BAD_DAY = "America/New_York", "2024-04-17"
tab, reader = browser.tab, browser.reader


@pytest.fixture(scope="module")
def hires():
    """Hours across a change of the clocks, with a bad evening that is the next day in UTC."""
    frame = plain_frame("regress", rows=2400)
    frame["at"] = pd.date_range("2024-02-20 05:00", periods=2400, freq="h", tz="UTC")
    local = frame["at"].dt.tz_convert(ZONE)
    frame["kind"] = np.where(frame.c > 0.5, "noisy", "calm")
    frame["y"] += 20 + (frame.kind == "noisy") * np.random.default_rng(1).normal(0, 2, 2400)
    days = local.dt.strftime("%Y-%m-%d")
    frame.loc[(days == BAD_DAY) & (local.dt.hour >= 20), "y"] += 15
    options = {"estimate": "mean", "quantiles": [0.1, 0.9], "model": ["fast", "sgd"]}
    result, table = replay(frame, time="at", timezone=ZONE, **options)
    return result, table.assign(day=days, miss=(table.y - table.prediction).abs())


def rmse(misses):
    return np.sqrt((misses**2).mean())


def peak_of(frame):
    """The heading of the first line's highest point."""
    return frame.evaluate(
        """frame => {
            const { series, heading } = [...charts].find((one) => one.frame === frame).shown;
            return heading(series[0].y.indexOf(Math.max(...series[0].y)));
        }"""
    )


@pytest.mark.parametrize("width", [360, 1300])
def test_the_worst_local_day_is_the_peak_on_any_screen_and_in_the_terminal(reader, hires, width):
    result, table = hires
    page = reader.open(result._page(), width=width)
    worst = table.groupby("day").miss.agg(rmse).nlargest(5)
    listed = records(page.locator(".worst"))
    assert [row["day"][:10] for row in listed] == list(worst.index)
    assert listed[0]["day"] == f"{BAD_DAY} Wednesday"
    assert [number(row["RMSE"]) for row in listed] == pytest.approx(list(worst), rel=1e-3)
    assert ", ".join(f"{row['day'][:10]} ({row['RMSE']})" for row in listed) in repr(result)
    assert peak_of(chart(page, "(RMSE), by day")) == BAD_DAY
    assert f"({ZONE})" in page.inner_text("header")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_any_range_and_period_has_its_figures(reader, hires):
    result, table = hires
    page = reader.open(result._page())
    span, figures = in_view(page)
    assert span == f"{table.day.min()} to {table.day.max()}"
    assert figures["RMSE"] == answer(page, "quality")
    best = min(one["mae"] for one in result.models[2:])
    assert figures["best simple rule's MAE"] == f"{best:.4g}"

    page.get_by_label("From").fill("2024-03-09")
    page.get_by_label("To", exact=True).fill("2024-03-20")
    rows, (span, figures) = table[table.day.between("2024-03-09", "2024-03-20")], in_view(page)
    assert (span, number(figures["rows"])) == ("2024-03-09 to 2024-03-20", 12 * 24 - 1)
    shown = [number(figures[name]) for name in ("MAE", "RMSE", "mean actual", "in their interval")]
    held = rows.y.between(rows.lower, rows.upper).mean()
    assert shown == pytest.approx([rows.miss.mean(), rmse(rows.miss), rows.y.mean(), held], 1e-3)
    last_label = (table.y - table.y.shift()).abs()[rows.index].mean()
    mean_so_far = (table.y - table.y.expanding().mean().shift()).abs()[rows.index].mean()
    rough = figures["best simple rule's MAE"]
    assert rough.startswith("≈")
    assert number(rough) == pytest.approx(min(last_label, mean_so_far), rel=0.03)
    worst = rows.groupby("day").miss.agg(rmse).idxmax()
    assert records(page.locator(".worst"))[0]["day"].startswith(worst)

    page.get_by_label("To", exact=True).fill("2024-03-09")
    span, figures = in_view(page)
    assert span == "2024-03-09"
    assert number(figures["MAE"]) == pytest.approx(table[table.day == span].miss.mean(), rel=1e-3)

    page.locator("#over-time").get_by_role("button", name="All", exact=True).click()
    for period, span in (
        ("week", "2024-02-26 to 2024-03-03"),
        ("month", "2024-03-01 to 2024-03-31"),
    ):
        page.locator(".calendar select").select_option(period)
        heading, values = reading(chart(page, f"(MAE), by {period}"), "Home", "ArrowRight")
        rows = table[table.day.between(*span.split(" to "))]
        assert (heading, number(values["rows"])) == (span, len(rows))
        assert number(values["fast"]) == pytest.approx(rows.miss.mean(), rel=1e-3)


def test_means_quantiles_challengers_and_segments_have_their_views(reader, hires):
    result, table = hires
    page, table = reader.open(result._page()), table.dropna(subset="prediction")
    said, actual = map(number, page.inner_text("#totals p").split(", and"))
    assert [said, actual] == pytest.approx([table.prediction.sum(), table.y.sum()], abs=0.5)
    for row in records(page.locator("#quantiles")):
        given = table.dropna(subset=row["quantile"])
        under = (given.y < given[row["quantile"]]).mean()
        assert number(row["under it"]) == pytest.approx(under, abs=SHARE)
    heading, values = reading(chart(page, "under each quantile, by week"), "End", "ArrowLeft")
    week = table[table.day.between(*heading.split(" to "))]
    assert number(values["q0.9"]) == pytest.approx((week.y < week["q0.9"]).mean(), abs=SHARE)

    inputs = hires[1][["a", "b", "c", "d", "y", "at", "kind"]]
    _, alone = replay(inputs, time="at", timezone=ZONE, estimate="mean", model="sgd")
    misses = (alone.y - alone.prediction)[1:]
    (challenger,) = records(page.locator("#challengers"))
    assert number(challenger["its RMSE"]) == pytest.approx(rmse(misses), rel=1e-3)
    assert challenger["that of fast"] == answer(page, "quality")
    page.locator(".worst button").first.click()
    heading, values = tooltip(chart(page, "(RMSE)"))
    assert heading == BAD_DAY
    assert number(values["sgd"]) == pytest.approx(rmse(misses[hires[1].day == BAD_DAY]), rel=1e-3)

    segments = records(page.locator("#segments"))
    assert [row["segment"] for row in segments] == ["kind = noisy", "kind = calm"]
    noisy = table[
        (table.kind == "noisy") & (table["at"] >= pd.Timestamp(segments[0]["since"], tz=ZONE))
    ]
    assert 100 <= len(noisy) < 200
    noisy = rmse(noisy.miss)
    assert number(segments[0]["RMSE"]) == pytest.approx(noisy, rel=0.05)


def days_in_view(page):
    first, last = pd.to_datetime(in_view(page)[0].split(" to "))
    return (last - first).days


def test_zoom_keeps_the_point_that_was_clicked(reader, hires):
    page = reader.open(hires[0]._page())
    frame = chart(page, "(RMSE)")
    frame.click(position={"x": 150, "y": 100})
    chosen, _ = tooltip(frame)
    assert chosen < "2024-03-10"
    page.keyboard.press("+")
    assert days_in_view(page) == pytest.approx(50, abs=2)
    for _ in range(2):
        page.locator("#over-time").get_by_label("Zoom in").click()
    assert days_in_view(page) == pytest.approx(12, abs=2)
    assert tooltip(frame)[0] == chosen
    page.locator(".reset").first.click()
    assert days_in_view(page) == 100


def test_a_finger_chooses_drags_and_pinches(reader, hires):
    phone = Reader(reader.browser, reader.path, has_touch=True)
    page = phone.open(hires[0]._page(), width=400)
    frame, session = chart(page, "(RMSE)"), page.context.new_cdp_session(page)
    frame.tap(position={"x": 300, "y": 100})
    chosen, _ = tooltip(frame)
    page.locator("#over-time").get_by_label("Zoom in").tap()
    assert (tooltip(frame)[0], days_in_view(page)) == (chosen, pytest.approx(50, abs=2))

    def touch(*fingers):
        """Each goes from one share of the chart's width to another."""
        frame.scroll_into_view_if_needed()
        box = phone.settled().locator(".plot").first.bounding_box()
        for step, kind in enumerate(["touchStart", "touchMove", "touchMove"]):
            shares = (first + (last - first) * step / 2 for first, last in fingers)
            points = [{"x": box["x"] + one * box["width"], "y": box["y"] + 100} for one in shares]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch((0.4, 0.8))
    assert days_in_view(page) == pytest.approx(25, abs=3)
    touch((0.45, 0.3), (0.65, 0.8))
    assert days_in_view(page) == pytest.approx(10, abs=2)
    assert phone.faults == []
    page.close()


def payments_of(seed):
    """Labels take five days. One shop has little fraud, and so a low error, but it is not found."""
    generator, rows = np.random.default_rng(seed), 24_000
    frame = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=rows, freq="144s")})
    frame["shop"] = generator.choice(["a", "b", "blind"], rows)
    frame["x"] = generator.normal(size=rows)
    chance = np.where(frame.shop == "blind", 0.008, 1 / (1 + np.exp(6 - 2.5 * frame.x)))
    frame["y"] = np.where(generator.random(rows) < chance, "fraud", "fine")
    frame.loc[frame["at"] >= "2024-04-07", "y"] = None
    return frame, {"time": "at", "delay": "5d", "positive": "fraud"}


@pytest.fixture(scope="module")
def payments():
    return payments_of(0)


def test_what_another_budget_would_catch_is_what_a_replay_with_it_catches():
    """A week has only some twenty frauds caught, so six weeks are pooled."""
    told, found = np.zeros((2, 2))
    for frame, options in map(payments_of, range(6)):
        budgets = replay(frame, alerts="10/d", **options)[0].to_dict()["review"]["budgets"]
        told += [one["recall"] for one in budgets[::2]]
        frauds = (frame["at"] >= "2024-03-31") & (frame.y == "fraud")
        found += [
            replay(frame, alerts=one, **options)[1].alert[frauds].mean() for one in ("5/d", "20/d")
        ]
    np.testing.assert_allclose(told, found, rtol=0.1)


def test_alerts_are_told_as_a_reviewer_counts_them(reader, payments):
    frame, options = payments
    result, table = replay(frame, alerts="10/d", **options)
    page, table = reader.open(result._page()), table[table["at"] >= "2024-03-06"]
    lately, whole = records(page.locator("#raised"))
    assert lately["when"] == "lately, 2024-03-31 to 2024-04-06"
    latest = table[(table["at"] >= "2024-03-31") & table.y.notna()]
    # The first day with alerts is only a part of one.
    opened = table["at"][table.alert.astype(bool)].min()
    length = (table["at"].max() - opened) / pd.Timedelta(days=1)
    for row, rows, days in ((lately, latest, 7), (whole, table, length)):
        alerts, frauds = rows[rows.alert.astype(bool)], (rows.y == "fraud").sum()
        real = (alerts.y == "fraud").sum()
        assert number(row["alerts a day"]) == pytest.approx(len(alerts) / days, abs=0.051)
        counts = [number(row[name]) for name in ("with labels", "real", "fraud rows")]
        assert counts == [alerts.y.count(), real, frauds]
        assert number(row["share caught"]) == pytest.approx(real / frauds, abs=SHARE)
    assert answer(page, "alerts") == f"{lately['alerts a day']} a day"
    half, same, twice = records(page.locator("#budgets"))
    caught = whole["share caught"]
    assert caught == answer(page, "quality") == in_view(page)[1]["share caught"]
    assert same["share caught"] == lately["share caught"]
    for row, budget in zip((half, twice), result.to_dict()["review"]["budgets"][::2], strict=True):
        assert number(row["share caught"]) == pytest.approx(budget["recall"], abs=SHARE)
    said = " ".join(repr(result).split())
    assert all(" ".join(row.values()) in said for row in (lately, whole, half, twice))
    recall = records(page.locator("#classes .stacks"))[1]["recall"]
    assert f"The recall of {recall} in the table of classes is not of" in page.inner_text(
        "#recalls"
    )
    missed = table[(table.y == "fraud") & ~table.alert.astype(bool)].groupby(table["at"].dt.date)
    assert number(records(page.locator(".worst"))[0]["fraud rows missed"]) == missed.size().max()


def test_keys_are_ranked_by_what_their_alerts_caught(reader, payments):
    frame, options = payments
    result, table = replay(frame, alerts="4/d", by="shop", **options)
    page = reader.open(result._page())
    frauds = table[(table.y == "fraud") & table.prediction.notna()].astype({"alert": bool})
    caught = frauds.groupby("shop").alert.mean().sort_values()
    errors = {one["key"]: one["models"][0]["error"] for one in result.to_dict()["keys"]}
    listed = records(page.locator("#keys .sorts"))
    assert [row["shop"] for row in listed] == list(caught.index)
    assert listed[0]["shop"] == min(errors, key=errors.get) == "blind"
    assert [number(row["share caught"]) for row in listed] == pytest.approx(list(caught), abs=SHARE)
    assert re.search(rf"─\s+blind +[\d,]+ +{listed[0]['share caught']}", repr(result))
    first, last = re.search(r"“Lately” is (\S+) to (\S+)\.", page.inner_text("#keys")).groups()
    latest = frauds.set_index("at")[first:last].groupby("shop").alert.mean()[caught.index]
    shown = [number(row["share caught lately"]) for row in listed]
    assert shown == pytest.approx(list(latest), abs=SHARE)
    assert in_view(page.locator("#chosen"))[1]["share caught"] == listed[0]["share caught"]


def test_the_days_of_a_model_from_an_earlier_release_add_up_to_its_past(reader):
    folders = sorted((ROOT / "tests" / "fixtures").glob("v[12]/used/*/next.csv.gz"))
    results = (driftwise.evaluate(one, resume=one.with_name("model.dw")) for one in folders)
    result = next(one for one in results if one.periods)
    html, lead = result._page(), result.models[0]
    assert data_in(html)["whole"]["days"]["inexact"]
    page = reader.open(html)
    name, title = ("mae", "MAE") if result.task == "regress" else ("error", "error")
    assert number(in_view(page)[1][title]) == pytest.approx(lead[name], rel=1e-3, abs=SHARE)
    days = page.locator("#over-time .worst button").all_inner_texts()
    assert [day for day in days if day < result.periods[0]["start"]] == []
