"""The last seconds of a live source, from which clips are cut."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from sources.frame import Frame, Image
from sources.packets import Coded

KEPT_SECONDS = 6.5
MAX_BYTES = 64 * 2**20

_LONGEST_GROUP = 20.0  # seconds after a keyframe, from which pictures are kept as well


@dataclass(frozen=True, slots=True)
class Piece:
    """One frame. It has its picture only if the ring's packets could not give that back."""

    number: int
    time: float
    shape: tuple[int, ...]
    coded: tuple[Coded, ...] | None
    image: Image | None

    @property
    def size(self) -> int:
        coded = sum(len(each.data) for each in self.coded or ())
        return coded + (0 if self.image is None else self.image.nbytes)

    @property
    def keyframe(self) -> Coded | None:
        return next((each for each in self.coded or () if each.keyframe), None)

    @property
    def can_start(self) -> bool:
        return self.image is not None or self.keyframe is not None

    @property
    def opens_at(self) -> float:
        """The time of the first picture in a clip that starts here."""
        return self.time + (self.keyframe.lead if self.image is None and self.keyframe else 0)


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
        with self._lock:
            last = self._pieces[-1] if self._pieces else None
            if last and (frame.time < last.time or frame.image.shape != last.shape):
                self._drop_while(lambda: True)
            elif last and frame.coded is None and frame.time - last.time < affordable_gap:
                return
            self._append(frame)
            self._drop_while(lambda: self._is_stale(frame.time) or self._bytes > MAX_BYTES)

    def _append(self, frame: Frame) -> None:
        if any(each.keyframe for each in frame.coded or ()):
            self._keyframe_at = frame.time
        elif not self._starts:
            self._keyframe_at = -math.inf
        decodable = frame.coded is not None and frame.time - self._keyframe_at < _LONGEST_GROUP
        self._count += 1
        image = None if decodable else frame.image
        piece = Piece(self._count, frame.time, frame.image.shape, frame.coded, image)
        self._pieces.append(piece)
        self._bytes += piece.size
        if piece.can_start:
            self._starts.append(piece)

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
