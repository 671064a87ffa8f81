"""Each live source is read by a thread of its own, which keeps only the newest frames."""

import logging
import threading
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from sources.errors import InputError
from sources.frame import Frame
from sources.live import LiveSource
from sources.ring import Ring
from sources.stream import SILENCE_SECONDS, StreamLost

FROZEN = "the picture is frozen"

_RETRY_SECONDS = (0.25, 0.5, 1.0)
_BURST_FRAMES, _BURST_SECONDS = 3, 0.1
_REMEMBERED_PICTURES = 64  # a stuck encoder can cycle through a whole group of them

log = logging.getLogger(__name__)


class FreezeCheck:
    """An encoder can repeat a still sky exactly, but each keyframe shows fresh sensor noise."""

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=_REMEMBERED_PICTURES)
        self._fresh_at = 0.0
        self._keyframe_repeated = False

    def is_frozen(self, frame: Frame) -> bool:
        checksum = zlib.crc32(frame.image.data)
        if checksum in self._recent:
            self._keyframe_repeated |= frame.keyframe
        else:
            self._recent.append(checksum)
            self._fresh_at, self._keyframe_repeated = frame.time, False
        return self._keyframe_repeated and frame.time - self._fresh_at > SILENCE_SECONDS


class Feed:
    """Drains a source, reconnecting for ever, so that slow processing never builds up lag."""

    def __init__(
        self,
        name: str,
        source: LiveSource,
        arrived: threading.Event,
        prepare: Callable[[tuple[int, ...]], None],
        ring: Ring | None = None,
    ) -> None:
        """`prepare` is given each new picture size here, where it delays no other camera."""
        self.name, self.source = name, source
        self.dropped = self.reconnects = 0
        self.problem: str | None = None  # why no frames are coming, when that is known
        self.error: Exception | None = None  # what ended the feed, if it did not just finish
        self.finished = False
        self._arrived, self._prepare, self._ring = arrived, prepare, ring
        self._waiting: deque[Frame] = deque()
        self._behind = False  # the reader has let frames go stale since it last took one
        self._shape = source.shape
        self._count = self._failures = 0
        self._freeze = FreezeCheck()
        self._lock = threading.Lock()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"feed {name}", daemon=True)

    def take(self) -> Frame | None:
        with self._lock:
            frame, self._behind = self._waiting.popleft() if self._waiting else None, False
            if self._waiting:
                self._arrived.set()
        return frame

    @property
    def exhausted(self) -> bool:
        return self.finished and not self._waiting

    def _offer(self, frame: Frame) -> None:
        """Frames that a network delivers in a burst all wait. A slow reader gets the newest."""
        with self._lock:
            waiting = self._waiting
            stale = bool(waiting) and frame.time - waiting[0].time > _BURST_SECONDS
            self._behind |= stale or len(waiting) == _BURST_FRAMES
            if self._behind:
                self.dropped += len(waiting)
                waiting.clear()
            waiting.append(frame)
        self._arrived.set()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            log.warning("%s (%s): %s", self.name, self.source.description, problem or "is back")
        self.problem = problem

    def _drain(self) -> None:
        for frame in self.source.connect():
            if self.stopping.is_set():
                return
            self._failures = 0
            if self._ring:
                self._ring.add(frame)
            if frame.image.shape != self._shape:
                self._shape = frame.image.shape
                self._prepare(self._shape)
                continue  # it has grown stale meanwhile
            if not self.source.loops and self._freeze.is_frozen(frame):
                self._report(FROZEN)
                continue
            self._report(None)
            self._offer(replace(frame, index=self._count))
            self._count += 1

    def _drain_with_retries(self) -> None:
        while True:
            try:
                return self._drain()
            except StreamLost as lost:
                self._report(f"{lost}; retrying")
            except InputError:
                raise
            except Exception as error:  # its text could quote the camera's address
                self._report(f"failed with {type(error).__name__}; retrying")
            if self.stopping.wait(_RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]):
                return None
            self._failures += 1
            self.reconnects += 1

    def _run(self) -> None:
        try:
            self._drain_with_retries()
        except InputError as error:  # a damaged file; the other cameras go on
            log.error("%s", error)
            self.error, self.problem = error, str(error)
        finally:
            self.finished = True
            self._arrived.set()
