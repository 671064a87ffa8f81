"""One clip, cut from a camera's ring as the frames arrive."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import dropwhile
from typing import cast

import av

from pipeline.evidence.store import PARTIAL, Store
from pipeline.mp4 import CLOCK, Mp4File, as_packet
from sources.decoding import luma
from sources.packets import Coded
from sources.ring import Piece, Ring

MARGIN_SECONDS = 5.0  # before an alert's start, and after its end
LONGEST_SECONDS = 120.0  # from the first alert's start

_POLL_SECONDS = 0.5  # waking for each frame would keep interrupting detection
_LATE_SECONDS = 3.0  # that a frame may take to arrive
_CHECK_SECONDS = 1.0  # between looks at the file; by the first, a fragment has been written
_STEP_BYTES = 2**20  # room is taken this far ahead of the file


class FellBehind(Exception):
    pass


def _from_keyframe(piece: Piece) -> list[Coded]:
    return list(dropwhile(lambda each: not each.keyframe, piece.coded or ()))


class Clip:
    """Begins at the last keyframe before its margin. `until` may be moved while it records."""

    def __init__(self, name: str, ring: Ring, alert_time: float) -> None:
        self.name, self.alert_time, self.until = name, alert_time, math.inf
        self._ring, self._waiting = ring, ring.since(alert_time - MARGIN_SECONDS)
        first = self._waiting[0] if self._waiting else None
        self.start = first.opens_at if first else alert_time
        keyframe = first.keyframe if first and first.jpeg is None else None
        self._copies = keyframe is not None and keyframe.plays_in_browsers
        self._decoder: av.VideoCodecContext | None = None

    @property
    def end(self) -> float:
        return min(self.until, self.alert_time + LONGEST_SECONDS)

    def _pieces(self, stop: threading.Event) -> Iterator[Piece]:
        last: Piece | None = None
        while True:
            pieces, self._waiting = self._waiting, []
            for piece in pieces:
                if piece.time > self.end or (last and not self._continues(last, piece)):
                    return
                if last and piece.number != last.number + 1:
                    raise FellBehind("writing fell behind the camera")
                yield (last := piece)
            if last is None:
                return
            over = stop.wait(_POLL_SECONDS) or time.time() > self.end + _LATE_SECONDS
            self._waiting = self._ring.after(last)
            if over and not self._waiting:
                return

    def _continues(self, last: Piece, piece: Piece) -> bool:
        """A camera can come back with another size or codec, and a clock can be set back."""
        if self._copies and (
            piece.coded is None or not all(c.plays_in_browsers for c in piece.coded)
        ):
            return False
        return piece.shape == last.shape and piece.time >= last.time

    def _decoded(self, coded: Coded, time: float) -> list[av.VideoFrame]:
        if self._decoder is None or self._decoder.name != coded.codec:
            self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(coded.codec, "r"))
            self._decoder.thread_count = 1
        with suppress(av.InvalidDataError):
            return self._decoder.decode(as_packet(coded, time + coded.lead))
        return []

    def _write(self, file: Mp4File, piece: Piece, is_first: bool) -> None:
        time = piece.time - self.start
        if piece.jpeg is not None and not self._copies:
            return file.encode(piece.picture(), time)
        for coded in _from_keyframe(piece) if is_first else piece.coded or ():
            if not (coded.keyframe or time + coded.lead > 0):
                continue  # it is shown before the first keyframe, and needs what came before that
            if self._copies:
                file.copy(coded, piece.shape, time)
                continue
            for picture in self._decoded(coded, time):
                file.encode(luma(picture), (picture.pts or 0) * float(CLOCK))

    def record(self, store: Store, stop: threading.Event) -> None:
        """The file gets its name only once it plays, so a crash leaves no broken clip."""
        with store.growing(self.name) as named:
            store.reserve(self.name, room := 2 * _STEP_BYTES)
            path = named.with_name(self.name + PARTIAL)
            checked_at = self.start
            with closing(Mp4File(path)) as file:
                for index, piece in enumerate(self._pieces(stop)):
                    self._write(file, piece, is_first=index == 0)
                    if piece.time - checked_at > _CHECK_SECONDS and path.exists():
                        checked_at, size = piece.time, path.stat().st_size
                        if size + _STEP_BYTES > room:
                            store.reserve(self.name, room := size + 2 * _STEP_BYTES)
                        path = path if path == named else path.replace(named)
            if path.exists():
                path.replace(named)
