"""The top of the report: how good, against what, how it has gone lately, and what to look at."""

import datetime
from typing import Any, NamedTuple

from driftwise._learners.catalogue import BASELINES, OUTSIDE
from driftwise._monitor.metrics import trail
from driftwise._report.sentences import (
    alarm_words,
    beats_chance,
    figure,
    loss_name,
    moment,
    rare_class,
)
from driftwise._report.stretches import Stretches
from driftwise._report.trend import trend_of
from driftwise._results.course import BLIND_ROWS

GOOD, BAD, PLAIN = "good", "bad", "plain"
_TOLD_ALARMS = 3
_TOLD_WARNINGS = 40
_TOLD_KEYS = 3
_FEW_LABELS = 100  # a share from fewer is uncertain by ten points
_MANY_BLIND = 0.01  # of the labelled rows; fewer move the error by under a point
_LONG_AGO = 1 / 3  # of the rows; a rise before then is no answer to "lately"
_DAYS_WITHOUT_CLOCK = 14 * 86_400  # over a longer run, the time of day is clutter


class Card(NamedTuple):
    name: str
    question: str
    answer: str
    detail: str
    tone: str = PLAIN
    clause: str = ""  # its part of the headline


class Concern(NamedTuple):
    text: str
    target: str = ""  # the id of what shows more


def model_name(summary: dict[str, Any], model: dict[str, Any]) -> str:
    """With what a baseline does, which its name does not tell."""
    regress = summary["task"] == "regress"
    return {
        "majority": "always the mean" if regress else "always the commonest class",
        "no-change": "repeating the last value" if regress else "repeating the last label",
        OUTSIDE: "the monitored model",
    }.get(model["name"], str(model["name"]))


def place_words(place: float, whole: Stretches, is_dated: bool) -> str:
    if not is_dated:
        return f"row {place:,.0f}"
    time = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=place)
    is_long = whole.ends.max() - whole.starts.min() > _DAYS_WITHOUT_CLOCK
    return time.date().isoformat() if is_long else time.isoformat(" ", "minutes")


def _quality(summary: dict[str, Any]) -> Card:
    lead, question = summary["models"][0], "How good is it?"
    loss, labelled = lead[loss_name(summary)], f"{lead['scored']:,} labelled rows"
    if loss is None:
        clause = "No row has been scored yet, so the model cannot be judged"
        detail = f"It takes labels to tell. Rows without one: {summary['unlabelled']['rows']:,}."
        return Card("quality", question, "Not known yet", detail, PLAIN, clause)
    if summary["task"] == "regress":
        detail = f"is how far a prediction was off, on average over {labelled} (the MAE)."
        if lead["mean_width"] is not None:
            detail += f" Its intervals held {figure(lead['coverage'], True)} of the actual values."
        return Card("quality", question, figure(loss), detail)
    if lead.get("alert_recall") is not None:
        detail = (
            f"of the {summary.get('positive')} rows were caught by its {lead['alerts']:,} alerts. "
            f"Of the alerts with labels, {figure(lead['alert_precision'], True)} were right."
        )
        if "cost" in lead:
            detail += f" Alerts and misses cost {figure(lead['cost'])}."
        return Card("quality", question, figure(lead["alert_recall"], True), detail)
    if rare := rare_class(summary):
        precision = lead["classes"][rare]["average_precision"] or 0
        detail = (
            f"is its average precision for {rare}: 1 if it ranks every such row above all others. "
            f"The class is rare, so the error of {figure(loss, True)} says little."
        )
        return Card("quality", question, f"{precision:.3f}", detail)
    detail = f"of its answers were wrong, over {labelled} (the error)."
    return Card("quality", question, figure(loss, True), detail)


def _against_chance(lead: dict[str, Any], rare: str) -> Card:
    precision, share, is_better = beats_chance(lead, rare)
    return Card(
        "baseline",
        "Against what?",
        f"{precision / share:,.{0 if precision >= 10 * share else 1}f} × chance",
        f"Its average precision for {rare} is {precision:.3f}. Picking rows at random would give "
        f"{share:.3g}, the share of such rows.",
        GOOD if is_better else BAD,
        f"It finds {rare} {'better' if is_better else 'not clearly better'} than chance",
    )


def _best_baseline(summary: dict[str, Any], models: list[dict[str, Any]]) -> dict[str, Any] | None:
    name = loss_name(summary)
    scored = [one for one in models[1:] if one["name"] in BASELINES and one[name] is not None]
    return min(scored, key=lambda one: one[name], default=None)


def _comparison(summary: dict[str, Any]) -> Card | None:
    lead, name, question = summary["models"][0], loss_name(summary), "Against what?"
    if lead[name] is None:
        return None
    if rare := rare_class(summary):
        return _against_chance(lead, rare)
    as_share, best = name == "error", _best_baseline(summary, summary["models"])
    if best is None or "beats_baselines" not in lead:
        detail = "No simple rule was run beside it. A replay with driftwise evaluate runs two."
        said = f"is wrong on {figure(lead[name], True)} of rows"
        clause = f"It {said if as_share else f'is off by {figure(lead[name])} on average'}"
        return Card("baseline", question, "Not compared", detail, PLAIN, clause)
    detail = (
        f"than the best simple rule, {model_name(summary, best)}, which is "
        f"{'wrong on' if as_share else 'off by'} {figure(best[name], as_share)}"
        f"{' of rows' * as_share}."
    )
    if lead["beats_baselines"]:
        answer = f"{1 - lead[name] / best[name]:.0%} less error"
        return Card("baseline", question, answer, detail, GOOD, "It beats the simple rules")
    answer = "No better"
    if not lead["ties_baselines"] and best[name]:
        answer = f"{lead[name] / best[name] - 1:,.0%} more error"
    return Card("baseline", question, answer, detail, BAD, "It does no better than a simple rule")


def _lately(summary: dict[str, Any], whole: Stretches, is_dated: bool) -> Card | None:
    question, is_rare = "Better or worse lately?", bool(rare_class(summary))
    if summary["models"][0][loss_name(summary)] is None:
        return None
    sums, as_share = whole.sums.T, summary["task"] == "classify" and not is_rare
    noun = "log loss" if is_rare else "error" if as_share else "MAE"
    losses = sums[trail.LOG_LOSS if is_rare else trail.LOSS]
    has_answers = sums[BLIND_ROWS] < sums[trail.ROWS] / 2
    trend = trend_of(losses, sums[trail.WEIGHT] * has_answers, sums[trail.ROWS])
    if trend is None:
        return Card("trend", question, "Too early to say", "There are too few labels for a trend.")
    detail = (
        f"Its {noun}{', which judges its probabilities,' * is_rare} was "
        f"{figure(trend.last, as_share)} in the last tenth of the labelled rows, "
        f"from {place_words(whole.starts[trend.first], whole, is_dated)}. Usually it is "
        f"{figure(trend.usual, as_share)} ± {figure(trend.variation, as_share)}."
    )
    if trend.direction > 0:
        return Card("trend", question, "Worse", detail, BAD, "has lately got worse")
    # A rise that has lasted half the run has become what is usual, so the trend misses it.
    rises = [
        one
        for one in summary["alarms"]
        if one["kind"] == "error" and not one["ended"] and one["row"] > _LONG_AGO * summary["rows"]
    ]
    for rise in [] if is_rare or "by" in summary or trend.direction else rises[:1]:
        if trend.last > (rise["loss_before"] + rise["loss_after"]) / 2:
            detail = (
                f"Its {noun} rose from {figure(rise['loss_before'], as_share)} around "
                f"{moment(rise)}, and was {figure(trend.last, as_share)} in the last tenth of the "
                "labelled rows."
            )
            return Card("trend", question, "Worse", detail, BAD, "is worse than it was")
    if trend.direction:
        return Card("trend", question, "Better", detail, GOOD, "has lately got better")
    return Card("trend", question, "Steady", detail, PLAIN, "is holding steady")


def _expectation(summary: dict[str, Any]) -> Card | None:
    waiting, outlook = summary["unlabelled"], summary["models"][0]["outlook"]
    as_share = summary["task"] == "classify"
    noun = "error" if as_share else "MAE"
    has_limit = outlook["limit"] is not None and not (as_share and outlook["limit"] >= 1)
    is_telling = waiting["rows"] >= _FEW_LABELS or not has_limit
    if waiting["expected_loss"] is not None and summary["models"][0]["scored"] and is_telling:
        is_doubted = any(
            one["kind"] != "error" and one["hurt"] is None for one in summary["alarms"]
        )
        detail = (
            f"is the {noun} to expect on the {waiting['rows']:,} rows that have no label yet, if "
            f"{waiting['assumes']}." + " An alarm puts that in doubt." * is_doubted
        )
        return Card("next", "What to expect?", figure(waiting["expected_loss"], as_share), detail)
    if not has_limit:
        return None
    detail = (
        f"is the limit on the {noun} of the next {outlook['block_size']:,} labels. On any stream, "
        f"about {outlook['confidence']:.0%} of such limits hold in the long run; "
        f"{outlook['blocks'] - outlook['exceeded']:,} of {outlook['blocks']:,} have so far."
    )
    return Card("next", "What to expect?", f"≤ {figure(outlook['limit'], as_share)}", detail)


def cards(summary: dict[str, Any], whole: Stretches, is_dated: bool) -> list[Card]:
    lately = _lately(summary, whole, is_dated)
    return list(
        filter(None, (_quality(summary), _comparison(summary), lately, _expectation(summary)))
    )


def headline(shown: list[Card]) -> str:
    told = [card for card in shown if card.clause]
    is_mixed = len({card.tone == BAD for card in told}) > 1
    return (", but " if is_mixed else ", and ").join(card.clause for card in told) + "."


def alarm_title(alarm: dict[str, Any], summary: dict[str, Any]) -> str:
    """An input's name keeps its own case."""
    words = alarm_words(alarm)
    if alarm["kind"] == "error":
        words = words.replace("loss", "MAE" if summary["task"] == "regress" else "error", 1)
    return words if alarm["kind"] == "input" else words[0].upper() + words[1:]


def harm_words(alarm: dict[str, Any], as_share: bool) -> str:
    before, after = (figure(alarm[f"loss_{side}"], as_share) for side in ("before", "after"))
    if alarm["hurt"] is None:
        return "Labels have not yet shown whether it hurts."
    return f"The {'error' if as_share else 'MAE'} went from {before} to {after}."


def _alarm_concerns(summary: dict[str, Any]) -> list[Concern]:
    pressing = [
        (number, alarm)
        for number, alarm in enumerate(summary["alarms"], 1)
        if not alarm["ended"] and alarm["hurt"] is not False
    ]
    concerns = [
        Concern(
            f"{alarm_title(alarm, summary)}, from {moment(alarm)}. "
            + harm_words(alarm, summary["task"] == "classify"),
            f"alarm-{number}",
        )
        for number, alarm in pressing[:_TOLD_ALARMS]
    ]
    if (more := len(pressing) - _TOLD_ALARMS) > 0:
        concerns.append(Concern(f"Further alarms that hurt, or may: {more:,}.", "alarms"))
    return concerns


def _key_concerns(summary: dict[str, Any]) -> list[Concern]:
    name, losers = loss_name(summary), []
    for entry in [] if rare_class(summary) else summary.get("keys", []):
        lead, best = entry["models"][0], _best_baseline(summary, entry["models"])
        if best and lead["scored"] >= _FEW_LABELS and (lead[name] or 0) > best[name]:
            losers.append((best[name] - lead[name], entry["key"]))
    if not losers:
        return []
    worst = ", ".join(key for _, key in sorted(losers)[:_TOLD_KEYS])
    count = f"{len(losers):,} of the {len(summary['keys']):,} keys"
    lead_in = ", most of all" if len(losers) > _TOLD_KEYS else ":"
    return [Concern(f"A simple rule does better for {count}{lead_in} {worst}.", "keys")]


def concerns(summary: dict[str, Any], neglected: list[str]) -> list[Concern]:
    lead = summary["models"][0]
    found = [*_alarm_concerns(summary), *_key_concerns(summary)]
    found += [Concern(text, "classes") for text in neglected]
    found += [
        Concern(f"The {entry['bound'].replace('_', ' ')} bound did not hold.", "audit")
        for entry in lead["audit"]
        if not entry["held"]
    ]
    if summary["task"] == "classify" and lead["before_any_label"] > max(
        _MANY_BLIND * lead["scored"], _FEW_LABELS
    ):
        found.append(
            Concern(
                f"{lead['before_any_label']:,} rows came before any label, so the model could not "
                "answer them. They count as wrong, which makes the overall figures look worse."
            )
        )
    if 0 < lead["scored"] < _FEW_LABELS:
        found.append(Concern(f"With {lead['scored']:,} labelled rows, every figure is rough."))
    return found + [Concern(f"Warning: {text}.") for text in summary["warnings"][:_TOLD_WARNINGS]]
