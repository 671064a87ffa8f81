"""Decoding on an NVIDIA GPU's video engine."""

import logging
import math
from collections import deque
from typing import Any

import av
from av.codec.hwaccel import HWAccel

# Each stream takes a CUDA context, and each picture a round trip: too dear for small pictures.
WORTHWHILE_PIXELS = 1280 * 720

_CODECS = ("h264", "hevc")
_PIXELS = ("yuv420p", "yuvj420p")  # these decode to the same values as in software
_MAX_REORDERED = 32

log = logging.getLogger(__name__)

_least_pixels = math.inf


def decode_on_gpu(least_pixels: float = WORTHWHILE_PIXELS) -> None:
    """For every stream of at least this size that the process opens from now on."""
    global _least_pixels
    _least_pixels = least_pixels


class GpuDecoder:
    """FFmpeg goes on in software by itself if the engine refuses the stream."""

    def __init__(self, stream: av.VideoStream) -> None:
        engine = HWAccel("cuda", allow_software_fallback=True)
        self._context: Any = av.CodecContext.create(stream.cctx.name, "r", hwaccel=engine)
        self._context.extradata, self._context.thread_count = stream.cctx.extradata, 1
        self._key_stamps: deque[int | None] = deque(maxlen=_MAX_REORDERED)

    def decode(self, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        if packet.is_keyframe and packet.pts is not None:
            self._key_stamps.append(packet.pts)
        pictures: list[av.VideoFrame] = self._context.decode(packet)
        for picture in pictures:  # PyAV's copy from the GPU can lose these
            picture.key_frame |= picture.pts in self._key_stamps
            picture.color_range = self._context.color_range
        return pictures


def gpu_decoder(stream: av.VideoStream) -> GpuDecoder | None:
    """None where the stream is to be decoded in software."""
    settings = stream.cctx
    suits = settings.name in _CODECS and settings.pix_fmt in _PIXELS
    if not suits or settings.width * settings.height < _least_pixels:
        return None
    try:
        return GpuDecoder(stream)
    except (av.FFmpegError, NotImplementedError, ValueError) as error:
        log.info("decoding in software, as the GPU's decoder did not open (%s)", error)
        return None
