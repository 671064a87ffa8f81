"""Video files, and the decoding that they share with network streams."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from sources.errors import InputError
from sources.frame import Frame, Image, check_size
from sources.normalise import CountScaler

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".h264"}
)
FALLBACK_FPS = 25.0

_LUMA_PLANE_FORMATS = frozenset({"yuv420p", "yuv422p", "yuv444p", "nv12"})
_TO_FULL_RANGE = np.rint(np.clip((np.arange(256) - 16) * 255 / 219, 0, 255)).astype(np.uint8)
# FFmpeg draws text files as ANSI art, and opens single pictures as videos of one frame.
_NOT_VIDEO = ("tty", "image2", "_pipe", "bin", "idf")


def grey_image(picture: av.VideoFrame, scaler: CountScaler, time: float) -> Image:
    """The picture's luma at full range, without a colour conversion where the layout allows."""
    name = picture.format.name
    if name.replace("yuvj", "yuv") in _LUMA_PLANE_FORMATS:
        plane = picture.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        luma = rows[: picture.height, : picture.width]
        if name.startswith("yuvj") or picture.color_range == ColorRange.JPEG:
            return luma.copy()
        return np.asarray(cv2.LUT(luma, _TO_FULL_RANGE), np.uint8)
    if picture.format.components[0].bits > 8:
        return scaler(np.asarray(picture.to_ndarray(format="gray16le"), np.uint16), time)
    return np.ascontiguousarray(picture.to_ndarray(format="gray"), np.uint8)


def decode_frames(container: InputContainer, name: object) -> Iterator[Frame]:
    """Frames of the first video stream, timed from 0. Time always moves forwards."""
    if not container.streams.video:
        raise InputError(f"{name}: holds no video stream; give a video")
    stream = container.streams.video[0]
    check_size(name, stream.width, stream.height)
    period = 1 / float(stream.guessed_rate or FALLBACK_FPS)
    scaler = CountScaler()
    time, origin = -period, None
    for index, picture in enumerate(container.decode(stream)):
        check_size(name, picture.width, picture.height)
        stamp = picture.time
        if stamp is None:
            time += period
        elif origin is None or stamp - origin <= time:  # the first stamp, a repeat or a rewind
            time += period
            origin = stamp - time
        else:
            time = stamp - origin
        yield Frame(index, time, grey_image(picture, scaler, time))


def _open(path: Path) -> InputContainer:
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty; copy it again")
    try:
        # The whitelist keeps a playlist from reaching out to the network.
        container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the file's permissions") from error
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a video, or cut short ({error.strerror}); give a complete video file"
        ) from error
    if container.format.name.endswith(_NOT_VIDEO):
        container.close()
        raise InputError(f"{path}: not a video; give a video file, or a folder of images")
    return container


def _declared_seconds(container: InputContainer) -> float:
    """The video's length by its header, or 0 where the header does not say."""
    stream = container.streams.video[0]
    if container.format.name == "avi" and stream.time_base:
        return float(stream.frames * stream.time_base)  # its duration shrinks with the file
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if len(container.streams) > 1:  # the file's duration may be that of its sound
        return 0.0
    return ((container.duration or 0) - (container.start_time or 0)) / av.time_base


def read_video(path: Path) -> Iterator[Frame]:
    """Every frame of a file. One that is cut short yields what it has, then raises."""
    with _open(path) as container:
        count, reached, gap = 0, 0.0, 0.0
        try:
            for frame in decode_frames(container, path):
                count, reached, gap = count + 1, frame.time, max(gap, frame.time - reached)
                yield frame
        except av.FFmpegError as error:
            raise InputError(
                f"{path}: damaged or cut short after {count} frames ({error.strerror}); "
                "copy it again"
            ) from error
        declared = _declared_seconds(container)
        all_read = 0 < container.streams.video[0].frames <= count
        if count == 0 or (not all_read and reached + 2 * gap + 0.25 < declared):
            raise InputError(
                f"{path}: cut short after {count} frames ({reached:.1f} s of {declared:.1f} s); "
                "copy it again"
            )
