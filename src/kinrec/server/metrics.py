"""Prometheus metrics. Every label comes from a fixed set, and none from a request's text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from kinrec.server.watching import Watcher

_BUCKETS = 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10


class Metrics(Collector):
    """With `shared`, the folder in which all workers count, any one of them reports the sums."""

    def __init__(self, watcher: Watcher, shared: Path | None) -> None:
        self._watcher, self._registry = watcher, CollectorRegistry()
        self._registry.register(self)
        if shared is not None:
            MultiProcessCollector(self._registry, str(shared))
        own = self._registry if shared is None else None
        requests = Counter("kinrec_requests", "Requests.", ["route", "status"], registry=own)
        seconds = Histogram(
            "kinrec_request_seconds", "Time to answer.", ["route"], registry=own, buckets=_BUCKETS
        )
        lists = Counter("kinrec_lists", "Lists, by their source.", ["source"], registry=own)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._lists = cache(lists.labels)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_lists(self, answer: dict[str, Any]) -> None:
        for each in answer.get("lists", (answer,)):
            if "source" in each:
                self._lists(each["source"]).inc()

    def collect(self) -> Iterator[Metric]:
        served, is_stale = self._watcher.served, self._watcher.problem is not None
        loaded = GaugeMetricFamily(
            "kinrec_model_loaded_timestamp_seconds", "When it was loaded.", labels=["version"]
        )
        loaded.add_metric([served.version], served.loaded_at)
        yield loaded
        yield GaugeMetricFamily("kinrec_model_stale", "1 if a newer file was refused.", is_stale)

    def text(self) -> bytes:
        return generate_latest(self._registry)
