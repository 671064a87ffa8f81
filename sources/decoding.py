"""FFmpeg's pictures as frames, for files, network streams and capture devices alike."""

from collections.abc import Iterable, Iterator
from functools import partial

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from sources.errors import InputError
from sources.frame import Counts, Frame, Image, check_size
from sources.layouts import holds_infiray_counts
from sources.normalise import CountScaler
from sources.packets import PacketTap
from sources.palette import PaletteCheck

FALLBACK_FPS = 25.0

_LUMA_PLANE_FORMATS = frozenset({"yuv420p", "yuv422p", "yuv444p", "nv12"})
_VIDEO_BLACK, _VIDEO_GAIN = 16, 255 / 219


def _first_plane(picture: av.VideoFrame, dtype: str) -> np.ndarray:
    plane = picture.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return rows.view(dtype)[: picture.height, : picture.width]


def _counts(picture: av.VideoFrame) -> Counts | None:
    """The pixels at their full depth, if that is more than 8 bits."""
    if picture.format.components[0].bits > 8:
        return np.asarray(picture.to_ndarray(format="gray16le"), np.uint16)
    if picture.format.name == "yuyv422":
        words = _first_plane(picture, "<u2")
        return words if holds_infiray_counts(words) else None
    return None


def luma(picture: av.VideoFrame) -> Image:
    """At full range, without a colour conversion where the layout allows."""
    name = picture.format.name
    if name.replace("yuvj", "yuv") not in _LUMA_PLANE_FORMATS:
        return np.ascontiguousarray(picture.to_ndarray(format="gray"), np.uint8)
    plane = _first_plane(picture, "u1")
    if name.startswith("yuvj") or picture.color_range == ColorRange.JPEG:
        return plane.copy()
    # This rounds and saturates as a look-up table would, in half the time.
    stretched = cv2.addWeighted(plane, _VIDEO_GAIN, plane, 0, -_VIDEO_BLACK * _VIDEO_GAIN)
    return np.asarray(stretched, np.uint8)


def _colours(picture: av.VideoFrame) -> np.ndarray:
    return np.asarray(picture.to_ndarray(format="rgb24"))


def video_stream(container: InputContainer, name: object) -> av.VideoStream:
    if not container.streams.video:
        raise InputError(f"{name}: holds no video stream; give a video")
    stream = container.streams.video[0]
    if stream.cctx is None:
        raise InputError(f"{name}: its codec is unknown; use H.264, H.265 or MJPEG")
    check_size(name, stream.cctx.width, stream.cctx.height)
    return stream


def as_frames(pictures: Iterable[av.VideoFrame], tap: PacketTap, name: object) -> Iterator[Frame]:
    """Timed from 0. Time always moves forwards."""
    period = 1 / float(tap.stream.guessed_rate or FALLBACK_FPS)
    scaler, in_colour = CountScaler(), PaletteCheck()
    time, origin = -period, None
    for index, picture in enumerate(pictures):
        check_size(name, picture.width, picture.height)
        stamp = picture.time
        if stamp is None:
            time += period
        elif origin is None or stamp - origin <= time:  # the first stamp, a repeat or a rewind
            time += period
            origin = stamp - time
        else:
            time = stamp - origin
        counts = _counts(picture)
        raw = counts is not None and picture.format.name.startswith(("gray", "yuyv"))
        yield Frame(
            index,
            time,
            luma(picture) if counts is None else scaler(counts, time),
            bits=16 if raw else picture.format.components[0].bits,
            coloured=not raw and in_colour(time, partial(_colours, picture)),
            keyframe=picture.key_frame,
            coded=tap.take(picture),
        )
