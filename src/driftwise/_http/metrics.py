"""The service's own counts and the model's figures, for Prometheus."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from driftwise._results.health.findings import STATUSES
from driftwise._results.measures import loss_name

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ALARM_KINDS = ("error", "input", "score")


class Metrics:
    def __init__(self, queued_events: Callable[[], int]) -> None:
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        own: dict[str, Any] = {"namespace": "driftwise", "registry": self._registry}
        self.events = prometheus.Counter(
            "events", "Events answered, resent and bad ones too.", **own
        )
        self.bad_events = prometheus.Counter("bad_events", "Events answered with an error.", **own)
        self.predictions = prometheus.Counter("predictions", "Rows sent to /predict.", **own)
        self.commits = prometheus.Counter("commits", "Batches of events stored.", **own)
        self.refusals = prometheus.Counter("refusals", "Requests refused.", ["status"], **own)
        self.latency = prometheus.Histogram(
            "request_seconds",
            "From a request's headers to its answers.",
            ["route"],
            buckets=_LATENCY_BUCKETS,
            **own,
        )
        queued = prometheus.Gauge("queued_events", "Events and rows not yet answered.", **own)
        queued.set_function(queued_events)

    def text(self, result: dict[str, Any] | None) -> bytes:
        own = prometheus.generate_latest(self._registry)
        return prometheus.generate_latest(_ModelFigures(result)) + own if result else own


def _label(text: str) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


class _ModelFigures(Collector):
    def __init__(self, result: dict[str, Any]) -> None:
        self._result = result

    def collect(self) -> Iterator[Metric]:
        result, lead = self._result, self._result["models"][0]
        yield from self._health()
        for name, meaning, count in (
            ("rows", "Rows that the model has met.", result["rows"]),
            ("scored_rows", "Rows scored against their labels.", lead["scored"]),
            ("expired_rows", "Rows given up while they waited for labels.", result["expired"]),
        ):
            yield CounterMetricFamily(f"driftwise_{name}", meaning, count)
        for name, meaning, value in (
            ("pending_labels", "Rows that wait for their labels.", result["pending"]),
            ("risk", "Mean risk of the scored rows.", lead["mean_risk"]),
            ("unlabelled_risk", "Mean risk of the others.", result["unlabelled"]["expected_loss"]),
            ("outlook", "Limit on the next block's mean loss.", lead["outlook"]["limit"]),
            ("coverage", "Share of labels within their set or interval.", lead["coverage"]),
        ):
            yield GaugeMetricFamily(f"driftwise_{name}", meaning, value)
        yield self._losses()
        yield from self._alarms()

    def _health(self) -> Iterator[Metric]:
        health = self._result["health"]
        statuses = GaugeMetricFamily(
            "driftwise_health", "1 for the present status.", labels=["status"]
        )
        for status in STATUSES:
            statuses.add_metric([status], int(status == health["status"]))
        yield statuses
        findings = GaugeMetricFamily(
            "driftwise_health_findings", "What is wrong now.", labels=["kind", "severity"]
        )
        counts = collections.Counter((one["kind"], one["severity"]) for one in health["findings"])
        for labels, count in counts.items():
            findings.add_metric(labels, count)
        yield findings

    def _losses(self) -> Metric:
        key = loss_name(self._result)
        meaning = "Error rate, MAE or, for a mean, RMSE of the scored rows."
        losses = GaugeMetricFamily("driftwise_loss", meaning, labels=["model"])
        for model in self._result["models"]:
            if model[key] is not None:
                losses.add_metric([_label(model["name"])], model[key])
        return losses

    def _alarms(self) -> Iterator[Metric]:
        alarms = [alarm for alarm in self._result["alarms"] if not alarm["ended"]]
        kinds = GaugeMetricFamily("driftwise_alarms", "Open alarms.", labels=["kind"])
        for kind in _ALARM_KINDS:
            kinds.add_metric([kind], sum(alarm["kind"] == kind for alarm in alarms))
        yield kinds
        features = GaugeMetricFamily(
            "driftwise_input_alarms", "Open alarms on each input that has any.", labels=["feature"]
        )
        names = (_label(alarm["feature"]) for alarm in alarms if alarm["kind"] == "input")
        for name, count in collections.Counter(names).items():
            features.add_metric([name], count)
        yield features
