"""What health is judged from, and what a judgement says."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from driftwise._contract.task import Task
from driftwise._results.figures import counted, figure
from driftwise._results.health.record import Record

FAILING, WARNING, UNKNOWN, OK = STATUSES = ("failing", "warning", "unknown", "ok")


@dataclass(frozen=True)
class Evidence:
    record: Record
    task: Task
    labels: list[str]  # by code
    ranked: str | None  # the class whose probabilities are recorded
    has_probabilities: bool
    learns: bool  # it is no monitor of another model
    holds_labels: bool  # so the labels of young rows are a false mix
    longest_wait: float | None  # in ticks, if the user has said
    predicts_a_tail: bool  # a monitored model gives quantiles alone, and none is its median
    keys: int = 1  # each of which learns by itself
    groups: str | None = None  # the column
    held: tuple[tuple[int, int], ...] = ()  # for each fault: the rows since, and its held labels
    warm_up: int = 0  # buckets that have been left off the start of the record

    @property
    def is_regression(self) -> bool:
        return self.task.is_regression

    def in_units(self, loss: float) -> float:
        """Of a mean loss, or a ratio of two: the root of a squared one."""
        return float(loss ** (1 / self.task.loss.constants.degree))


class Finding(NamedTuple):
    kind: str
    severity: str
    since: str | int | None
    message: str
    feature: str | None = None
    segment: str | None = None
    size: float | None = None  # times the usual, or else the rows that it concerns
    remedy: str = "If this is how things now are, `driftwise accept MODEL` makes it the usual"
    is_unsound: bool = False  # it is of the data, and `strict` saves nothing
    is_gross: bool = False  # too large for any weekend to have done
    is_mild: bool = False  # no more than a weekend might do

    def to_dict(self) -> dict[str, Any]:
        entry = self._asdict()
        del entry["is_unsound"], entry["is_gross"], entry["is_mild"]
        return entry | {"size": None if self.size is None else float(self.size)}


def first_of(findings: list[Finding], most: int, noun: str) -> list[Finding]:
    """The last of them says how many were left out."""
    if len(findings) <= most:
        return findings
    last, more = findings[most - 1], counted(len(findings) - most, f"more {noun}")
    return [*findings[: most - 1], last._replace(message=f"{last.message}. Not listed: {more}")]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def share(value: float) -> str:
    return figure(value, as_share=True)


def odds_ratio(usual: Any, now: Any) -> Any:
    return (now + 1e-9) * (1 - usual + 1e-9) / ((usual + 1e-9) * (1 - now + 1e-9))
