"""RTSP cameras."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace

import av

from sources.errors import InputError
from sources.frame import Frame
from sources.video import decode_frames

SCHEMES = ("rtsp://", "rtsps://")

_SILENCE_SECONDS = 5
_MAX_LAG_SECONDS = 2.0
_OPTIONS = {
    "rtsp_transport": "tcp",  # lost UDP packets smear the picture
    "allowed_media_types": "video",
    "timeout": str(_SILENCE_SECONDS * 10**6),  # FFmpeg's own socket deadline, in microseconds
    "analyzeduration": str(10**5),
    "fpsprobesize": "0",
}


class StreamLost(Exception):
    """The camera cannot be read just now. The message holds no part of its address."""


def without_secrets(url: str) -> str:
    """The scheme, host and port. Cameras take passwords in the path and the query too."""
    scheme, _, rest = url.partition("://")
    authority, *others = re.split("[/?#]", rest)
    if any("@" in part for part in others):  # either side of that @ could be the secret
        return f"{scheme}://"
    return f"{scheme}://{authority.rpartition('@')[2]}"


def read_rtsp(url: str) -> Iterator[Frame]:
    """One connection's frames, in Unix time. Ends only by raising `StreamLost`."""
    try:
        with av.open(url, format="rtsp", options=_OPTIONS) as container:
            origin = time.time()
            for frame in decode_frames(container, "the stream"):
                # The stream's own clock spaces frames evenly; arrival keeps it from drifting.
                now = time.time()
                if not 0 <= now - (origin + frame.time) <= _MAX_LAG_SECONDS:
                    origin = now - frame.time
                yield replace(frame, time=origin + frame.time)
    except av.FFmpegError as error:
        raise StreamLost(error.strerror) from None  # its full text quotes the address
    except InputError as error:
        raise StreamLost(str(error)) from None
    raise StreamLost("the stream ended")
