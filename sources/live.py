"""Live cameras: each is read by a thread of its own, which keeps only the newest frame."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sources.errors import InputError
from sources.frame import Frame, Image
from sources.recordings import find_recordings
from sources.rtsp import SCHEMES, StreamLost, read_rtsp, without_secrets
from sources.simulator import SIMULATOR, SimulatedCamera

_RETRY_SECONDS = (0.25, 0.5, 1.0, 2.0)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveSource:
    description: str  # safe to show: it holds no secret
    connect: Callable[[], Iterator[Frame]]  # frames as they happen, in Unix time
    preview: Image | None = None  # a picture of the size to expect


def paced(play: Callable[[], Iterator[Frame]], loop: bool = False) -> Iterator[Frame]:
    """Deliver a recording as a camera would."""
    start, unix_start = time.monotonic(), time.time()
    offset = 0.0
    while True:
        reached, period = 0.0, 1.0
        for frame in play():
            reached, period = frame.time, frame.time - reached or period
            time.sleep(max(0.0, start + offset + frame.time - time.monotonic()))
            yield Frame(frame.index, unix_start + offset + frame.time, frame.image)
        if not loop:
            return
        offset += reached + period


def open_source(address: str, fps: float, loop: bool) -> LiveSource:
    """A file is tried now, since a mistake in it will not mend itself; a camera may be late."""
    if address.lower().startswith(SCHEMES):
        return LiveSource(without_secrets(address), partial(read_rtsp, address))
    if "://" in address:
        raise InputError(f"{without_secrets(address)}: only rtsp:// and rtsps:// streams are read")
    if address.startswith("/dev/"):
        raise InputError(f"{address}: capture devices are not supported; serve it over RTSP")
    play: Callable[[], Iterator[Frame]]
    if address == SIMULATOR:
        play = SimulatedCamera().frames
    else:
        first, *others = find_recordings(Path(address))
        if others:
            raise InputError(f"{address}: holds {len(others) + 1} recordings; give one of them")
        play = partial(first.frames, fps)
    return LiveSource(address, partial(paced, play, loop), next(play()).image)


class Feed:
    """Drains a source, reconnecting for ever, so that slow processing never builds up lag."""

    def __init__(self, name: str, source: LiveSource, arrived: threading.Event) -> None:
        self.name, self.source = name, source
        self.dropped = self.reconnects = 0
        self.problem: str | None = None  # why no frames are coming, when that is known
        self.error: Exception | None = None  # what ended the feed, if it did not just finish
        self.finished = False
        self._arrived = arrived
        self._newest: Frame | None = None
        self._count = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"feed {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout=1)  # a silent camera holds its thread until the deadline

    def take(self) -> Frame | None:
        with self._lock:
            frame, self._newest = self._newest, None
        return frame

    def _drain(self) -> None:
        for frame in self.source.connect():
            if self._stopping.is_set():
                return
            with self._lock:
                self.dropped += self._newest is not None
                self._newest = Frame(self._count, frame.time, frame.image, frame.decoded_at)
            self._count += 1
            self.problem = None
            self._arrived.set()

    def _drain_with_retries(self) -> None:
        failures = 0
        while True:
            try:
                return self._drain()
            except StreamLost as lost:
                failures = 0 if self.problem is None else failures + 1
                if self.problem != str(lost):
                    log.warning("%s (%s): %s; retrying", self.name, self.source.description, lost)
                self.problem = str(lost)
            if self._stopping.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)]):
                return None
            self.reconnects += 1

    def _run(self) -> None:
        try:
            self._drain_with_retries()
        except Exception as error:  # one camera's failure must not stop the others
            log.error("%s", error, exc_info=not isinstance(error, InputError))
            self.error, self.problem = error, str(error)
        finally:
            self.finished = True
            self._arrived.set()
