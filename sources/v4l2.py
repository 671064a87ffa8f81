"""USB thermal cameras, through FFmpeg's Video4Linux2 input."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import av
from av.container import InputContainer

from sources.camera_settings import Profile
from sources.frame import Frame
from sources.layouts import INFIRAY_SHAPE
from sources.stream import StreamLost, read_stream


@dataclass(frozen=True)
class _Mode:
    pixels: str
    size: str | None = None  # None keeps the size that the device is set to

    def __str__(self) -> str:
        return f"{self.pixels} {self.size or ''}".strip()


_Y16 = _Mode("gray16le")
_INFIRAY = _Mode("yuyv422", f"{INFIRAY_SHAPE[1]}x{INFIRAY_SHAPE[0]}")
_EIGHT_BIT = [_Mode(pixels) for pixels in ("gray", "yuv420p", "nv12", "yuyv422", "uyvy422")]
_MODES: dict[Profile, list[_Mode | None]] = {  # None takes whatever the device sends
    "auto": [_Y16, _INFIRAY, None],
    "boson": [_Y16],
    "lepton": [_Y16],
    "y16": [_Y16],
    "infiray": [_INFIRAY],
    "8-bit": [*_EIGHT_BIT],
}


def _open_as(path: str, pixels: str | None, size: str | None) -> tuple[InputContainer, _Mode]:
    """The device, and the mode that it is really in: drivers and FFmpeg both substitute."""
    options = {"input_format": pixels, "video_size": size, "fpsprobesize": "0"}
    given = {key: value for key, value in options.items() if value}
    # Plain `options` reach the decoder too, which would then report the size that was asked for.
    container = av.open(path, "r", format="v4l2", container_options=given)
    stream = container.streams.video[0]
    return container, _Mode(str(stream.cctx.pix_fmt), f"{stream.cctx.width}x{stream.cctx.height}")


def open_device(path: str, profile: Profile) -> InputContainer:
    """A link such as /dev/v4l/by-id/... is followed anew each time."""
    own_size = None
    for wanted in _MODES[profile]:
        # A device keeps the last size that was asked of it, so its own is asked for again.
        size = (wanted and wanted.size) or own_size
        container, got = _open_as(path, wanted.pixels if wanted else None, size)
        if wanted in (None, got, _Mode(got.pixels)):
            return container
        container.close()
        own_size = own_size or got.size
    raise StreamLost(f"sends {got}, not {_MODES[profile][0]}; change its `profile`")


def read_device(path: str, profile: Profile) -> Iterator[Frame]:
    return read_stream(partial(open_device, path, profile))
