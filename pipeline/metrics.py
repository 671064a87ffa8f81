"""Prometheus metrics."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from pipeline.health import Health

if TYPE_CHECKING:
    from pipeline.camera import FrameResult

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.1, 0.25, 1.0)
_LATENCY_BUCKETS = sorted((*_BUCKETS, 0.0075, 0.015, 0.025, 0.03, 0.06, 0.15, 0.5))
_HOT_SERIES = 1024


class Metrics:
    def __init__(self, health: Health) -> None:
        self._health = health
        # Finding a series by its labels takes longer than updating it.
        self._series = lru_cache(_HOT_SERIES)(lambda metric, *labels: metric.labels(*labels))
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(f"irwatch_{name}", meaning, ["camera"], registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"irwatch_{name}", meaning, ["camera"], registry=registry)

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            names = ["camera", *labels]
            return Histogram(f"irwatch_{name}", meaning, names, registry=registry, buckets=buckets)

        self.frames = counter("frames", "Frames processed")
        self.dropped = counter("frames_dropped", "Frames replaced by a newer one while waiting")
        self.reconnects = counter("reconnects", "Attempts to connect again")
        self.alerts = counter("alerts", "Alerts started")
        self.unsent = counter("track_messages_dropped", "Track messages dropped from a full queue")
        self.untracked = counter("detections_dropped", "Detections past the limit on tracks")
        self.unkept = counter("evidence_failures", "Times that evidence could not be kept")
        self.up = gauge("camera_up", "1 while the camera's frames are being processed")
        self.tracks = gauge("tracks", "Confirmed tracks")
        self.warnings = gauge("camera_warnings", "Warnings that `status` now lists for the camera")
        self.delivering = Gauge(
            "irwatch_delivery_up", "1 while alerts are journalled and published", registry=registry
        )
        self.heartbeats = Counter(
            "irwatch_heartbeats", "Status messages published", registry=registry
        )
        self.output_up = Gauge(
            "irwatch_output_up",
            "0 while the output's last attempt has failed",
            ["output"],
            registry=registry,
        )
        self.output_behind = Gauge(
            "irwatch_output_behind_messages",
            "Journalled messages that the output has not sent",
            ["output"],
            registry=registry,
        )
        self.stages = histogram("stage_seconds", "Time in each stage", _BUCKETS, "stage")
        self.latency = histogram(
            "frame_latency_seconds", "From decoded to published", _LATENCY_BUCKETS
        )

    def add_camera(self, camera: str) -> None:
        """Series exist from the start, so that a rate over them sees the first increase."""
        counters = self.frames, self.dropped, self.reconnects, self.alerts
        for metric in (
            *counters,
            self.unsent,
            self.untracked,
            self.unkept,
            self.tracks,
            self.warnings,
            self.latency,
        ):
            metric.labels(camera)
        self.up.labels(camera).set_function(lambda: self._health.is_up(camera))

    def record(self, result: "FrameResult") -> None:
        camera, series = result.line["camera"], self._series
        series(self.frames, camera).inc()
        series(self.tracks, camera).set(len(result.line["tracks"]))
        series(self.warnings, camera).set(len(result.warnings))
        if result.turned_away:
            self.untracked.labels(camera).inc(result.turned_away)
        for event in result.events:
            self.alerts.labels(camera).inc(event["event"] == "start")
        for stage, seconds in result.stage_seconds.items():
            series(self.stages, camera, stage).observe(seconds)
