"""Which track is on which label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from pipeline.evaluation.outcome import Outcome
from pipeline.messages import AlertEvent, TrackRecord
from sources.labels import CLASSES, DRONE, Boxes, Labels, as_boxes, centres
from trackers.evidence import UNKNOWN

NOTHING, MISSED = "nothing", "missed"

_MARGIN = 2.0  # px


class Pair(NamedTuple):
    """In one frame: a label and its track, or either alone."""

    frame: int
    truth: str  # a class, or NOTHING
    answer: str  # a track's label, or MISSED
    box: np.ndarray | None  # the label's


def on_boxes(tracks: Sequence[TrackRecord], boxes: Boxes) -> np.ndarray:
    """(tracks, boxes): whether the track's centre is in the box, grown by a margin."""
    offsets = centres(as_boxes([track["box"] for track in tracks]))[:, None] - centres(boxes)
    return np.asarray((np.abs(offsets) <= boxes[:, 2:] / 2 + _MARGIN).all(2))


def on_labels(tracks: Sequence[TrackRecord], labels: Labels, kind: int) -> np.ndarray:
    """(tracks, labels of that class): whether the track is on the label."""
    return on_boxes(tracks, labels.boxes[labels.classes == kind])


def is_true(start: AlertEvent, outcome: Outcome) -> bool:
    return bool(on_labels([start["track"]], outcome.labels[start["frame"]], DRONE).any())


def true_starts(outcome: Outcome) -> list[AlertEvent]:
    return [start for start in outcome.starts if is_true(start, outcome)]


def _assign(tracks: Sequence[TrackRecord], labels: Labels) -> dict[int, int]:
    """The track of each label that has one."""
    if not tracks or not len(labels.boxes):
        return {}
    on = on_boxes(tracks, labels.boxes)
    agree = np.array([[each["label"] == CLASSES[k] for k in labels.classes] for each in tracks])
    # One agreement outweighs all other pairs, so the matrix's diagonal is what F1 counts.
    rows, columns = linear_sum_assignment(on * (1 + len(tracks) * agree), maximize=True)
    return {label: track for track, label in zip(rows, columns, strict=True) if on[track, label]}


def pairs(outcome: Outcome) -> Iterator[Pair]:
    for frame, (line, labels) in enumerate(zip(outcome.lines, outcome.labels, strict=True)):
        assigned = _assign(line["tracks"], labels)
        answers = {number: track["label"] for number, track in enumerate(line["tracks"])}
        for number, (kind, box) in enumerate(zip(labels.classes, labels.boxes, strict=True)):
            answer = answers.pop(assigned[number]) if number in assigned else MISSED
            yield Pair(frame, CLASSES[kind], answer, box)
        if labels.complete:
            yield from (Pair(frame, NOTHING, answer, None) for answer in answers.values())


def confusion(outcomes: Sequence[Outcome]) -> dict[str, dict[str, int]]:
    """Counts over all frames, by what was labelled and then by what was reported."""
    counts = Counter((pair.truth, pair.answer) for outcome in outcomes for pair in pairs(outcome))
    return {
        truth: {answer: counts[truth, answer] for answer in (*CLASSES, UNKNOWN, MISSED)}
        for truth in (*CLASSES, NOTHING)
    }


def f1_by_class(counts: dict[str, dict[str, int]]) -> dict[str, float]:
    """From `confusion`. A class that is neither labelled nor reported has no score."""
    totals = {
        name: sum(counts[name].values()) + sum(row[name] for row in counts.values())
        for name in CLASSES
    }
    return {name: 2 * counts[name][name] / total for name, total in totals.items() if total}
