"""What the pipeline made of one recording."""

from dataclasses import dataclass

from pipeline.camera import CameraPipeline
from pipeline.messages import AlertEvent, TracksMessage
from pipeline.replay import read_ahead
from sources.datasets.clips import check_length
from sources.labels import Labels
from sources.recordings import Recording


@dataclass(frozen=True)
class Outcome:
    name: str
    lines: list[TracksMessage]
    starts: list[AlertEvent]
    labels: list[Labels]  # one a frame, or empty for a recording without labels


def run_recording(
    recording: Recording, labels: list[Labels] | None, pipeline: CameraPipeline, fps: float
) -> Outcome:
    lines, starts = [], []
    for result in map(pipeline.process, read_ahead(recording.frames(fps))):
        lines.append(result.line)
        starts += [event for event in result.events if event["event"] == "start"]
    if labels is not None:
        check_length(recording, labels, len(lines))
    return Outcome(recording.name, lines, starts, labels or [])
