"""What the pipeline made of one recording."""

from dataclasses import dataclass

from detectors.models import Models
from pipeline.camera import CameraPipeline
from pipeline.messages import AlertEvent, TracksMessage
from pipeline.replay import read_ahead
from sources.datasets.clips import check_length, read_clip_labels
from sources.errors import InputError
from sources.labels import Labels
from sources.recordings import Recording


@dataclass(frozen=True)
class Outcome:
    name: str
    lines: list[TracksMessage]
    starts: list[AlertEvent]
    labels: list[Labels]  # one a frame, or empty for a recording without labels


def evaluate_recording(
    recording: Recording, models: Models, fps: float, search_interval: float, needs_labels: bool
) -> Outcome:
    labels = read_clip_labels(recording)
    if labels is None and needs_labels:
        raise InputError(f"{recording.path}: has no labels; give --out for its results")
    pipeline = CameraPipeline(recording.name, models, search_interval)
    lines, starts = [], []
    for result in map(pipeline.process, read_ahead(recording.frames(fps))):
        lines.append(result.line)
        starts += [event for event in result.events if event["event"] == "start"]
    if labels is not None:
        check_length(recording, labels, len(lines))
    return Outcome(recording.name, lines, starts, labels or [])
