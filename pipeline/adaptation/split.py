"""Which of a camera's footage is held out. It is cut by time, since alerts share clips."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pipeline.adaptation.cases import Case

Span = tuple[float, float]

_LEAD_SECONDS = 1.0  # before a target's first sighting, for a background to form
_SHORTEST_HELD_OUT = 3.0  # seconds; in less, a target may raise no alert with any weights


def _later_part(cases: Sequence[Case], share: float) -> float:
    """When the last alerts begin or, with only a few, the last part of their sightings."""
    times = np.concatenate([case.path[:, 0] for case in cases])
    if count := int(len(cases) * share):
        cut = min(case.path[0, 0] for case in cases[-count:]) - _LEAD_SECONDS
        if (times < cut).mean() >= (1 - share) / 2:  # otherwise they came all at once
            return float(cut)
    cut = np.quantile(times, 1 - share)
    return float(cut) if times.max() - cut >= _SHORTEST_HELD_OUT else math.inf


def held_out_spans(cases: Sequence[Case], share: float) -> list[Span]:
    """For one camera's alerts, oldest first: the later false ones and, of several, a drone."""
    drones = [case for case in cases if case.verdict == "drone"]
    false = [case for case in cases if case.verdict not in ("drone", None)]
    if not share or not (false or drones):
        return []
    spans = [(cut := _later_part(false or drones, share), math.inf)]
    if len(drones) > 1 and drones[-1].path[-1, 0] < cut:
        first, last = drones[-1].path[[0, -1], 0]
        beside = [(first <= case.path[:, 0]) & (case.path[:, 0] <= last) for case in false]
        if not false or np.concatenate(beside).mean() <= share:
            spans.append((first - _LEAD_SECONDS, last))
    return spans


def divide(whole: Span, held_out: Sequence[Span]) -> Iterator[tuple[Span, bool]]:
    """The parts of a span, each with whether it is held out."""
    edges = {edge for span in held_out for edge in span if whole[0] < edge < whole[1]}
    for start, end in pairwise(sorted({*whole, *edges})):
        yield (start, end), any(low <= start < high for low, high in held_out)
