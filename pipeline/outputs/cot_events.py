"""Cursor-on-Target events. None has an affiliation, so nothing is marked hostile."""

import time
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

import pytak

from pipeline.bearings import Pose
from pipeline.messages import AlertMessage, ViewRecord

SENSOR_STALE_SECONDS = 15
LINE_STALE_SECONDS = 5
NOTICE_STALE_SECONDS = 600

_AMBER = "-20448"  # signed ARGB
_METRIC, _DEGREES, _TRUE_NORTH = "1", "0", "0"


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(pytak.W3C_XML_DATETIME)


def _event(
    kind: str, uid: str, pose: Pose, start: float, seconds: float, *details: Element
) -> bytes:
    event = pytak.cot_event(
        uid=uid,
        cot_type=kind,
        point=pytak.cot_point(pose.latitude, pose.longitude, hae=pose.altitude_m, precision=6),
        detail=pytak.cot_detail(*details, flow_tag=False),
        extra_attrs={"start": _stamp(start), "stale": _stamp(start + seconds)},
    )
    return bytes(pytak.serialize_cot(event))


def _captions(callsign: str, remarks: str) -> list[Element]:
    text = Element("remarks")
    text.text = remarks
    return [Element("contact", callsign=callsign), text]


def _uid(message: AlertMessage) -> str:
    return f"irwatch.{message['node']}.{message['alert_id']}"


def sensor(
    node: str, camera: str, pose: Pose, view: ViewRecord | None, state: str, length: float
) -> bytes:
    cone = {"hideFov": "true"}
    if view:
        cone = {
            "azimuth": f"{view['heading_deg']:g}",
            "elevation": f"{view['tilt_deg']:g}",
            "fov": f"{view['hfov_deg']:g}",
            "vfov": f"{view['vfov_deg']:g}",
            "range": f"{length:g}",
        }
    remarks = f"Thermal camera: {state}. The range drawn is nominal."
    details = Element("sensor", cone), *_captions(f"{node} {camera}", remarks)
    uid = f"irwatch.{node}.{camera}"
    return _event("b-m-p-s-p-loc", uid, pose, time.time(), SENSOR_STALE_SECONDS, *details)


def bearing_line(message: AlertMessage, pose: Pose, length: float) -> bytes:
    """It goes stale by when the target was seen, however long it takes to arrive."""
    track = message["track"]
    values = {
        "range": f"{length:g}",
        "bearing": str(track["azimuth_deg"]),
        "inclination": str(track["elevation_deg"]),
        "rangeUnits": _METRIC,
        "bearingUnits": _DEGREES,
        "northRef": _TRUE_NORTH,
        "color": _AMBER,
    }
    remarks = (
        f"{track['label']}, confidence {track['confidence']:.2f}. Bearing only, from true north: "
        f"the length of {length:g} m is nominal, not a measured range."
    )
    details = [Element(name, value=value) for name, value in values.items()]
    details += _captions(f"{track['label']} from {message['camera']}", remarks)
    return _event("u-rb-a", _uid(message), pose, message["time"], LINE_STALE_SECONDS, *details)


def removal(message: AlertMessage, pose: Pose) -> bytes:
    link = Element("link", uid=_uid(message), relation="none", type="u-rb-a")
    uid, details = f"{_uid(message)}.end", (link, Element("__forcedelete"))
    return _event("t-x-d-d", uid, pose, time.time(), NOTICE_STALE_SECONDS, *details)


def notice(message: AlertMessage, pose: Pose) -> bytes:
    """For an alert with no current bearing to draw."""
    seen = f"{message['track']['label']} seen by {message['camera']}"
    when = f"{datetime.fromtimestamp(message['time'], UTC):%Y-%m-%d %H:%M:%S} UTC"
    captions = _captions(f"{seen} at {when}", "This marks the camera, not the target.")
    uid = f"{_uid(message)}.notice"
    return _event("b-m-p-s-m", uid, pose, time.time(), NOTICE_STALE_SECONDS, *captions)
