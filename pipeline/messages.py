"""Everything that irwatch publishes. The JSON Schema in the docs is generated from these types."""

import json
from typing import Literal, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

ALERT_TOPIC = "alert."
TRACKS_TOPIC = "tracks."
STATUS_TOPIC = "status"

EndReason = Literal[
    "lost", "reclassified", "left_zone", "camera_down", "source_ended", "shutdown", "restart"
]


class MaskRecord(TypedDict):
    """The target's outline, area and sub-pixel centre, in the source's pixels."""

    outline: list[list[float]]
    area: float
    centre: list[float]


class Bearing(TypedDict, total=False):
    """From true north and from the horizon. Present while the camera's direction is known."""

    azimuth_deg: float
    elevation_deg: float
    azimuth_rate_deg_s: float
    elevation_rate_deg_s: float


class ViewRecord(TypedDict):
    """Where the camera pointed, and how much it saw."""

    heading_deg: float
    tilt_deg: float
    hfov_deg: float
    vfov_deg: float


class TrackRecord(Bearing):
    """A confirmed track. `box` is x, y, width, height; `velocity` is in pixels a second."""

    id: int
    label: str
    confidence: float
    box: list[float]
    velocity: list[float]
    coasting: bool
    mask: MaskRecord | None
    zones: NotRequired[list[str]]  # those that it is in, while any are in force


class TracksMessage(TypedDict):
    """One frame's confirmed tracks."""

    camera: str
    frame: int
    time: float
    tracks: list[TrackRecord]
    view: NotRequired[ViewRecord]


class AlertEvent(TypedDict):
    """A change in an alert, before it is numbered."""

    event: Literal["start", "update", "end"]
    alert_id: str
    camera: str
    frame: int
    time: float
    track: TrackRecord
    reason: NotRequired[EndReason]


class AlertMessage(AlertEvent):
    """The start, an update or the end of an alert. `journal` and `seq` identify the message."""

    schema: Literal[1]
    node: str
    journal: str
    seq: int
    replay: bool


class CameraStatus(TypedDict):
    """`problem` says why a camera is not up; `warnings`, what hampers one that is."""

    up: bool
    problem: str | None
    warnings: list[str]


class OpenAlert(TypedDict):
    """An alert that has not ended, with the `seq` of its start."""

    alert_id: str
    camera: str
    seq: int


class StatusMessage(TypedDict):
    """The heartbeat. `seq` is the latest alert message's; `seq_at_start` the last run's."""

    schema: Literal[1]
    node: str
    journal: str
    seq: int
    seq_at_start: int
    time: float
    uptime: float
    healthy: bool
    journal_problem: str | None
    cameras: dict[str, CameraStatus]
    alerts: list[OpenAlert]


class CatchUpReply(TypedDict):
    """A page of the messages after `since`. `expired` counts those no longer kept."""

    journal: str
    seq: int
    expired: int
    messages: list[AlertMessage]


def numbered(event: AlertEvent, node: str, journal: str, seq: int, replay: bool) -> AlertMessage:
    return {"schema": 1, "node": node, "journal": journal, "seq": seq, **event, "replay": replay}


def ending(last: AlertEvent, reason: EndReason) -> AlertEvent:
    """The end of an alert, at the frame and with the track of its last event."""
    return {
        "event": "end",
        "alert_id": last["alert_id"],
        "camera": last["camera"],
        "frame": last["frame"],
        "time": last["time"],
        "track": last["track"],
        "reason": reason,
    }


def json_schema() -> str:
    kinds = AlertMessage | TracksMessage | StatusMessage | CatchUpReply
    return json.dumps(TypeAdapter(kinds).json_schema(), indent=1) + "\n"
