"""A watch's state in Prometheus's text format."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from selfright.live.state import Snapshot
from selfright.live.watcher import LATENCY_BOUNDS_S
from selfright.report.wording import printable

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
GRADES = ("alarm", "note", "muted")


def exposition(snapshot: Snapshot, lost_alarms: int, waiting_alarms: int) -> bytes:
    return generate_latest(_Metrics(snapshot, lost_alarms, waiting_alarms))


class _Metrics(Collector):
    def __init__(self, snapshot: Snapshot, lost_alarms: int, waiting_alarms: int) -> None:
        self._snapshot, self._lost_alarms, self._waiting_alarms = snapshot, lost_alarms, waiting_alarms

    def collect(self) -> Iterator[Metric]:
        snapshot, status = self._snapshot, self._snapshot.status
        active = Counter(finding.grade for finding in snapshot.active)
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        yield gauge("selfright_connected", "1 while the source answers.", status.connected)
        yield gauge("selfright_calibrating", "1 while some of the machine is not guarded yet.", status.calibrating)
        yield gauge(
            "selfright_data_lost", "1 if data went unchecked in the last 10 minutes.", bool(snapshot.recent_loss)
        )
        ran_s = time.time() - (time.monotonic() - snapshot.updated_s)
        yield gauge("selfright_last_poll_timestamp_seconds", "When the guard last ran.", ran_s)
        yield counter("selfright_webhook_lost", "Alarms that did not reach the webhook.", self._lost_alarms)
        yield gauge("selfright_webhook_waiting", "Alarms that have yet to reach the webhook.", self._waiting_alarms)
        yield _family(gauge, "standing_findings", "Findings that have not ended.", "grade", _by_grade(active))
        yield _family(counter, "findings", "Findings raised since the start.", "grade", _by_grade(snapshot.totals))
        yield _family(counter, "events", "What the watcher counts, such as polls.", "event", status.counters)
        yield _family(gauge, "evidence_ratio", "Evidence over its threshold; 1 alarms.", "part", status.health)
        yield _family(gauge, "reading", "The latest value, in the part's own unit.", "part", status.values)
        yield _family(gauge, "expected_reading", "What the part should read.", "part", status.expected)
        if status.latency:
            bounds = [*map(str, LATENCY_BOUNDS_S), "+Inf"]
            yield HistogramMetricFamily(
                "selfright_latency_seconds",
                "From a packet's arrival to the action that it leads to, on each tick under arms.",
                list(zip(bounds, accumulate(status.latency.counts), strict=True)),
                status.latency.total_s,
            )


def _by_grade(counts: Mapping[str, int]) -> dict[str, int]:
    """Every grade from the start: an alert on a rise would miss a series that begins at 1."""
    return {grade: counts.get(grade, 0) for grade in GRADES}


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"selfright_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([printable(key)], value)
    return family
