"""Live sources: cameras, and recordings paced as cameras."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from sources.camera_settings import CameraSettings
from sources.decoding import FALLBACK_FPS
from sources.errors import InputError
from sources.frame import Frame
from sources.recordings import find_recordings
from sources.rtsp import full_url, read_rtsp, without_secrets
from sources.simulator import SIMULATOR, SimulatedCamera
from sources.v4l2 import read_device

_LAST_FRAME_SECONDS = 1.0  # how long a recording of one frame is shown

_simulated_camera = cache(SimulatedCamera)  # they are all alike, and each would hold 13 MB


@dataclass(frozen=True)
class LiveSource:
    description: str  # safe to show: it holds no secret
    connect: Callable[[], Iterator[Frame]]  # frames as they happen, in Unix time
    shape: tuple[int, ...] | None = None  # of its pictures, if known before it connects
    loops: bool = False


def paced(play: Callable[[], Iterator[Frame]], loop: bool = False) -> Iterator[Frame]:
    """Deliver a recording as a camera would."""
    start, unix_start = time.monotonic(), time.time()
    offset = 0.0
    while True:
        reached, period = 0.0, _LAST_FRAME_SECONDS
        for frame in play():
            reached, period = frame.time, frame.time - reached or period
            time.sleep(max(0.0, start + offset + frame.time - time.monotonic()))
            yield replace(
                frame, time=unix_start + offset + frame.time, decoded_at=time.perf_counter()
            )
        if not loop:
            return
        offset += reached + period


def open_source(settings: CameraSettings, folder: Path = Path()) -> LiveSource:
    """A file is tried now, since a mistake in it will not mend itself; a camera may be late."""
    address = settings.source.get_secret_value().strip()
    if address.lower().startswith(("rtsp://", "rtsps://")):
        credentials = settings.username, settings.password
        url = full_url(
            address, *(each.get_secret_value() if each else None for each in credentials)
        )
        return LiveSource(without_secrets(url), partial(read_rtsp, url, settings.transport))
    path = folder / Path(address).expanduser()
    if "://" in address or ("@" in address and not path.exists()):
        raise InputError("not a file, nor an address that starts with rtsp:// or rtsps://; fix it")
    # An unplugged camera's path is absent, so its folder has to tell.
    if path.is_char_device() or path.parent == Path("/dev") or path.is_relative_to("/dev/v4l"):
        return LiveSource(address, partial(read_device, str(path), settings.profile))
    play: Callable[[], Iterator[Frame]]
    if address == SIMULATOR:
        play = _simulated_camera().frames
    else:
        first, *others = find_recordings(path)
        if others:
            raise InputError(f"{path}: holds {len(others) + 1} recordings; give one of them")
        play = partial(first.frames, settings.fps or FALLBACK_FPS)
    shape = next(play()).image.shape
    return LiveSource(address, partial(paced, play, settings.loop), shape, settings.loop)
