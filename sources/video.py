"""Video files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from sources.decoding import as_frames, video_stream
from sources.errors import InputError
from sources.frame import Frame
from sources.packets import PacketTap

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".h264"}
)

# FFmpeg draws text files as ANSI art, and opens single pictures as videos of one frame.
_NOT_VIDEO = ("tty", "image2", "_pipe", "bin", "idf")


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
        stream = video_stream(container, path)
        count, reached, gap = 0, 0.0, 0.0
        tap = PacketTap(stream)
        pictures = chain.from_iterable(map(tap.decode, container.demux(stream)))
        try:
            for frame in as_frames(pictures, tap, path):
                count, reached, gap = count + 1, frame.time, max(gap, frame.time - reached)
                yield frame
        except av.FFmpegError as error:
            raise InputError(
                f"{path}: damaged or cut short after {count} frames ({error.strerror}); "
                "copy it again"
            ) from error
        declared = _declared_seconds(container)
        all_read = 0 < stream.frames <= count
        if count == 0 or (not all_read and reached + 2 * gap + 0.25 < declared):
            raise InputError(
                f"{path}: cut short after {count} frames ({reached:.1f} s of {declared:.1f} s); "
                "copy it again"
            )
