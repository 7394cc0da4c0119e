"""Fixtures of models in service: a daily job, a monitor, a live folder, and a wrong clock.

Run it once with a release's own code, naming the folder to fill. Beside each fixture lies what that
release went on to say.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from daily_rows import by_day, payments, rows_and_labels

import driftwise

DAYS, SAVED_DAYS, ROWS_A_DAY = 9, 8, 180
NOTES = {
    "fine": ["thanks for the lovely dinner last night", "rent for the flat in the old town"],
    "fraud": ["please send the gift cards right away", "urgent transfer to the new account"],
}
OPTIONS = {"id": "order", "time": "at", "label_time": "known", "positive": "fraud"}
EARLY_LABELS = 5  # of the last day's first rows, brought before that day
TYPO_SECONDS = 365 * 86_400


def noted_payments():
    frame, generator = payments(DAYS, ROWS_A_DAY), np.random.default_rng(1)
    kinds = np.where(generator.random(len(frame)) < 0.7, frame.y, "fine")
    return frame.assign(note=[generator.choice(NOTES[kind]) for kind in kinds])


def last_day():
    """Its rows, and every label that the saved days did not bring."""
    rows, labels = rows_and_labels(noted_payments())
    today = list(by_day(rows).values())[SAVED_DAYS]
    is_early = labels.order.isin(today.order[:EARLY_LABELS])
    return today, labels[(labels.known > today["at"].min()) & ~is_early]


def scored(rows):
    return rows.assign(score=(1 / (1 + (55 / rows.amount) ** 6)).round(4))


def _daily_job(folder, run, prepare, **options):
    """Each day brings its rows, with the labels that came until then."""
    folder.mkdir(parents=True)
    path, (rows, labels) = folder / "model.dw", rows_and_labels(noted_payments())
    days, (today, later_labels) = list(by_day(rows).values()), last_day()
    for part in (pd.concat(days[: SAVED_DAYS - 1]), days[SAVED_DAYS - 1]):
        given = {"resume": path} if path.exists() else OPTIONS | options
        run(prepare(part), "y", labels=labels[labels.known <= part["at"].max()], save=path, **given)
    driftwise.label(path, labels[labels.order.isin(today.order[:EARLY_LABELS])])
    result = run(
        prepare(today), resume=path, labels=later_labels, predictions=folder / "said.csv.gz"
    )
    (folder / "result.json").write_text(json.dumps(result.to_dict()) + "\n")


def live_events():
    """Those before the kill, and those after. Some labels come before their rows."""
    rows, labels = last_day()
    records = json.loads(rows.astype({"at": str}).to_json(orient="records"))[EARLY_LABELS:]
    truth = dict(zip(labels.order, labels.y, strict=True))
    row_events = [{"id": record.pop("order"), "x": record} for record in records]
    label_events = [{"id": one["id"], "y": truth[one["id"]]} for one in row_events]
    before = [*row_events[:100], *label_events[:60], *label_events[100:110]]
    return before, [*before[-20:], *row_events[100:], *label_events[60:100], *label_events[110:]]


def _live_folder(folder, model):
    """Closed once, for its earlier states, and then copied while open, as a kill leaves it."""
    live, (before, after) = folder / "live", live_events()
    with driftwise.Stream(live, resume=model) as stream:
        stream.process_many([*before[:50], before[-1]])
    with driftwise.Stream(live) as stream:
        stream.process_many(before)
        shutil.copytree(live, folder / "state")
        answers = stream.process_many(after)
        result = stream.result().to_dict()
    shutil.rmtree(live)
    (folder / "next.json").write_text(json.dumps({"answers": answers, "result": result}) + "\n")


def card_events(count):
    """The label says whether the card was used in the last twenty minutes."""
    generator, time, last, card, events = np.random.default_rng(0), 1_700_000_000, {}, 0, []
    for number in range(count):
        time += int(generator.exponential(120)) + 1
        card = card if generator.random() < 0.2 else int(generator.integers(100))
        is_repeat, last[card] = time - last.get(card, 0) < 1200, time
        events.append({"id": number, "x": {"at": time, "card": f"c{card}"}, "y": is_repeat})
    return events


def _wrong_clock(folder):
    """Event 1,000 of 1,050 is dated a year ahead."""
    events = card_events(1050)
    events[1000]["x"]["at"] += TYPO_SECONDS
    with driftwise.Stream(folder / "live", time="at") as stream:
        stream.process_many(events)
        driftwise.save(stream.result().model, folder / "model.dw")
    shutil.rmtree(folder / "live")


def make_deployed_fixtures(folder):
    _daily_job(folder / "daily", driftwise.evaluate, lambda rows: rows, alerts="10/d")
    _daily_job(folder / "monitor", driftwise.monitor, scored, score="score")
    _live_folder(folder / "stream", folder / "daily" / "model.dw")
    _wrong_clock(folder / "wrong-clock")


if __name__ == "__main__":
    make_deployed_fixtures(Path(sys.argv[1]))
