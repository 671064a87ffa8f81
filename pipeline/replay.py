"""Replay: every frame of a recording, as fast as possible, with the same result each time."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

from detectors.models import Models
from pipeline.ahead import process_ahead
from pipeline.annotate import AnnotatedVideo
from pipeline.camera import CameraPipeline
from pipeline.messages import AlertEvent, numbered
from pipeline.outlets import Outlets
from sources.errors import InputError
from sources.frame import Frame
from sources.recordings import Recording

NODE = "replay"


@dataclass
class Totals:
    frames: int = 0
    alerts: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Parcel:
    """One recording's results, made on another machine."""

    files: dict[str, bytes]
    outcome: Totals | InputError

    def unpack(self, out: Path) -> Totals:
        for name, content in self.files.items():
            (out / name).write_bytes(content)
        if isinstance(self.outcome, InputError):
            raise self.outcome
        return self.outcome


def replay(
    frames: Iterator[Frame], pipeline: CameraPipeline, out: Path, video: bool, outlets: Outlets
) -> Totals:
    """Write one recording's results. If it turns out to be damaged, those so far are kept."""
    name, totals = pipeline.name, Totals()
    first = next(frames)  # a file that cannot be read at all leaves no outputs
    journal, numbers = uuid.uuid5(uuid.NAMESPACE_URL, ascii(name)).hex, count(1)
    with ExitStack() as files:
        tracks = files.enter_context((out / f"{name}.tracks.jsonl").open("w"))
        alerts = files.enter_context((out / f"{name}.alerts.jsonl").open("w"))
        drawing = AnnotatedVideo(out / f"{name}.annotated.mp4") if video else None
        if drawing:
            files.enter_context(closing(drawing))

        def write_alerts(events: Iterable[AlertEvent]) -> None:
            for event in events:
                totals.alerts += event["event"] == "start"
                print(json.dumps(numbered(event, NODE, journal, next(numbers), True)), file=alerts)

        outlets.add_camera(name)
        try:
            for result in process_ahead(pipeline, chain([first], frames)):
                totals.frames += 1
                print(json.dumps(result.line), file=tracks)
                write_alerts(result.events)
                outlets.report(result)
                if drawing:
                    drawing.write(result)
        finally:
            endings = pipeline.interrupt("source_ended")
            outlets.interrupted(name, endings)
            outlets.forget_camera(name)
            write_alerts(endings)
    return totals


@dataclass(frozen=True)
class Replayer:
    fps: float
    search_interval: float
    video: bool

    def write(self, recording: Recording, models: Models, out: Path, outlets: Outlets) -> Totals:
        pipeline = CameraPipeline(recording.name, models, self.search_interval)
        started = time.perf_counter()
        totals = replay(recording.frames(self.fps), pipeline, out, self.video, outlets)
        totals.seconds = time.perf_counter() - started
        return totals

    def pack(self, recording: Recording, models: Models) -> Parcel:
        """A worker that dies leaves nothing half-written, since only the caller writes results."""
        with TemporaryDirectory(prefix="irwatch-") as scratch:
            outcome: Totals | InputError
            try:
                outcome = self.write(recording, models, Path(scratch), Outlets())
            except InputError as error:
                outcome = error
            return Parcel(
                {each.name: each.read_bytes() for each in Path(scratch).iterdir()}, outcome
            )
