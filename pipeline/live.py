"""The live loop: every camera's next frame, taken through each step together."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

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
_STAGGERS = 3  # frames from one search to the next, by default, at 25 and 30 Hz
_FAREWELL_SECONDS = 0.3  # for all feeds together: a silent camera holds its thread much longer

log = logging.getLogger(__name__)


class _Watch:
    """One camera's feed and pipeline."""

    def __init__(self, feed: Feed, pipeline: CameraPipeline, outlets: Outlets) -> None:
        self.feed, self._pipeline, self._outlets = feed, pipeline, outlets
        self.ended = False
        self._dropped = self._reconnects = 0
        self._fault: type[Exception] | None = None

    def interrupt(self, reason: EndReason) -> None:
        self._outlets.interrupted(self.feed.name, self._pipeline.interrupt(reason))

    def _process(self, frame: Frame) -> Iterator[None]:
        try:
            for result in self._pipeline.follow(self._pipeline.scout(frame)):
                if not result:
                    yield
        except Exception as error:  # one camera's frame must not stop the others
            if self._fault is not type(error):
                log.exception("%s: a frame could not be processed", self.feed.name)
            self._fault = type(error)
            self._outlets.health.failed(self.feed.name, f"processing failed: {error!r}")
        else:
            assert result is not None
            self._outlets.report(result)

    def turn(self) -> Iterator[None]:
        """Process the waiting frame, if any, pausing wherever it would wait for a network."""
        feed, health = self.feed, self._outlets.health
        if frame := feed.take():
            yield from self._process(frame)
        finished = feed.exhausted
        self._count_losses()
        if finished or feed.problem:
            health.failed(feed.name, feed.problem or "the source has ended")
        if finished:
            self.interrupt("source_ended")
        elif not health.is_up(feed.name):
            self.interrupt("camera_down")
        self.ended = finished

    def _count_losses(self) -> None:
        dropped, reconnects = self.feed.dropped, self.feed.reconnects
        if (dropped, reconnects) != (self._dropped, self._reconnects):
            metrics = self._outlets.metrics
            metrics.dropped.labels(self.feed.name).inc(dropped - self._dropped)
            metrics.reconnects.labels(self.feed.name).inc(reconnects - self._reconnects)
            self._dropped, self._reconnects = dropped, reconnects


def _take_turns(watches: Sequence[_Watch]) -> None:
    """All start their networks before any waits, so cores are shared and a GPU gets batches."""
    for _ in zip_longest(*(each.turn() for each in watches)):
        pass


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
    watches = []
    for number, feed in enumerate(feeds):
        name, stagger = feed.name, number % _STAGGERS / _STAGGERS
        pipeline = CameraPipeline(
            name, models, site.search_interval, site.cameras[name], outlets.poses.get(name), stagger
        )
        watches.append(_Watch(feed, pipeline, outlets))
    for feed in feeds:
        feed.thread.start()
    try:
        while watches and not stop.is_set():
            watchdog.beat()
            arrived.wait(_IDLE_SECONDS)
            arrived.clear()
            _take_turns(watches)
            watches = [each for each in watches if not each.ended]
    finally:
        for feed in feeds:
            feed.stopping.set()
        for each in watches:
            each.interrupt("shutdown")
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for feed in feeds:
            feed.thread.join(max(0.0, deadline - time.monotonic()))
    return [feed.error for feed in feeds if feed.error]
