"""/metrics. Every value is read from the database, so any server reports the whole fleet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from speechqueue.domain.lanes import ObstacleKind
from speechqueue.domain.reports.meters import KEY, RTF_BOUNDS, SNR_DB_BOUNDS
from speechqueue.domain.reports.status import Cause, Status
from speechqueue.server.dependencies import Queue

router = APIRouter(tags=["Fleet"])

_COUNTERS = {
    "audio_seconds": ("audio_seconds", "Audio rendered."),
    "wall_seconds": ("render_seconds", "Time it took."),
    "listen_seconds": ("listen_seconds", "Time spent listening."),
    "takes": ("takes", "Takes rendered."),
    "retakes": ("retakes", "Takes rendered that were not a segment's first."),
    "suspects": ("suspects", "Times a segment has ended as suspect."),
}
"""The name and help of each of a meter's totals."""


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(queue: Queue) -> Response:
    """For Prometheus."""
    text = generate_latest(_Scrape(queue, queue.status()))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Scrape(Collector):
    queue: Queue
    status: Status

    def collect(self) -> Iterable[Metric]:
        return [*self._jobs(), *self._fleet(), self._obstacles(), self._events(), *self._engines()]

    def _jobs(self) -> Iterator[Metric]:
        status = self.status
        yield _gauge("jobs", "Jobs in each state.", "state", status.counts)
        waiting = dict.fromkeys(get_args(Cause), 0)
        for batch in status.batches:
            for wait in batch.waiting:
                waiting[wait.cause] += wait.jobs
        yield _gauge("waiting_jobs", "Queued jobs, by why they wait.", "cause", waiting)
        left = sum(batch.segments_left for batch in status.batches)
        yield GaugeMetricFamily("speechqueue_pending_segments", "Queued or running.", left)
        oldest = self.queue.monitor.oldest_waiting() or status.as_of
        yield GaugeMetricFamily(
            "speechqueue_oldest_job_age_seconds",
            "Since the oldest job with a queued segment was submitted; 0 with none.",
            max(0, (status.as_of - oldest).total_seconds()),
        )
        yield GaugeMetricFamily(
            "speechqueue_suspect_segments",
            "Suspect, and not accepted.",
            self.queue.count_suspects(),
        )
        failures = self.queue.monitor.read_failures()
        yield CounterMetricFamily("speechqueue_job_failures", "Times a job has failed.", failures)

    def _fleet(self) -> Iterator[Metric]:
        states = Counter({"live": 0, "lost": 0, "stopped": 0})
        slots, refusals, failed = Counter({"busy": 0, "idle": 0}), Counter[str](), Counter[str]()
        for worker in self.status.workers:
            states[worker.state] += 1
            if worker.state == "live":
                slots.update("busy" if slot.busy else "idle" for slot in worker.slots)
                refusals[worker.name] += len(worker.refusals)
                failed[worker.name] += len(worker.out_of_service)
        yield _gauge("workers", "Workers in each state.", "state", states)
        yield _gauge("slots", "Live workers' slots.", "state", slots)
        yield _gauge("guard_refusals", "Loads that the guard is refusing.", "worker", refusals)
        yield _gauge("engines_out_of_service", "Engines that failed a check.", "worker", failed)

    def _obstacles(self) -> Metric:
        met = Counter[tuple[str, str]]()
        for worker in self.status.workers:
            if worker.state == "live":
                met.update({(worker.name, kind): 0 for kind in get_args(ObstacleKind)})
                met.update((worker.name, obstacle.kind) for obstacle in worker.obstacles)
        gauge = GaugeMetricFamily(
            "speechqueue_obstacles",
            "What keeps live workers from queued jobs.",
            labels=["worker", "kind"],
        )
        for labels, count in met.items():
            gauge.add_metric(labels, count)
        return gauge

    def _events(self) -> Metric:
        gauge = GaugeMetricFamily(
            "speechqueue_webhook_events",
            "Events that have not been delivered.",
            labels=["webhook", "state"],
        )
        for webhook in self.status.webhooks:
            for state in ("pending", "failing", "given_up"):
                gauge.add_metric([webhook.name, state], getattr(webhook, state))
        return gauge

    def _engines(self) -> Iterator[Metric]:
        by = KEY
        counters = {
            total: CounterMetricFamily(f"speechqueue_{name}", help, labels=by)
            for total, (name, help) in _COUNTERS.items()
        }
        rtf = HistogramMetricFamily("speechqueue_rtf", "Each rendered segment's RTF.", labels=by)
        snr = HistogramMetricFamily("speechqueue_snr_db", "Each measured segment's SNR.", labels=by)
        for meter in self.queue.monitor.read_meters(self.status.as_of):
            labels, read = [getattr(meter, name) for name in by], meter.reading
            for total, counter in counters.items():
                counter.add_metric(labels, getattr(read, total))
            rtf.add_metric(labels, _buckets(RTF_BOUNDS, read.rtf_counts), read.rtf_sum)
            snr_buckets = _buckets(SNR_DB_BOUNDS, read.snr_db_counts)
            snr.add_metric(labels, snr_buckets, read.snr_db_sum)
        yield from (*counters.values(), rtf, snr)


def _gauge(name: str, help: str, label: str, values: Mapping[Any, int]) -> Metric:
    gauge = GaugeMetricFamily(f"speechqueue_{name}", help, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _buckets(bounds: Sequence[float], counts: Sequence[int]) -> list[tuple[str, float]]:
    return list(zip([*map(str, bounds), "+Inf"], accumulate(counts), strict=True))
