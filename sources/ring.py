"""The last seconds of a live source, from which clips are cut."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from sources.frame import Frame, Image
from sources.packets import Coded

KEPT_SECONDS = 6.5
MAX_BYTES = 64 * 2**20

_LONGEST_GROUP = 20.0  # seconds after a keyframe, from which pictures are kept as well
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 92)  # loses less than the clip's encoder will


@dataclass(frozen=True, slots=True)
class Piece:
    """One frame. It has its picture only if the ring's packets could not give that back."""

    number: int
    time: float
    shape: tuple[int, ...]
    coded: tuple[Coded, ...] | None
    jpeg: bytes | None

    def picture(self) -> Image:
        assert self.jpeg is not None
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))

    @property
    def size(self) -> int:
        coded = sum(len(each.data) for each in self.coded or ())
        return coded + len(self.jpeg or b"")

    @property
    def keyframe(self) -> Coded | None:
        return next((each for each in self.coded or () if each.keyframe), None)

    @property
    def can_start(self) -> bool:
        return self.jpeg is not None or self.keyframe is not None

    @property
    def opens_at(self) -> float:
        """The time of the first picture in a clip that starts here."""
        return self.time + (self.keyframe.lead if self.jpeg is None and self.keyframe else 0)


class Ring:
    """One thread adds to it, and any may read."""

    def __init__(self) -> None:
        self._pieces: deque[Piece] = deque()
        self._starts: deque[Piece] = deque()
        self._keyframe_at = -math.inf
        self._bytes = self._count = 0
        self._lock = threading.Lock()

    def add(self, frame: Frame) -> None:
        # A large, fast camera loses frames evenly, and not its seconds before the alert.
        affordable_gap = frame.image.nbytes * KEPT_SECONDS / MAX_BYTES
        last = self._pieces[-1] if self._pieces else None
        if last and (frame.time < last.time or frame.image.shape != last.shape):
            with self._lock:
                self._drop_while(lambda: True)
        elif last and frame.coded is None and frame.time - last.time < affordable_gap:
            return
        piece = self._next_piece(frame)  # outside the lock, for which a new alert would wait
        with self._lock:
            self._count, self._bytes = piece.number, self._bytes + piece.size
            self._pieces.append(piece)
            if piece.can_start:
                self._starts.append(piece)
            self._drop_while(lambda: self._is_stale(frame.time) or self._bytes > MAX_BYTES)

    def _next_piece(self, frame: Frame) -> Piece:
        if any(each.keyframe for each in frame.coded or ()):
            self._keyframe_at = frame.time
        elif not self._starts:
            self._keyframe_at = -math.inf
        decodable = frame.coded is not None and frame.time - self._keyframe_at < _LONGEST_GROUP
        jpeg = None if decodable else cv2.imencode(".jpg", frame.image, _JPEG)[1].tobytes()
        return Piece(self._count + 1, frame.time, frame.image.shape, frame.coded, jpeg)

    def _is_stale(self, now: float) -> bool:
        """Whether a clip of the kept seconds could do without the oldest piece."""
        later = (each for each in self._starts if each is not self._pieces[0])
        return any(each.opens_at <= now - KEPT_SECONDS for each in islice(later, 1))

    def _drop_while(self, needless: Callable[[], bool]) -> None:
        while self._pieces and needless():
            piece = self._pieces.popleft()
            self._bytes -= piece.size
            if piece.can_start:
                self._starts.popleft()

    def since(self, time: float) -> list[Piece]:
        """From the last place at or before `time` where a clip can start, or else the first."""
        with self._lock:
            if not self._starts:
                return []
            early = (each for each in reversed(self._starts) if each.opens_at <= time)
            return self._from(next(early, self._starts[0]).number)

    def after(self, piece: Piece) -> list[Piece]:
        """A gap in their numbers shows that the reader fell behind."""
        with self._lock:
            return self._from(piece.number + 1)

    def _from(self, number: int) -> list[Piece]:
        return list(islice(reversed(self._pieces), self._count - number + 1))[::-1]
