"""Completes the alerts' paths by tracking their clips again.

The evidence has a path only from the alert's start, but what came just before raised the alert.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

from detectors.models import Models
from pipeline.adaptation.cases import Case
from pipeline.evaluation.matching import on_boxes
from pipeline.evaluation.outcome import evaluate_frames
from pipeline.messages import TracksMessage
from sources.errors import InputError
from sources.frame import Frame
from sources.labels import as_boxes
from sources.video import read_video

_MEETING_SECONDS = 1.0  # after an alert's start, in which a track must be on it to be its target's
_SAME_MOMENT = 0.06  # seconds


def intact_frames(clip: Path) -> Iterator[Frame]:
    """A clip that is still being written ends part-way through a fragment."""
    with suppress(InputError):
        yield from read_video(clip)


def _extend(case: Case, lines: Sequence[TracksMessage], clip_start: float) -> None:
    opening = case.path[case.path[:, 0] <= case.started + _MEETING_SECONDS]
    rows: defaultdict[int, list[list[float]]] = defaultdict(list)
    meetings: Counter[int] = Counter()
    for line in lines:
        time = clip_start + line["time"]
        boxes = as_boxes(opening[np.abs(opening[:, 0] - time) <= _SAME_MOMENT, 1:])
        for track in line["tracks"]:
            if not track["coasting"]:
                rows[track["id"]].append([time, *track["box"]])
                meetings[track["id"]] += bool(on_boxes([track], boxes).any())
    if any(meetings.values()):
        found = np.array(rows[max(meetings, key=meetings.__getitem__)])
        before, after = found[:, 0] < case.path[0, 0], found[:, 0] > case.path[-1, 0]
        case.path = np.vstack([found[before], case.path, found[after & case.unfinished]])


def complete_paths(clip: Path, cases: Sequence[Case], models: Models) -> None:
    """Of the alerts that share this clip."""
    clip_start = cases[0].clip_start
    until = max(np.inf if c.unfinished else c.started + _MEETING_SECONDS for c in cases)
    frames = takewhile(lambda frame: clip_start + frame.time <= until, intact_frames(clip))
    lines = evaluate_frames(clip.stem, frames, [], models).lines
    for case in cases:
        _extend(case, lines, clip_start)
