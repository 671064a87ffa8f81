"""What some weights make of a site's held-out excerpts."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from detectors.models import Models
from pipeline.ahead import process_ahead
from pipeline.camera import CameraPipeline
from pipeline.evaluation.matching import on_boxes
from pipeline.messages import AlertEvent
from pipeline.site import WatchSettings
from sources.datasets.site import Alert, Excerpt, read_excerpts
from sources.errors import InputError

_VERDICTS = {"airplane": "aircraft", "helicopter": "aircraft"}  # the other classes are their own


def held_out_excerpts(folder: Path) -> list[Excerpt]:
    if not (excerpts := read_excerpts(folder, "test")):
        raise InputError(
            f"{folder}: nothing is held out; judge more alerts, and make the data set again "
            "with --hold-out above 0"
        )
    return excerpts


def _events(excerpt: Excerpt, models: Models, search_interval: float) -> list[AlertEvent]:
    try:
        settings = WatchSettings.model_validate(excerpt.about.watch)
    except ValidationError as error:
        raise InputError(f"{excerpt.path}, watch: not a camera's settings; remove it") from error
    pipeline = CameraPipeline(excerpt.about.camera, models, search_interval, settings)
    return [event for each in process_ahead(pipeline, excerpt.frames()) for event in each.events]


def _target(events: list[AlertEvent], recorded: list[Alert]) -> Alert | None:
    """The first judged alert whose target one alert's messages were on."""
    for event in events:
        for alert in recorded:
            box = alert.box_at(event["time"]) if alert.verdict else None
            if box is not None and on_boxes([event["track"]], box[None]).any():
                return alert
    return None


def score_site(
    excerpts: Iterable[Excerpt], models: Models, search_interval: float
) -> dict[str, object]:
    seconds, false, unjudged = 0.0, 0, 0
    drones: set[str] = set()
    alerted: set[str] = set()
    for excerpt in excerpts:
        recorded, events = excerpt.about.alerts, _events(excerpt, models, search_interval)
        seconds += excerpt.about.end - excerpt.about.start
        drones |= {alert.alert_id for alert in recorded if alert.verdict == "drone"}
        for start in (event for event in events if event["event"] == "start"):
            own = [event for event in events if event["alert_id"] == start["alert_id"]]
            label, target = start["track"]["label"], _target(own, recorded)
            if target is None:
                unjudged += 1
            elif target.verdict != _VERDICTS.get(label, label):
                false += 1
            elif label == "drone":
                # One alert may now cover a flight that had several, or the reverse.
                targets = (_target([event], recorded) for event in own)
                alerted |= {each.alert_id for each in targets if each and each.verdict == "drone"}
    return {
        "site_seconds": round(seconds, 1),
        "site_false_alerts": false,
        "site_drones": len(drones),
        "site_drones_alerted": len(alerted),
        "site_unjudged_alerts": unjudged,
    }
