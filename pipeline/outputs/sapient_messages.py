"""The contents of SAPIENT messages, after BSI Flex 335 v2.0, in protobuf's JSON form."""

import hashlib
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from ulid import ULID

from pipeline.bearings import Pose
from pipeline.board import Notice
from pipeline.messages import AlertMessage, CameraStatus, TrackRecord, ViewRecord

STATUS_SECONDS = 5.0
REQUESTS = ("registration", "status")

Content = dict[str, Any]

_MODE = "default"
_ANGLES = {
    "coordinate_system": "RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_M",
    "datum": "RANGE_BEARING_DATUM_TRUE",
}
_PLACES = {
    "coordinate_system": "LOCATION_COORDINATE_SYSTEM_LAT_LNG_DEG_M",
    "datum": "LOCATION_DATUM_WGS84_E",
}
_TAXONOMY = {
    "drone": ("Air Vehicle", "UAV Rotary Wing"),
    "airplane": ("Air Vehicle", "Manned Fixed Wing"),
    "helicopter": ("Air Vehicle", "Manned Rotary Wing"),
    "bird": ("Animal", "Bird"),
}


def _seconds(value: float) -> Content:
    return {"units": "TIME_UNITS_SECONDS", "value": value}


def _lasting_id(alert_id: str) -> str:
    """The same ULID in each message about one alert, also after a restart."""
    milliseconds = int(alert_id.split("-")[-2])
    digest = hashlib.sha256(alert_id.encode()).digest()
    return str(ULID.from_bytes(milliseconds.to_bytes(6) + digest[:10]))


def _direction(track: TrackRecord) -> Content:
    return {"azimuth": track["azimuth_deg"], "elevation": track["elevation_deg"], **_ANGLES}


def registration(node: str, camera: str) -> Content:
    angles = {
        "range_bearing_units": _ANGLES["coordinate_system"],
        "range_bearing_datum": _ANGLES["datum"],
    }
    places = {"location_units": _PLACES["coordinate_system"], "location_datum": _PLACES["datum"]}
    classes = [
        {
            "type": kind,
            "units": "probability",
            "sub_class": [
                {"type": sub, "level": 1} for of, sub in _TAXONOMY.values() if of == kind
            ],
        }
        for kind in ("Air Vehicle", "Animal")
    ]
    mode = {
        "mode_name": _MODE,
        "mode_type": "MODE_TYPE_DEFAULT",
        "settle_time": _seconds(1),
        "tracking_type": "TRACKING_TYPE_TRACK",
        "detection_definition": [
            {
                "location_type": angles,
                "detection_class_definition": [
                    {
                        "confidence_definition": "CONFIDENCE_DEFINITION_SINGLE_CLASS",
                        "class_definition": classes,
                    }
                ],
            }
        ],
        "task": {
            "concurrent_tasks": 1,
            # The standard requires one, although every task with a region is rejected.
            "region_definition": {
                "region_type": ["REGION_TYPE_AREA_OF_INTEREST"],
                "region_area": [angles],
            },
            "command": [
                {
                    "type": "COMMAND_TYPE_REQUEST",
                    "units": "Registration, Status",
                    "completion_time": _seconds(1),
                }
            ],
        },
    }
    return {
        "icd_version": "BSI Flex 335 v2.0",
        "name": f"irwatch {node} {camera}",
        "short_name": camera,
        "node_definition": [{"node_type": "NODE_TYPE_CAMERA", "node_sub_type": ["Thermal"]}],
        "capabilities": [{"category": "Camera", "type": "Waveband", "value": "Infrared"}],
        "status_definition": {
            "status_interval": _seconds(STATUS_SECONDS),
            "location_definition": places,
            "field_of_view_definition": angles,
        },
        "mode_definition": [mode],
        "config_data": [
            {"manufacturer": "irwatch", "model": "irwatch", "software_version": version("irwatch")}
        ],
    }


def status(pose: Pose, view: ViewRecord | None, camera: CameraStatus) -> Content:
    """Without the `report_id` and `info`, so that two can be compared."""
    report: Content = {
        "system": "SYSTEM_OK",
        "mode": _MODE,
        "node_location": {"x": pose.longitude, "y": pose.latitude, "z": pose.altitude_m, **_PLACES},
    }
    if view:
        cone = {
            "azimuth": view["heading_deg"],
            "elevation": view["tilt_deg"],
            "horizontal_extent": view["hfov_deg"],
            "vertical_extent": view["vfov_deg"],
        }
        report["field_of_view"] = {"range_bearing": cone | _ANGLES}
    level, kind, texts = "WARNING", "OTHER", camera["warnings"]
    if not camera["up"]:
        level, kind, texts = "ERROR", "NOT_DETECTING", [camera["problem"] or ""]
    elif not view:
        texts = texts or ["its direction is unknown"]
    if texts:
        entry = {
            "status_level": f"STATUS_LEVEL_{level}_STATUS",
            "status_type": f"STATUS_TYPE_{kind}",
        }
        report |= {
            "system": f"SYSTEM_{level}",
            "status": [entry | {"status_value": each} for each in texts],
        }
    return report


def detection(alert: Notice, track: TrackRecord) -> Content:
    """One camera gives no range, so none is set."""
    classification: Content = {"type": "Unknown", "confidence": track["confidence"]}
    if names := _TAXONOMY.get(track["label"]):
        sub_class = {"type": names[1], "level": 1, "confidence": track["confidence"]}
        classification |= {"type": names[0], "sub_class": [sub_class]}
    return {
        "report_id": str(ULID()),
        "object_id": _lasting_id(alert["alert_id"]),
        "range_bearing": _direction(track),
        "detection_confidence": track["confidence"],
        "classification": [classification],
    }


def alert(message: AlertMessage, node_id: str, is_current: bool) -> Content:
    track, started = message["track"], message["event"] == "start"
    when = datetime.fromtimestamp(message["time"], UTC).isoformat(timespec="seconds")
    what = "seen" if started else f"ended ({message.get('reason')})"
    identity = _lasting_id(message["alert_id"])
    return {
        "alert_id": identity,
        "alert_type": "ALERT_TYPE_WARNING",
        "status": "ALERT_STATUS_ACTIVE" if started else "ALERT_STATUS_CLEAR",
        "description": f"{track['label']} {what} at {when}",
        "confidence": track["confidence"],
        "range_bearing": _direction(track)
        if started and is_current and "azimuth_deg" in track
        else None,
        "associated_detection": [{"node_id": node_id, "object_id": identity}],
    }
