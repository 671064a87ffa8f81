"""The live loop: each camera's newest frame in turn."""

import logging
import threading
import time
from collections.abc import Mapping

from detectors.models import Models
from pipeline.camera import CameraPipeline
from pipeline.messages import EndReason
from pipeline.outlets import Outlets
from pipeline.site import Site
from pipeline.watchdog import Watchdog
from sources.feed import Feed
from sources.frame import Frame
from sources.live import LiveSource

_IDLE_SECONDS = 0.1
_FAREWELL_SECONDS = 0.3  # for all feeds together: a silent camera holds its thread much longer

log = logging.getLogger(__name__)


class _Watch:
    """One camera's feed and pipeline."""

    def __init__(self, feed: Feed, pipeline: CameraPipeline, outlets: Outlets) -> None:
        self.feed, self._pipeline, self._outlets = feed, pipeline, outlets
        self._dropped = self._reconnects = 0
        self._fault: type[Exception] | None = None

    def interrupt(self, reason: EndReason) -> None:
        self._outlets.interrupted(self.feed.name, self._pipeline.interrupt(reason))

    def _process(self, frame: Frame) -> None:
        try:
            result = self._pipeline.process(frame)
        except Exception as error:  # one camera's frame must not stop the others
            if self._fault is not type(error):
                log.exception("%s: a frame could not be processed", self.feed.name)
            self._fault = type(error)
            self._outlets.health.failed(self.feed.name, f"processing failed: {error!r}")
        else:
            self._outlets.report(result)

    def turn(self) -> bool:
        """Process the waiting frame, if any. False once the source has ended."""
        feed, health = self.feed, self._outlets.health
        finished = feed.finished  # read first, so that its last frame is not missed
        if frame := feed.take():
            self._process(frame)
        self._count_losses()
        if finished or feed.problem:
            health.failed(feed.name, feed.problem or "the source has ended")
        if finished:
            self.interrupt("source_ended")
        elif not health.is_up(feed.name):
            self.interrupt("camera_down")
        return not finished

    def _count_losses(self) -> None:
        dropped, reconnects = self.feed.dropped, self.feed.reconnects
        if (dropped, reconnects) != (self._dropped, self._reconnects):
            metrics = self._outlets.metrics
            metrics.dropped.labels(self.feed.name).inc(dropped - self._dropped)
            metrics.reconnects.labels(self.feed.name).inc(reconnects - self._reconnects)
            self._dropped, self._reconnects = dropped, reconnects


def watch(
    site: Site,
    sources: Mapping[str, LiveSource],
    models: Models,
    outlets: Outlets,
    stop: threading.Event,
) -> list[Exception]:
    """Run until `stop` is set or every source has ended. Returns what made any source fail."""
    arrived, watchdog = threading.Event(), Watchdog()
    feeds = [
        Feed(name, each, arrived, models.detector.prepare, outlets.ring(name))
        for name, each in sources.items()
    ]
    watches = [
        _Watch(
            feed,
            CameraPipeline(
                name, models, site.search_interval, site.cameras[name], outlets.poses.get(name)
            ),
            outlets,
        )
        for name, feed in zip(sources, feeds, strict=True)
    ]
    for feed in feeds:
        feed.thread.start()
    try:
        while watches and not stop.is_set():
            watchdog.beat()
            arrived.wait(_IDLE_SECONDS)
            arrived.clear()
            watches = [each for each in watches if stop.is_set() or each.turn()]
    finally:
        for feed in feeds:
            feed.stopping.set()
        for each in watches:
            each.interrupt("shutdown")
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for feed in feeds:
            feed.thread.join(max(0.0, deadline - time.monotonic()))
    return [feed.error for feed in feeds if feed.error]
