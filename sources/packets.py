"""Keeps a camera's own packets with its frames, so that a clip need not be encoded again."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import av
from av.bitstream import BitStreamFilterContext

from sources.nvdec import gpu_decoder

Packet: TypeAlias = "av.Packet[Any]"

# Each keyframe gets the stream's parameters, so that a clip can start at any of them.
_FILTERS = {
    "h264": "h264_mp4toannexb,dump_extra",
    "hevc": "hevc_mp4toannexb,dump_extra",
    "mjpeg": "null",
}
_BROWSER_PROFILES = ("Baseline", "Constrained Baseline", "Main", "High")
_BROWSER_PIXELS = ("yuv420p", "yuvj420p", "nv12")  # the last is how a GPU delivers the others
_MAX_WAITING = 2000  # packets that have given no picture yet
_MAX_LEAD = 30.0  # seconds; more is a jump in the stream's clock


@dataclass(frozen=True, slots=True)
class Coded:
    """One picture, as the camera coded it."""

    codec: str
    data: bytes
    keyframe: bool
    lead: float  # seconds by which it is shown after the frame that it came with
    plays_in_browsers: bool


class PacketTap:
    """Gives each picture the packets that were decoded since the one before."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.stream, self._codec = stream, stream.cctx.codec.canonical_name
        self._decoder = gpu_decoder(stream) or stream
        self._waiting: deque[Packet] = deque(maxlen=_MAX_WAITING)
        self._filter = None
        if self._codec in _FILTERS:
            with suppress(av.FFmpegError):  # its clips are then encoded from the frames
                self._filter = BitStreamFilterContext(_FILTERS[self._codec], stream)

    def decode(self, packet: Packet) -> list[av.VideoFrame]:
        pictures: list[av.VideoFrame] = self._decoder.decode(packet)
        if self._filter and packet.size:
            try:
                self._waiting.extend(self._filter.filter(packet))
            except av.FFmpegError:
                self._filter = None
        return pictures

    def take(self, picture: av.VideoFrame) -> tuple[Coded, ...] | None:
        """None where the packets would not give this frame back."""
        packets = list(self._waiting)
        self._waiting.clear()
        if self._filter is None or picture.format.components[0].bits > 8:
            return None
        plays = (
            self._codec == "h264"
            and picture.format.name in _BROWSER_PIXELS
            and self.stream.cctx.profile in _BROWSER_PROFILES
        )
        return tuple(
            Coded(self._codec, bytes(each), each.is_keyframe, self._lead(each, picture), plays)
            for each in packets
        )

    def _lead(self, packet: Packet, picture: av.VideoFrame) -> float:
        if packet.pts is None or picture.pts is None:
            return 0.0
        lead = (packet.pts - picture.pts) * float(self.stream.time_base)
        return lead if abs(lead) < _MAX_LEAD else 0.0
