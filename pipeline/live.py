"""The live loop: each camera's newest frame in turn."""

import threading
from collections.abc import Mapping

from detectors.models import Models
from pipeline.camera import CameraPipeline
from pipeline.messages import EndReason
from pipeline.outlets import Outlets
from sources.live import Feed, LiveSource

_IDLE_SECONDS = 0.1


class _Watch:
    """One camera's feed and pipeline."""

    def __init__(self, feed: Feed, pipeline: CameraPipeline, outlets: Outlets) -> None:
        self.feed, self._pipeline, self._outlets = feed, pipeline, outlets
        self._dropped = self._reconnects = 0

    def interrupt(self, reason: EndReason) -> None:
        self._outlets.interrupted(self.feed.name, self._pipeline.interrupt(reason))

    def turn(self) -> bool:
        """Process the waiting frame, if any. False once the source has ended."""
        feed, health = self.feed, self._outlets.health
        finished = feed.finished  # read first, so that its last frame is not missed
        if frame := feed.take():
            self._outlets.report(self._pipeline.process(frame))
        self._count_losses()
        if finished or feed.problem:
            health.failed(feed.name, feed.problem or "the source has ended")
        if finished:
            self.interrupt("source_ended")
        elif not health.is_up(feed.name):
            self.interrupt("camera_down")
        return not finished

    def _count_losses(self) -> None:
        metrics, dropped, reconnects = (
            self._outlets.metrics,
            self.feed.dropped,
            self.feed.reconnects,
        )
        metrics.dropped.labels(self.feed.name).inc(dropped - self._dropped)
        metrics.reconnects.labels(self.feed.name).inc(reconnects - self._reconnects)
        self._dropped, self._reconnects = dropped, reconnects


def watch(
    sources: Mapping[str, LiveSource],
    models: Models,
    outlets: Outlets,
    search_interval: float,
    stop: threading.Event,
) -> list[Exception]:
    """Run until `stop` is set or every source has ended. Returns what made any source fail."""
    models.warm_up()
    for source in sources.values():
        if source.preview is not None:
            models.detector.search(source.preview)
    arrived = threading.Event()
    feeds = [Feed(name, source, arrived) for name, source in sources.items()]
    watches = [_Watch(f, CameraPipeline(f.name, models, search_interval), outlets) for f in feeds]
    try:
        for feed in feeds:
            feed.start()
        while watches and not stop.is_set():
            arrived.wait(_IDLE_SECONDS)
            arrived.clear()
            watches = [each for each in watches if each.turn()]
    finally:
        for each in watches:
            each.interrupt("shutdown")
        for feed in feeds:
            feed.stop()
    return [feed.error for feed in feeds if feed.error]
