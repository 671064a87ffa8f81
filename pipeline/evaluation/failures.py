"""Picks the misses and false alerts that are most worth a look."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pipeline.evaluation.drones import starts_on
from pipeline.evaluation.matching import is_true, on_boxes
from pipeline.evaluation.outcome import Outcome
from pipeline.messages import AlertEvent
from sources.identities import Target, link
from sources.labels import CLASSES, DRONE, as_boxes

SHOWN = 12  # of each kind

_SHORTEST_MISS = 0.5  # seconds; every track takes a moment to be confirmed
_FALSE_ALERTS_A_RECORDING = 3  # so that one bad scene does not hide the others


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    frame: int
    box: np.ndarray  # where to look
    summary: str
    severity: tuple[float, ...]


def _worst(failures: Sequence[Failure], each_recording: int) -> list[Failure]:
    taken: Counter[str] = Counter()
    chosen = []
    for failure in sorted(failures, key=lambda each: each.severity, reverse=True):
        taken[failure.outcome.name] += 1
        if taken[failure.outcome.name] <= each_recording:
            chosen.append(failure)
    return chosen[:SHOWN]


def _longest_lapse(outcome: Outcome, target: Target, name: str) -> list[int]:
    """The longest run of frames in which no track of the target's class is on it."""

    def held(frame: int) -> bool:
        tracks = [track for track in outcome.lines[frame]["tracks"] if track["label"] == name]
        return bool(on_boxes(tracks, as_boxes(target[frame])).any())

    return max((list(run) for ok, run in groupby(target, held) if not ok), key=len, default=[])


def _misses(outcome: Outcome, kind: int) -> Iterator[Failure]:
    name, targets = CLASSES[kind], link(outcome.labels, kind)
    for target, starts in zip(targets, starts_on(outcome, targets).T, strict=True):
        silent = kind == DRONE and not starts.any()
        frames = list(target) if silent else _longest_lapse(outcome, target, name)
        if not frames:
            continue
        seconds = outcome.lines[frames[-1]]["time"] - outcome.lines[frames[0]]["time"]
        if silent or seconds >= _SHORTEST_MISS:
            fault = "with no alert in" if silent else "not tracked as one for"
            middle = frames[len(frames) // 2]
            summary = f"{name.capitalize()} {fault} {seconds:.1f} s"
            severity = silent, kind == DRONE, seconds
            yield Failure(outcome, middle, target[middle], summary, severity)


def worst_misses(outcomes: Sequence[Outcome]) -> list[Failure]:
    """Drones with no alert, then drones that were lost longest, then the other classes."""
    kinds = range(len(CLASSES))
    return _worst([miss for each in outcomes for kind in kinds for miss in _misses(each, kind)], 1)


def false_starts(outcome: Outcome) -> list[AlertEvent]:
    """A frame whose target has no box cannot show that an alert is false."""
    judged = [start for start in outcome.starts if outcome.labels[start["frame"]].complete]
    return [start for start in judged if not is_true(start, outcome)]


def cause(start: AlertEvent, outcome: Outcome) -> str | None:
    """The class of the label that an alert started on."""
    labels = outcome.labels[start["frame"]]
    kinds = labels.classes[on_boxes([start["track"]], labels.boxes)[0]]
    return CLASSES[kinds[0]] if len(kinds) else None


def worst_false_alerts(outcomes: Sequence[Outcome]) -> list[Failure]:
    """Those that stayed open longest."""
    failures = []
    for outcome in outcomes:
        ends = {
            each["alert_id"]: each["time"] for each in outcome.sequels if each["event"] == "end"
        }
        for start in false_starts(outcome):
            seconds = ends.get(start["alert_id"], outcome.lines[-1]["time"]) - start["time"]
            what = cause(start, outcome)
            where = f"a labelled {what}" if what else "nothing labelled"
            summary = f"Alert on {where}, open for {seconds:.1f} s"
            box = as_boxes(start["track"]["box"])[0]
            failures.append(Failure(outcome, start["frame"], box, summary, (seconds,)))
    return _worst(failures, _FALSE_ALERTS_A_RECORDING)
