"""Draws tracks on frames, and writes them as a video."""

from collections.abc import Container, Iterable
from pathlib import Path

import cv2
import numpy as np

from pipeline.camera import FrameResult
from pipeline.messages import TrackRecord
from pipeline.mp4 import Mp4File
from sources.frame import Image

_ALERTED, _DRONE, _OTHER, _OUTLINE = (60, 60, 255), (0, 190, 255), (120, 220, 120), (255, 220, 0)
_MIN_WIDTH = 640  # smaller frames are enlarged, so that the labels stay legible


def _draw_track(canvas: np.ndarray, track: TrackRecord, zoom: int, alerted: bool) -> None:
    colour = _ALERTED if alerted else _DRONE if track["label"] == "drone" else _OTHER
    x, y, width, height = (round(value * zoom) for value in track["box"])
    cv2.rectangle(canvas, (x - 3, y - 3), (x + width + 2, y + height + 2), colour)
    if mask := track["mask"]:
        cv2.polylines(canvas, [(np.array(mask["outline"]) * zoom).astype(np.int32)], True, _OUTLINE)
    text = f"{track['label']} {track['id']} {track['confidence']:.2f}{'?' * track['coasting']}"
    corner = max(0, min(x - 3, canvas.shape[1] - 110)), y - 7 if y > 20 else y + height + 16
    cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)


def annotated(image: Image, tracks: Iterable[TrackRecord], alerted: Container[int]) -> np.ndarray:
    zoom = min(4, max(1, _MIN_WIDTH // image.shape[1]))
    canvas = cv2.cvtColor(cv2.resize(image, None, fx=zoom, fy=zoom), cv2.COLOR_GRAY2BGR)
    for track in tracks:
        _draw_track(canvas, track, zoom, track["id"] in alerted)
    return canvas


class AnnotatedVideo:
    def __init__(self, path: Path) -> None:
        self._file = Mp4File(path)
        self._alerted: dict[str, int] = {}

    def write(self, result: FrameResult) -> None:
        for event in result.events:
            self._alerted[event["alert_id"]] = event["track"]["id"]
            if event["event"] == "end":
                del self._alerted[event["alert_id"]]
        canvas = annotated(result.frame.image, result.line["tracks"], self._alerted.values())
        self._file.encode(canvas, result.frame.time)

    def close(self) -> None:
        self._file.close()
