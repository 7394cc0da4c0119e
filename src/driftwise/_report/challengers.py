"""What to do about each challenger, for the terminal and the report."""

import shlex
from typing import Any, NamedTuple

from driftwise._contract.task import MEASURE_TITLES
from driftwise._results.figures import apart, counted

PROMOTE, WAIT, KEEP = _ACTIONS = ("promote", "wait", "keep")
_WORTHWHILE = 0.01  # of the loss
_AMPLE_ROWS = 10_000  # a difference that so many do not show is not worth a change


class ChallengerAdvice(NamedTuple):
    action: str  # "promote" it, "wait" for more labels, or "keep" the model that answers
    name: str  # the challenger's
    advice: str  # one short sentence
    evidence: str

    @property
    def words(self) -> str:
        """For the terminal."""
        command = f" `driftwise promote MODEL --model {shlex.quote(self.name)}` lets it answer."
        return f"{self.advice} {self.evidence}{command * (self.action == PROMOTE)}"


def _action(entry: dict[str, Any]) -> str:
    """The latest rows decide if they are clear. If not, they must at least lean the same way."""
    lately = entry["lately"]
    if lately["verdict"] in ("better", "worse"):
        return PROMOTE if lately["verdict"] == "better" else KEEP
    if entry["verdict"] == "unknown":
        return WAIT
    is_ahead = lately["loss"] < lately["first_model_loss"]
    if entry["verdict"] == "better":
        return PROMOTE if is_ahead else WAIT
    if entry["verdict"] == "worse":
        return WAIT if is_ahead else KEEP
    is_promising = is_ahead and lately["loss"] < (1 - _WORTHWHILE) * lately["first_model_loss"]
    return KEEP if entry["rows"] >= _AMPLE_ROWS and not is_promising else WAIT


def _evidence(entry: dict[str, Any], lead: str) -> str:
    if entry["verdict"] == "unknown":
        return f"It has answered too few of {lead}'s labelled rows to be compared."
    lately, measure = entry["lately"], MEASURE_TITLES[entry["measure"]]
    now, whole = (apart([one["loss"], one["first_model_loss"]]) for one in (lately, entry))
    return (
        f"On the latest {counted(lately['rows'], 'row')} its {measure} is {now[0]}, against "
        f"{now[1]} for {lead}. On all {entry['rows']:,} it is {whole[0]}, against {whole[1]}."
    )


def challenger_advice(summary: dict[str, Any]) -> list[ChallengerAdvice]:
    """The most urgent first. Of several that beat the first model, only the best is promoted."""

    def place(entry: dict[str, Any]) -> tuple[int, float]:
        lately = entry["lately"]
        share = (lately["loss"] or 0) / (lately["first_model_loss"] or 1)
        return _ACTIONS.index(_action(entry)), share

    lead, found = summary["models"][0]["name"], list[ChallengerAdvice]()
    for entry in sorted(summary.get("challengers", []), key=place):
        action, name = _action(entry), entry["name"]
        is_worse = "worse" in (entry["verdict"], entry["lately"]["verdict"])
        verdict = "clearly worse" if is_worse else "not clearly better"
        advice = {
            PROMOTE: f"Promote {name}: it is clearly better than {lead}.",
            WAIT: f"Wait: it is not yet clear whether {name} is better than {lead}.",
            KEEP: f"Keep {lead}: {name} is {verdict}.",
        }[action]
        if action == PROMOTE and found:
            action, advice = (
                WAIT,
                f"Wait: {name} beats {lead} too, but by less than {found[0].name}.",
            )
        found.append(ChallengerAdvice(action, name, advice, _evidence(entry, lead)))
    return found
