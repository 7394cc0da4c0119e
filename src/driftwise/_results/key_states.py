"""How each key does now, and whether that is clearly worse than it did."""

import math
from typing import Any

from driftwise._compiled.state import Doubles
from driftwise._monitor.metrics import columns as part
from driftwise._results.audit import ratio
from driftwise._results.health.verdict import note_worse_keys
from driftwise._results.lately import Lately
from driftwise._results.measures import FEW_LABELS, FEW_SOUGHT, guess_loss, period_measure

_CLEAR_ERRORS, _CLEAR_RISE = 4.0, 1.5  # high, since there may be thousands of keys


def _rise(now: Doubles, before: Doubles, measure: str) -> float | None:
    """How many times the earlier loss, or the share missed, it is now, if that is clear."""
    if measure == "missed":
        count, earlier = now[part.ACTUAL], before[part.ACTUAL]
        loss, usual = (1 - (ratio(one[part.HITS], one[part.ACTUAL]) or 0) for one in (now, before))
    else:
        count, earlier = now[part.LABELLED], before[part.LABELLED]
        loss, usual = (ratio(one[part.LOSS], one[part.WEIGHT]) or 0 for one in (now, before))
    if not count or earlier < (FEW_SOUGHT if measure == "missed" else FEW_LABELS):
        return None
    if measure in ("mae", "rmse"):
        variance = usual**2  # about that of an error's size, and no old outlier inflates it
    else:
        share = (count * loss + earlier * usual) / (count + earlier)
        variance = share * (1 - share)
    error = math.sqrt(variance * (1 / count + 1 / earlier))
    is_clear = loss > _CLEAR_RISE * usual and loss - usual > _CLEAR_ERRORS * error
    return float(loss / max(usual, loss / 1e6)) if is_clear else None


def _value(sums: Doubles, measure: str, lead: dict[str, Any]) -> float | None:
    if measure == "missed":
        return ratio(sums[part.HITS], sums[part.ACTUAL])
    if measure == "log_loss":  # a key with more rare rows has a higher loss, however good it is
        share = ratio(sums[part.LOG_LOSS], sums[part.WEIGHT] * guess_loss(lead))
        return None if share is None else 1 - share
    if measure == "rmse":
        squared = ratio(sums[part.SQUARED_LOSS], sums[part.WEIGHT])
        return math.sqrt(squared) if squared is not None and squared >= 0 else None
    return ratio(sums[part.LOSS], sums[part.WEIGHT])


def note_key_states(summary: dict[str, Any], lately: Lately) -> None:
    """Each key gains `lately`, and the message of health counts those that have got worse."""
    measure = period_measure(summary)
    for entry in summary["keys"]:
        sums, before = lately.sums[entry["key"]], lately.before[entry["key"]]
        entry["lately"] = {
            "start": lately.start,
            "end": lately.end,
            "labelled": int(sums[part.LABELLED]),
            "count": float(sums[part.ACTUAL if measure == "missed" else part.LABELLED]),
            "value": _value(sums, measure, entry["models"][0]),
            "times_worse": _rise(sums, before, measure),
        }
    worse = sum(bool(entry["lately"]["times_worse"]) for entry in summary["keys"])
    note_worse_keys(summary["health"], worse)
