"""A result in a few plain sentences, for the terminal and the report."""

from collections.abc import Collection
from typing import Any

from driftwise._config.checks import quantile_name
from driftwise._contract.task import MEASURE_TITLES
from driftwise._learners.catalogue import BASELINES
from driftwise._report.challengers import challenger_advice
from driftwise._results.alarms import alarm_words
from driftwise._results.figures import apart, counted, figure
from driftwise._results.measures import loss_name, ranked_keys, rare_class, sought_class

_TOLD_ALARMS = 4
_TOLD_FEATURES = _TOLD_KEYS = 3
_COLD_START_SHARE = 0.02
_CLEAR_LIFT, _LUCKY_ROWS = 1.3, 1.0
_FEW_ROWS = 20
_TIED_SHARE = 0.01
_NEGLECTED = 0.7  # of the coverage over all rows


def moment(event: dict[str, Any]) -> str:
    """When a finding, a change or an alarm began."""
    since = event["since"]
    return f"row {since:,}" if isinstance(since, int) else str(since).replace("T", " ")


def days_words(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def rate_words(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 1000 else f"{rate:.1f}" if rate >= 1 else f"{rate:.2g}"


def roughly(value: float) -> str:
    return figure(float(f"{value:.2g}"))


def state_words(alarm: dict[str, Any]) -> str:
    if alarm["current"]:
        return "It still stands."
    if alarm["state"] == "went back":
        back = alarm.get("back_since")
        return (
            f"It went back from {moment({'since': back})}." if back else "It has since gone back."
        )
    return {
        "stayed": "It is still there, and now counts as usual.",
        "replaced": "A later change took its place.",
        "return": "That undid an earlier change.",
    }[alarm["state"]]


def waiting_words(waiting: dict[str, Any]) -> str:
    """Of the rows that are not scored. A label that is held has come, so it is not missing."""
    rows, held = counted(waiting["rows"], "row"), waiting.get("held", 0)
    if held == waiting["rows"] > 0:
        return f"{rows} whose {'label is' if held == 1 else 'labels are'} held"
    if held:
        return f"{rows} not yet scored ({held:,} with a label that is held)"
    return f"{rows} with no label yet"


def alarm_losses(alarm: dict[str, Any], as_share: bool) -> list[str]:
    return apart([alarm["loss_before"], alarm["loss_after"]], as_share)


def alarm_lines(summary: dict[str, Any]) -> list[str]:
    as_share, lines = summary["task"] == "classify", []
    noun = "error" if as_share else "MAE"
    alarms = [one for one in summary["alarms"] if one["state"] != "return"]
    for alarm in alarms[:_TOLD_ALARMS]:
        before, after = alarm_losses(alarm, as_share)
        effect = {
            True: f": the {noun} went from {before} to {after}",
            False: f", with no clear harm: the {noun} was {before} before and {after} after",
            None: "; labels have not yet shown whether that hurts",
        }[alarm["hurt"]]
        lines.append(
            f"Alarm: {alarm_words(alarm)} from {moment(alarm)}{effect}. {state_words(alarm)}"
        )
    if (more := len(alarms) - _TOLD_ALARMS) > 0:
        lines.append(f"Further alarms, in the report and in the JSON: {more:,}.")
    return lines


def worse_keys(summary: dict[str, Any], told: Collection[str] = ()) -> list[str]:
    worse = [
        one
        for one in ranked_keys(summary)
        if one["lately"]["times_worse"] and one["key"] not in told
    ]
    if not worse:
        return []
    noun = "MAE" if summary["task"] == "regress" else "error"
    if summary["models"][0].get("alert_recall") is not None:
        noun = f"share of {sought_class(summary)} rows missed"
    sizes = (
        f"{one['key']} ({roughly(one['lately']['times_worse'])} times)"
        for one in worse[:_TOLD_KEYS]
    )
    count = f"{len(worse):,} of {counted(len(summary['keys']), 'key')}"
    return [f"Lately the {noun} has risen for {count}: {', '.join(sizes)}."]


def _worst(summary: dict[str, Any]) -> list[str]:
    if not (worst := summary.get("worst")) or not worst["periods"]:
        return []
    measure, periods = worst["measure"], worst["periods"]
    values = apart([one["value"] for one in periods], measure == "error")
    noun = MEASURE_TITLES.get(measure) or f"{summary['positive']} rows missed"
    parts = (f"{one['start']} ({value})" for one, value in zip(periods, values, strict=True))
    plural = "s" if len(periods) > 1 else ""
    return [f"Its worst {worst['period']}{plural}, by {noun}: {', '.join(parts)}."]


def _unlabelled(summary: dict[str, Any]) -> list[str]:
    waiting, as_share = summary["unlabelled"], summary["task"] == "classify"
    if waiting.get("is_not_known") and waiting["rows"]:
        return [f"The loss on the {waiting_words(waiting)} is not known: see its health."]
    if waiting["expected_loss"] is None or not waiting["rows"]:
        return []
    is_doubtful = bool(summary["health"]["findings"])
    return [
        f"On the {waiting_words(waiting)}, expect "
        f"{'an error' if as_share else 'an MAE'} of {figure(waiting['expected_loss'], as_share)}, "
        f"if {waiting['assumes']}." + (" Its health puts that in doubt." if is_doubtful else "")
    ]


def neglected_classes(summary: dict[str, Any]) -> list[str]:
    lead = summary["models"][0]
    lines = [
        f"Sets held the truth for only {figure(one['coverage'], True)} of the class {name}. "
        "`cover_each_class=True` would cover every class."
        for name, one in lead.get("classes", {}).items()
        if one["coverage"] is not None
        and one["support"] >= _FEW_ROWS
        and one["coverage"] < _NEGLECTED * lead["coverage"]
        and all(entry["bound"] != "class_coverage" for entry in lead["audit"])
    ]
    if (more := len(lines) - _TOLD_ALARMS) > 0:
        return [
            *lines[:_TOLD_ALARMS],
            f"So it is for {counted(more, 'more class', 'more classes')}.",
        ]
    return lines


def _verdict(model: dict[str, Any]) -> str:
    if model["beats_baselines"]:
        return "beats"
    return (
        "ties with, and does no better than," if model["ties_baselines"] else "does no better than"
    )


def is_uncompared(model: dict[str, Any], baseline_loss: float | None) -> bool:
    """A model that came late shares no whole stretch of rows with the baselines at first."""
    kappas = [value for name, value in model.items() if name.startswith("kappa_")]
    return "beats_baselines" in model and bool(baseline_loss) and set(kappas) == {None}


def beats_chance(model: dict[str, Any], rare: str) -> tuple[float, float, bool]:
    """The class's average precision, its share of the rows, and whether that is clearly lower."""
    classes = model["classes"]
    found, own = classes[rare]["support"], classes[rare]["average_precision"] or 0
    share = found / sum(one["support"] for one in classes.values())
    # With few such rows, a lucky rank or two lifts the figure.
    return own, share, own > share * _CLEAR_LIFT + _LUCKY_ROWS / found


def _ranking(model: dict[str, Any], rare: str) -> str:
    own, share, is_better = beats_chance(model, rare)
    verdict = "better" if is_better else "not clearly better"
    return (
        f"Over all rows, {model['name']} finds the class {rare} {verdict} than chance: its "
        f"average precision is {own:.3f}, against {share:.3g}. Only {figure(share, True)} of "
        f"rows are {rare}, so the error rate says little"
        + ("; by that it ties with the trivial baselines." if model["ties_baselines"] else ".")
    )


def alert_lines(summary: dict[str, Any]) -> list[str]:
    lead, lines = summary["models"][0], []
    if "alerts" in lead:
        budget = summary.get("alert_budget", "").replace("/1d", "/d")
        budget = (
            f" on a budget of {budget}{' for each key' * ('keys' in summary)}" if budget else ""
        )
        lines.append(f"It raised {counted(lead['alerts'], 'alert')}{budget}.")
    if lead.get("alert_precision") is not None:
        lines[-1] += (
            f" Of those with labels, {figure(lead['alert_precision'], True)} were "
            f"{summary.get('positive')}, which is {figure(lead['alert_recall'], True)} of all such "
            "rows."
        )
    if "cost" in lead:
        lines[-1] += f" Alerts and misses cost {figure(lead['cost'])}."
    review = summary.get("review", {})
    if (latest := review.get("lately")) and 0 < latest["positives"] < review["all"]["positives"]:
        lines[-1] += (
            f" Lately, {days_words(latest['start'], latest['end'])}, it raised "
            f"{rate_words(latest['rate'])} a day, and caught {latest['real']:,.0f} of "
            f"{latest['positives']:,.0f} ({figure(latest['real'] / latest['positives'], True)})."
        )
    return lines


def label_notes(summary: dict[str, Any]) -> list[str]:
    lead, lines = summary["models"][0], []
    blind, scored = lead["before_any_label"], lead["scored"]
    if max(_COLD_START_SHARE * scored, _FEW_ROWS) < blind:
        lines.append(
            f"{blind:,} scored rows ({blind / scored:.0%}) came before any label, so they got no "
            "prediction, and stay out of every figure."
        )
    if "assumed" in summary:
        late = summary["late_labels"]
        lines.append(
            f"{counted(summary['assumed'], 'row')} took the assumed label."
            + (f" For {late:,} of them another came too late." if late else "")
        )
    if any(summary.get("labels", {}).values()):
        counts = (f"{count:,} {name}" for name, count in summary["labels"].items() if count)
        lines.append(f"Labels brought by id in this run: {', '.join(counts)}.")
    return lines


def _importance(summary: dict[str, Any]) -> list[str]:
    entries = summary["models"][0].get("importance", [])[:_TOLD_FEATURES]
    parts = "; ".join(f"{one['feature']} ({figure(one['share'], True)})" for one in entries)
    return [f"What moves its answers most: {parts}."] if entries else []


def standing_lines(summary: dict[str, Any]) -> list[str]:
    key, models = loss_name(summary), summary["models"]
    baselines = [
        model for model in models if "beats_baselines" not in model and model["name"] in BASELINES
    ]
    if models[0][key] is None:
        return ["No answer has had its label yet, so nothing is scored."]
    if not baselines:
        return []
    # A challenger that came later has had other rows.
    models = [
        one for one in models if one["scored"] == models[0]["scored"] and one[key] is not None
    ]
    if rare := rare_class(summary):
        return [_ranking(model, rare) for model in models if "beats_baselines" in model]
    best, noun = min(baselines, key=lambda model: model[key] or 0), MEASURE_TITLES[key]
    if is_uncompared(models[0], best[key]):
        return [f"{models[0]['name']} is too new to be compared with the trivial baselines."]
    return [
        f"Over all rows, {model['name']} {_verdict(model)} the "
        f"trivial baselines: its {noun} is {own}, against {other} for {best['name']}."
        for model in models
        if "beats_baselines" in model
        for own, other in [apart([model[key], best[key]], key == "error")]
    ]


def finding_words(finding: dict[str, Any]) -> str:
    when = "" if finding["since"] is None else f" (since {moment(finding)})"
    return f"{finding['message']}{when}."


def health_lines(summary: dict[str, Any]) -> list[str]:
    health = summary["health"]
    findings = [f"  {one['severity']}: {finding_words(one)}" for one in health["findings"]]
    remedies = dict.fromkeys(one["remedy"] for one in health["findings"] if one["kind"] != "leak")
    findings += [f"  To settle it: {remedy}." for remedy in list(remedies)[:2]]
    return [f"Health: {health['status']}. {health['message']}.", *findings]


def totals_and_shares(summary: dict[str, Any]) -> list[str]:
    lead, lines = summary["models"][0], []
    if summary.get("estimate") == "mean" and lead["rmse"] is not None:
        said, actual = apart([lead["predicted_total"], lead["actual_total"]])
        lines.append(f"Its predictions add up to {said}, and the actual values to {actual}.")
    for one in lead.get("quantiles", []):
        if one["share"] is not None:
            has_ties = one["at_most"] - one["below"] > _TIED_SHARE
            under = figure(one["below"] if has_ties else one["share"], True)
            ties = (
                f", and {figure(one['at_most'] - one['below'], True)} equalled it"
                if has_ties
                else ""
            )
            lines.append(
                f"{under} of the values were under {quantile_name(one['level'])}{ties}. Its "
                f"pinball loss is {figure(one['pinball_loss'])}."
            )
    return lines


def _outlook(summary: dict[str, Any]) -> list[str]:
    outlook, as_share = summary["models"][0]["outlook"], summary["task"] == "classify"
    if outlook["limit"] is None or (as_share and outlook["limit"] >= 1):
        return []
    return [
        f"Over the next {counted(outlook['block_size'], 'label')}, expect "
        f"{'an error' if as_share else 'an MAE'} of at "
        f"most {figure(outlook['limit'], as_share)} ({outlook['confidence']:.0%} limit; earlier "
        f"ones were exceeded in {outlook['exceeded']:,} of {counted(outlook['blocks'], 'block')})."
    ]


def _changes(summary: dict[str, Any]) -> list[str]:
    announced: dict[str, Any] = {}
    for change in summary["changes"]:
        if change["announced"] and not change["has_alarm"]:
            announced.setdefault(change["feature"], change)
    scope = f" for the largest key, {summary['largest_key']}" if "by" in summary else ""
    if not announced:
        return (
            [f"No feature's mean changed by more than chance explains{scope}."]
            if summary["changes"] and not summary["alarms"]
            else []
        )
    else_ = "else " if any(change["has_alarm"] for change in summary["changes"]) else ""
    parts = [
        f"{change['feature']} {'rose' if change['moved'] > 0 else 'fell'} by "
        f"{figure(abs(change['moved']))} "
        + (f"in class {change['class']} " if summary["task"] == "classify" else "")
        + f"around {moment(change)}"
        for change in list(announced.values())[:3]
    ]
    return [f"What {else_}changed most{scope}: {'; '.join(parts)}."]


def _minimax_bound(model: dict[str, Any], entry: dict[str, Any]) -> str:
    subject = f"of {model['name']}"
    if entry["rule"] == "monitored":
        subject = "on the monitored model's own predictions"
    verdict = "held" if entry["held"] else "failed, so its assumption did not hold"
    if entry["held"] and entry["promised"] >= model["scored"]:
        verdict = "says nothing here, since it exceeds the number of rows"
        verdict += " (rule=randomized halves it)" if entry["factor"] > 1 else ""
    risk = model["mean_minimax_risk"]
    mean = "" if risk is None else f", at a mean minimax risk of {figure(risk, True)}"
    return (
        f"The minimax bound {subject} {verdict}: {counted(entry['observed'], 'mistake')} "
        f"against at most {entry['promised']:,.0f}, with {figure(model['certified'], True)} of "
        f"rows certified{mean}. It assumes that {entry['assumes']}."
    )


def bounds(summary: dict[str, Any]) -> list[str]:
    lines = []
    for model in summary["models"]:
        for entry in model["audit"]:
            if entry["bound"] == "minimax":
                lines.append(_minimax_bound(model, entry))
            elif not entry["held"]:
                lines.append(f"The {entry['bound']} bound of {model['name']} failed.")
    weak = {one["bound"] for one in summary["models"][0]["audit"] if not one["informative"]}
    if weak := weak & {"risk", "coverage"}:
        lines.append(
            f"With so few labels for their delay, the guarantee on "
            f"{' and on '.join(sorted(weak))} allows nearly anything. Go by the observed figures."
        )
    return lines


def sentences(summary: dict[str, Any]) -> list[str]:
    return [
        *alarm_lines(summary),
        *worse_keys(summary),
        *standing_lines(summary),
        *_worst(summary),
        *totals_and_shares(summary),
        *(one.words for one in challenger_advice(summary)),
        *alert_lines(summary),
        *label_notes(summary),
        *neglected_classes(summary),
        *_importance(summary),
        *_outlook(summary),
        *_unlabelled(summary),
        *_changes(summary),
        *bounds(summary),
    ]
