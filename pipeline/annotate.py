"""Draws tracks on frames, and writes them as a video."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from pipeline.camera import FrameResult
from pipeline.messages import TrackRecord

_ALERTED, _DRONE, _OTHER, _OUTLINE = (60, 60, 255), (0, 190, 255), (120, 220, 120), (255, 220, 0)
_MIN_WIDTH = 640  # smaller frames are enlarged, so that the labels stay legible
_CLOCK = Fraction(1, 90_000)


def _draw_track(canvas: np.ndarray, track: TrackRecord, zoom: int, alerted: bool) -> None:
    colour = _ALERTED if alerted else _DRONE if track["label"] == "drone" else _OTHER
    x, y, width, height = (round(value * zoom) for value in track["box"])
    cv2.rectangle(canvas, (x - 3, y - 3), (x + width + 2, y + height + 2), colour)
    if mask := track["mask"]:
        cv2.polylines(canvas, [(np.array(mask["outline"]) * zoom).astype(np.int32)], True, _OUTLINE)
    text = f"{track['label']} {track['id']} {track['confidence']:.2f}{'?' * track['coasting']}"
    corner = max(0, min(x - 3, canvas.shape[1] - 110)), y - 7 if y > 20 else y + height + 16
    cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)


class AnnotatedVideo:
    def __init__(self, path: Path) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4")
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
        self._stream.cctx.time_base = _CLOCK
        self._alerted: dict[str, int] = {}
        self._stamp = -1

    def write(self, result: FrameResult) -> None:
        for event in result.events:
            self._alerted[event["alert_id"]] = event["track"]["id"]
            if event["event"] == "end":
                del self._alerted[event["alert_id"]]
        image = result.frame.image
        zoom = min(4, max(1, _MIN_WIDTH // image.shape[1]))
        canvas = cv2.cvtColor(cv2.resize(image, None, fx=zoom, fy=zoom), cv2.COLOR_GRAY2BGR)
        for track in result.line["tracks"]:
            _draw_track(canvas, track, zoom, track["id"] in self._alerted.values())
        if self._stamp < 0:  # H.264 needs even sides; the encoder scales frames to fit
            self._stream.cctx.height, self._stream.cctx.width = (
                n + n % 2 for n in canvas.shape[:2]
            )
        picture = av.VideoFrame.from_ndarray(np.asarray(canvas, np.uint8), format="bgr24")
        self._stamp = max(self._stamp + 1, round(result.frame.time / _CLOCK))
        picture.pts, picture.time_base = self._stamp, _CLOCK
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            if self._stamp >= 0:
                self._container.mux(self._stream.encode())
