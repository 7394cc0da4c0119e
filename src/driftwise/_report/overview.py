"""The top of the report: its health, how good, against what, and what to look at."""

import datetime
from typing import Any, NamedTuple

from driftwise._learners.catalogue import BASELINES, OUTSIDE
from driftwise._report.reviewing import per_words
from driftwise._report.sentences import (
    alarm_losses,
    beats_chance,
    days_words,
    is_uncompared,
    moment,
    rate_words,
    waiting_words,
)
from driftwise._report.stretches import Stretches
from driftwise._results.alarms import alarm_words
from driftwise._results.figures import apart, counted, figure
from driftwise._results.measures import loss_name, rare_class

GOOD, BAD, PLAIN = "good", "bad", "plain"
_HEALTH_WORDS = {
    "ok": ("OK", GOOD, "It is doing as well as usual"),
    "unknown": ("Unknown", PLAIN, "Its health is unknown"),
    "warning": ("Warning", BAD, "Something has changed, and needs a look"),
    "failing": ("Failing", BAD, "It is failing"),
}
FEW_LABELS = 100  # a share from fewer is uncertain by ten points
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
    severity: str = ""


def model_name(summary: dict[str, Any], model: dict[str, Any]) -> str:
    """With what a baseline does, which its name does not tell."""
    is_regression = summary["task"] == "regress"
    return {
        "majority": f"always the {summary.get('estimate')}"
        if is_regression
        else "always the commonest class",
        "no-change": "repeating the last value" if is_regression else "repeating the last label",
        OUTSIDE: "the monitored model",
    }.get(model["name"], str(model["name"]))


def place_words(place: float, whole: Stretches, is_dated: bool) -> str:
    if not is_dated:
        return f"row {place:,.0f}"
    time = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=place)
    is_long = whole.ends.max() - whole.starts.min() > _DAYS_WITHOUT_CLOCK
    return time.date().isoformat() if is_long else time.isoformat(" ", "minutes")


def judged_rows(model: dict[str, Any]) -> int:
    return int(model["scored"] - model["before_any_label"])


def _quality(summary: dict[str, Any]) -> Card:
    lead, question = summary["models"][0], "How good is it?"
    loss, labelled = lead[loss_name(summary)], counted(judged_rows(lead), "labelled answer")
    if loss is None:
        clause = "No answer has had its label yet, so the model cannot be judged"
        if "held" in summary["unlabelled"]:
            clause = "The labels so far are held, so the model cannot be judged"
        detail = "It takes a row that was answered first, and labelled afterwards."
        if summary["unlabelled"]["rows"]:
            detail += f" It has {waiting_words(summary['unlabelled'])}."
        if lead["before_any_label"]:
            detail += (
                f" Rows that came before the model could answer: {lead['before_any_label']:,}."
            )
        return Card("quality", question, "Not known yet", detail, PLAIN, clause)
    if summary["task"] == "regress":
        detail = f"is how far a prediction was off, on average over {labelled} (the MAE)."
        if summary["estimate"] == "mean":
            detail = f"is the root of its mean squared error over {labelled} (the RMSE)."
        if lead["mean_width"] is not None:
            detail += f" Its intervals held {figure(lead['coverage'], True)} of the actual values."
        return Card("quality", question, figure(loss), detail)
    if lead.get("alert_recall") is not None:
        detail = (
            f"of the {summary.get('positive')} rows were caught by its "
            f"{counted(lead['alerts'], 'alert')}."
        )
        if lead["alert_precision"] is not None:
            detail += (
                f" Of the alerts with labels, {figure(lead['alert_precision'], True)} were real."
            )
        if (latest := summary.get("review", {}).get("lately")) and latest["positives"]:
            detail += f" Lately it caught {figure(latest['real'] / latest['positives'], True)}."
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


def best_baseline(summary: dict[str, Any], models: list[dict[str, Any]]) -> dict[str, Any] | None:
    name = loss_name(summary)
    scored = [one for one in models[1:] if one["name"] in BASELINES and one[name] is not None]
    return min(scored, key=lambda one: one[name], default=None)


def _comparison(summary: dict[str, Any]) -> Card | None:
    lead, name, question = summary["models"][0], loss_name(summary), "Against what?"
    if lead[name] is None:
        return None
    if rare := rare_class(summary):
        return _against_chance(lead, rare)
    as_share, best = name == "error", best_baseline(summary, summary["models"])
    if best is None or "beats_baselines" not in lead:
        detail = "No simple rule was run beside it. A replay with driftwise evaluate runs two."
        said = f"is wrong on {figure(lead[name], True)} of rows"
        clause = f"It {said if as_share else f'is off by {figure(lead[name])} on average'}"
        return Card("baseline", question, "Not compared", detail, PLAIN, clause)
    if is_uncompared(lead, best[name]):
        detail = "It came later than the simple rules, and has too few rows in common with them."
        return Card("baseline", question, "Not compared", detail, PLAIN, "It is too new to compare")
    detail = (
        f"than the best simple rule, {model_name(summary, best)}, which is "
        f"{'wrong on' if as_share else 'off by'} {apart([lead[name], best[name]], as_share)[1]}"
        f"{' of rows' * as_share}."
    )
    if lead["beats_baselines"]:
        answer = f"{1 - lead[name] / best[name]:.0%} less error"
        return Card("baseline", question, answer, detail, GOOD, "It beats the simple rules")
    answer = "No better"
    if not lead["ties_baselines"] and best[name]:
        answer = f"{lead[name] / best[name] - 1:,.0%} more error"
    return Card("baseline", question, answer, detail, BAD, "It does no better than a simple rule")


def _standing_rises(summary: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The alarms on the loss that bear on the present, by their numbers."""
    numbered = enumerate(summary["alarms"], 1)
    return {number: one for number, one in numbered if one["current"] and one["kind"] == "error"}


def health_card(health: dict[str, Any]) -> Card:
    answer, tone, clause = _HEALTH_WORDS[health["status"]]
    return Card("health", "How is it doing now?", answer, f"{health['message']}.", tone, clause)


def _health(summary: dict[str, Any]) -> Card:
    health = summary["health"]
    answer, tone, clause = _HEALTH_WORDS[health["status"]]
    worse = sum(bool(one["lately"]["times_worse"]) for one in summary.get("keys", []))
    if worse and health["status"] == "ok":
        exception = f", but for {counted(worse, 'key')}"
        answer, tone, clause = answer + exception, BAD, clause + exception
    if health["status"] != "failing" and (rises := _standing_rises(summary)):
        answer = _HEALTH_WORDS[health["status"]][0]
        noun, first = "MAE" if summary["task"] == "regress" else "error", next(iter(rises.values()))
        scope = (
            f" for {counted(len(rises), 'key')}" if "key" in first else f" since {moment(first)}"
        )
        clause, tone = f"Its {noun} has been higher{scope}", BAD
        answer += ", with an alarm" if health["status"] != "warning" else ""
    return health_card(health)._replace(answer=answer, tone=tone, clause=clause)


def _workload(summary: dict[str, Any]) -> Card | None:
    if "all" not in (review := summary.get("review", {})):
        return None
    whole, latest = review["all"], review.get("lately")
    real = counted(whole["real"], "was", "were")
    detail = f"Of the {whole['labelled']:,.0f} with labels, {real} real."
    if latest:
        detail = (
            f"lately, {days_words(latest['start'], latest['end'])}, and {latest['real']:,.0f} of "
            f"{latest['labelled']:,.0f} were real. In all it was {rate_words(whole['rate'])}. "
            f"{detail}"
        )
    answer = f"{rate_words((latest or whole)['rate'])} {per_words(review)}"
    return Card("alerts", "How many alerts?", answer, detail)


def _expectation(summary: dict[str, Any]) -> Card | None:
    waiting, outlook = summary["unlabelled"], summary["models"][0]["outlook"]
    as_share = summary["task"] == "classify"
    noun = "error" if as_share else "MAE"
    if waiting.get("is_not_known"):
        detail = "An estimate needs labels to follow from the inputs as they did, and they may not."
        return Card("next", "What to expect?", "Not known", detail)
    has_limit = outlook["limit"] is not None and not (as_share and outlook["limit"] >= 1)
    is_telling = waiting["rows"] >= FEW_LABELS or not has_limit
    if (
        waiting["expected_loss"] is not None
        and waiting["rows"]
        and judged_rows(summary["models"][0])
        and is_telling
    ):
        is_doubted = bool(summary["health"]["findings"])
        detail = (
            f"is the {noun} to expect on the {waiting_words(waiting)}, "
            f"if {waiting['assumes']}." + (" Its health puts that in doubt." if is_doubted else "")
        )
        return Card("next", "What to expect?", figure(waiting["expected_loss"], as_share), detail)
    if not has_limit:
        return None
    detail = (
        f"is the limit on the {noun} of the next {counted(outlook['block_size'], 'label')}. "
        f"On any stream, about {outlook['confidence']:.0%} of such limits hold in the long run; "
        f"{outlook['blocks'] - outlook['exceeded']:,} of {outlook['blocks']:,} have so far."
    )
    return Card("next", "What to expect?", f"≤ {figure(outlook['limit'], as_share)}", detail)


def cards(summary: dict[str, Any]) -> list[Card]:
    past = list(filter(None, (_quality(summary), _comparison(summary))))
    if summary["health"]["status"] == "failing":
        past = [
            card._replace(
                tone=PLAIN if card.tone == GOOD else card.tone,
                detail=f"{card.detail} That is over all rows; now it does worse.",
            )
            for card in past
        ]
    last = _workload(summary) or _expectation(summary)
    return list(filter(None, (_health(summary), *past, last)))


def headline(shown: list[Card]) -> str:
    """While something is wrong now, no good word about the past."""
    first, *others = (card for card in shown if card.clause)
    told = [card for card in others if card.tone == BAD or first.tone != BAD]
    return " ".join(f"{card.clause}." for card in (first, *told))


def alarm_title(alarm: dict[str, Any], summary: dict[str, Any]) -> str:
    """An input's name keeps its own case."""
    words = alarm_words(alarm)
    if alarm["kind"] == "error":
        words = words.replace("loss", "MAE" if summary["task"] == "regress" else "error", 1)
    return words if alarm["kind"] == "input" else words[0].upper() + words[1:]


def harm_words(alarm: dict[str, Any], as_share: bool) -> str:
    before, after = alarm_losses(alarm, as_share)
    if alarm["hurt"] is None:
        return "Labels have not yet shown whether it hurts."
    return f"The {'error' if as_share else 'MAE'} went from {before} to {after}."
