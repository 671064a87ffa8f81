"""Measures of individual drones: whether each has an alert of its own, and when that ends."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detectors.measures import count_matches
from pipeline.evaluation.matching import on_boxes, true_starts
from pipeline.evaluation.outcome import Outcome
from pipeline.messages import AlertEvent
from sources.identities import Target, link
from sources.labels import DRONE, as_boxes

OVERDUE_SECONDS = 5.0  # a recording that stops sooner after the drone cannot show a late end


class Departure(NamedTuple):
    """An alert that was open when its drone left."""

    seconds: float  # until its end or, failing that, until the recording's
    ended: bool


def _is_on(event: AlertEvent, drone: Target) -> bool:
    return bool(on_boxes([event["track"]], as_boxes(drone.get(event["frame"], []))).any())


def starts_on(outcome: Outcome, drones: Sequence[Target]) -> np.ndarray:
    """(starts, drones): whether the alert started on the drone."""
    table = [[_is_on(start, drone) for drone in drones] for start in outcome.starts]
    return np.array(table, bool).reshape(len(outcome.starts), len(drones))


def departures(outcome: Outcome, drones: Sequence[Target]) -> Iterator[Departure]:
    """An alert belongs to the drone that it was last on, wherever it has strayed since."""
    unboxed = [frame for frame, labels in enumerate(outcome.labels) if not labels.complete]
    last_frames = [max([*drone, *unboxed]) for drone in drones]
    if all(frame == len(outcome.lines) - 1 for frame in last_frames):
        return
    left_at: dict[str, float] = {}
    ended_at: dict[str, float] = {}
    for event in [*outcome.starts, *outcome.sequels]:
        if event["event"] == "end":
            ended_at[event["alert_id"]] = event["time"]
        elif on := [n for n, drone in enumerate(drones) if _is_on(event, drone)]:
            left_at[event["alert_id"]] = outcome.lines[max(last_frames[n] for n in on)]["time"]
    for alert, left in left_at.items():
        seconds = ended_at.get(alert, outcome.lines[-1]["time"]) - left
        if seconds > (0 if alert in ended_at else OVERDUE_SECONDS):
            yield Departure(seconds, alert in ended_at)


def score_drones(outcomes: Sequence[Outcome]) -> dict[str, object]:
    count = true_alerts = in_company = own_alerts = 0
    timed: list[Departure] = []
    for outcome in outcomes:
        drones = link(outcome.labels, DRONE)
        count += len(drones)
        true_alerts += len(true_starts(outcome))
        if len(drones) > 1:
            in_company += len(drones)
            own_alerts += count_matches(starts_on(outcome, drones))
        timed += departures(outcome, drones)
    return {
        "true_alerts": true_alerts,
        "drones": count,
        "alerts_per_drone": true_alerts / count if count else None,
        "drones_in_company": in_company,
        "drones_in_company_alerted": own_alerts,
        "time_to_end": max((each.seconds for each in timed), default=None),
        "departures_timed": len(timed),
        "alerts_left_open": sum(not each.ended for each in timed),
    }
