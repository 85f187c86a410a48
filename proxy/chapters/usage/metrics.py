"""Prometheus series since the proxy started.

Only the label `model` takes its value from a request. It has a bounded number of values, so the series have too.
"""

import collections
import threading
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from chapters.usage.miss import Cause
from chapters.usage.report import RequestStats

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)
_MOST_MODELS, _LONGEST_NAME = 16, 200
_OTHER = "other"
_OUTCOMES = ("ok", "hung_up", "failed")
_TOTALS = {
    "prompt_tokens": "Prompt tokens as the server counted them, recall rounds included.",
    "cached_tokens": "Prompt tokens that the server took from its cache, recall rounds included.",
    "warmed_tokens": "Cached tokens that the proxy had the server read ahead of the request, and so were no hit.",
    "completion_tokens": "Tokens that the server generated, recall rounds included.",
    "continuations": "Times that a view started again from a table of contents.",
    "deferrals": "Messages that a stub stood in for.",
    "deferred_tokens": "Tokens that stubs kept out of the view, estimated.",
    "recalls": "Calls to the recall tool that the proxy answered.",
    "overflows": "Prompts that the server refused as too long.",
}
_BY_CAUSE = {
    "cache_misses": "Cache misses.",
    "cache_miss_tokens": "Tokens that the server read again.",
    "cache_miss_seconds": "Time that the server spent reading again.",
}


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"chapters_{name}", text, ["model", *labels], registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(f"chapters_{name}", text, ["model"], buckets=_SECONDS, registry=registry)

        self.in_flight = Gauge("chapters_requests_in_flight", "Requests under way.", registry=registry)
        self._requests = counter("requests", "Requests from harnesses.", "outcome")
        self._by_cause = [counter(name, text, "cause") for name, text in _BY_CAUSE.items()]
        self._totals = {name: counter(name, text) for name, text in _TOTALS.items()}
        self._first_token = histogram("first_token_seconds", "From a streamed request to its first token.")
        self._duration = histogram("request_seconds", "From a request to the end of its reply.")
        self._models: set[str] = set()
        self._lock = threading.Lock()
        self._add_series(_OTHER)

    def count(self, report: RequestStats, generated: int) -> None:
        model = self._label(report)
        amounts = {
            "prompt_tokens": report.all_prompt,
            "cached_tokens": (report.all_cached or 0) + report.warmed,
            "warmed_tokens": report.warmed,
            "completion_tokens": generated,
            "continuations": len(report.continuations),
            "deferrals": len(report.deferrals),
            "deferred_tokens": sum(before - after for _, before, after in report.deferrals),
            "recalls": report.recalls,
            "overflows": report.overflows,
        }
        for name, amount in amounts.items():
            if amount and amount > 0:
                self._totals[name].labels(model).inc(amount)
        for miss in report.misses:
            for counter, cost in zip(self._by_cause, (1, miss.tokens, miss.seconds or 0), strict=True):
                counter.labels(model, miss.cause).inc(max(cost, 0))
        self._requests.labels(model, {200: "ok", 499: "hung_up"}.get(report.status, "failed")).inc()
        self._duration.labels(model).observe(report.seconds)
        if report.first_token is not None:
            self._first_token.labels(model).observe(report.first_token)

    def totals(self) -> dict[str, object]:
        samples = [sample for family in self.registry.collect() for sample in family.samples]

        def series(name: str, label: str = "model") -> dict[str, int]:
            sums = collections.Counter[str]()
            for sample in samples:
                if sample.name == f"chapters_{name}_total":
                    sums[sample.labels[label]] += int(sample.value)
            return dict(sums)

        plain = {name: sum(series(name).values()) for name in ("requests", *_TOTALS)}
        return {**plain, "failed": series("requests", "outcome")["failed"], "misses": series("cache_misses", "cause")}

    def _label(self, report: RequestStats) -> str:
        """A model gets its own series once the server has answered for it, so that mistyped names use up none."""
        name = report.model
        with self._lock:
            is_new = name not in self._models and len(self._models) < _MOST_MODELS
            if is_new and report.status == 200 and 0 < len(name) <= _LONGEST_NAME:
                self._models.add(name)
                self._add_series(name)
            return name if name in self._models else _OTHER

    def _add_series(self, model: str) -> None:
        """Start each at zero, since `rate` cannot see the step by which a series appears."""
        for family in (*self._totals.values(), self._first_token, self._duration):
            family.labels(model)
        for outcome in _OUTCOMES:
            self._requests.labels(model, outcome)
        for counter, cause in product(self._by_cause, Cause):
            counter.labels(model, cause)
