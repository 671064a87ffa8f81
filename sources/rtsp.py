"""RTSP cameras."""

import logging
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from urllib.parse import quote, unquote, urlsplit

import av
import av.logging

from sources.camera_settings import Transport
from sources.errors import InputError
from sources.frame import Frame
from sources.stream import SILENCE_SECONDS, read_stream

_MAX_CREDENTIALS = 127  # characters that FFmpeg keeps of them
_NUMERIC_HOST = re.compile(r"\w+://([^/?#]*@)?(\d+\.){3}\d+(:\d+)?/")
_OPTIONS = {
    "allowed_media_types": "video",
    "analyzeduration": str(10**5),
    "fpsprobesize": "0",
}


def without_secrets(url: str) -> str:
    """The scheme, host and port. Cameras take passwords in the path and the query too."""
    scheme, _, rest = url.partition("://")
    authority, *others = re.split("[/?#]", rest)
    if any("@" in part for part in others):  # either side of that @ could be the secret
        return f"{scheme}://"
    return f"{scheme}://{authority.rpartition('@')[2]}"


def full_url(url: str, username: str | None, password: str | None) -> str:
    """The address to connect to, with its credentials percent-encoded once."""
    shown = without_secrets(url)
    if shown.endswith("://") and "@" in url and not _NUMERIC_HOST.match(url):
        raise InputError(
            f"{shown}: an @ follows a / ? or #, so the host is unclear; give the password "
            "as `password` in a site file, or percent-encode it"
        )
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError("not an RTSP address; write it like rtsp://HOST:554/PATH") from None
    username = username or unquote(parts.username or "")
    password = password or unquote(parts.password or "")
    if password and not username:
        raise InputError(f"{shown}: has a password but no user; add `username`")
    credentials = f"{quote(username, safe='')}:{quote(password, safe='')}"
    if len(credentials) > _MAX_CREDENTIALS:
        raise InputError(
            f"{shown}: its user and password are over {_MAX_CREDENTIALS} characters once "
            "percent-encoded; give the camera a shorter password"
        )
    host, rest = parts.netloc.rpartition("@")[2], url.partition(parts.netloc)[2]
    return f"{parts.scheme}://{f'{credentials}@' if username else ''}{host}{rest}"


@contextmanager
def _packet_losses() -> Iterator[Callable[[], bool]]:
    """Whether this thread has lost packets since it last asked.

    Only FFmpeg's log says so: its H.265 decoder passes a smeared picture as sound.
    """
    logging.getLogger("libav").setLevel(logging.CRITICAL + 1)  # its messages quote addresses
    av.logging.set_skip_repeated(False)
    av.logging.set_level(av.logging.WARNING)
    with av.logging.Capture() as messages:

        def lost() -> bool:
            missed = any(text.startswith("RTP: missed") for _, _, text in messages)
            messages.clear()
            return missed

        yield lost


def read_rtsp(url: str, transport: Transport) -> Generator[Frame, None, None]:
    options = _OPTIONS | {"rtsp_transport": transport}
    # FFmpeg's own socket timeout never fires while a server sends reports but no video.
    connect = partial(av.open, url, "r", format="rtsp", options=options, timeout=SILENCE_SECONDS)
    with _packet_losses() if transport == "udp" else nullcontext(lambda: False) as lost:
        yield from read_stream(connect, lost)
