"""Keeps the cores busy on one recording, by working on several of its frames at once."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from pipeline.camera import CameraPipeline, FrameResult, Steps, finish
from pipeline.scout import Scene
from sources.background import is_past
from sources.errors import InputError
from sources.frame import Frame

_READ_AHEAD = 8
_SCOUT_AHEAD = 9
_FINISH_BEHIND = 6  # frames that are tracked while one waits for its masks


def read_ahead(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Decode on a second thread while the caller works. An error comes after the last frame."""

    def next_batch() -> tuple[list[Frame], InputError | None]:
        batch: list[Frame] = []
        try:
            batch.extend(islice(frames, _READ_AHEAD))
        except InputError as error:
            return batch, error
        return batch, None

    with ThreadPoolExecutor(1, "decode") as decoder:
        batch, error = next_batch()
        while batch and not error:
            coming = decoder.submit(next_batch)
            yield from batch
            batch, error = coming.result()
    yield from batch
    if error:
        raise error


class _Scenes:
    """The frames that have been scouted but not yet tracked, oldest first."""

    def __init__(self, pipeline: CameraPipeline, frames: Iterator[Frame]) -> None:
        self.waiting: deque[Scene] = deque()
        self.error: InputError | None = None
        self._pipeline, self._frames = pipeline, frames
        self._read()
        if self._next:
            pipeline.prepare(self._next)

    def _read(self) -> None:
        try:
            self._next = next(self._frames, None)
        except InputError as error:
            self._next, self.error = None, error

    def scout(self) -> None:
        """Go as far ahead as can be done without knowing the waiting frames' tracks."""
        while (frame := self._next) and len(self.waiting) < _SCOUT_AHEAD:
            if any(is_past(scene.frame.time, frame.time) for scene in self.waiting):
                return
            self.waiting.append(self._pipeline.scout(frame))
            self._read()


def process_ahead(pipeline: CameraPipeline, frames: Iterator[Frame]) -> Iterator[FrameResult]:
    """Gives what `map(pipeline.process, frames)` gives, but sooner."""
    scenes = _Scenes(pipeline, read_ahead(frames))
    tracked: deque[Steps] = deque()
    scenes.scout()
    while scenes.waiting:
        steps = pipeline.follow(scenes.waiting[0])
        next(steps)  # starts this frame's windows
        if len(tracked) > _FINISH_BEHIND:
            yield finish(tracked.popleft())
        scenes.scout()
        next(steps)  # tracks, and starts the masks
        tracked.append(steps)
        scenes.waiting.popleft()
        if not scenes.waiting:
            scenes.scout()
    yield from map(finish, tracked)
    if scenes.error:
        raise scenes.error
