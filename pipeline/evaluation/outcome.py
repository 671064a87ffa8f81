"""What the pipeline made of one recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from detectors.models import Models
from pipeline.ahead import process_ahead
from pipeline.camera import CameraPipeline
from pipeline.defaults import SEARCH_INTERVAL
from pipeline.messages import AlertEvent, TracksMessage
from sources.datasets.clips import check_length, read_clip_labels
from sources.errors import InputError
from sources.frame import Frame
from sources.labels import Labels
from sources.recordings import Recording


@dataclass(frozen=True)
class Outcome:
    name: str
    lines: list[TracksMessage]
    starts: list[AlertEvent]
    labels: list[Labels]  # one a frame, or empty for a recording without labels
    sequels: Sequence[AlertEvent] = ()  # updates and ends; an alert open at the finish has no end


def evaluate_frames(
    name: str,
    frames: Iterator[Frame],
    labels: list[Labels],
    models: Models,
    search_interval: float = SEARCH_INTERVAL,
) -> Outcome:
    """Frames are numbered afresh, so that an alert's `frame` indexes `labels` after any cut."""
    pipeline = CameraPipeline(name, models, search_interval)
    lines: list[TracksMessage] = []
    starts: list[AlertEvent] = []
    sequels: list[AlertEvent] = []
    numbered = (replace(frame, index=index) for index, frame in enumerate(frames))
    for result in process_ahead(pipeline, numbered):
        lines.append(result.line)
        for event in result.events:
            (starts if event["event"] == "start" else sequels).append(event)
    return Outcome(name, lines, starts, labels, sequels)


def evaluate_recording(
    recording: Recording, models: Models, fps: float, search_interval: float, needs_labels: bool
) -> Outcome:
    labels = read_clip_labels(recording)
    if labels is None and needs_labels:
        raise InputError(f"{recording.path}: has no labels; give --out for its results")
    frames = recording.frames(fps)
    outcome = evaluate_frames(recording.name, frames, labels or [], models, search_interval)
    if labels is not None:
        check_length(recording, labels, len(outcome.lines))
    return outcome
