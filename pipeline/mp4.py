"""Writes H.264 in MP4, which browsers play, also when the writer is killed part-way."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from sources.packets import Coded, Packet

CLOCK = Fraction(1, 90_000)
_MUXING = {
    # Written in fragments, and indexed as a plain file when it is closed.
    "movflags": "hybrid_fragmented+delay_moov",
    "frag_duration": "500000",
    "flush_packets": "1",
}
_ENCODING = {"preset": "ultrafast", "tune": "zerolatency", "crf": "18", "g": "50", "threads": "1"}


def as_packet(coded: Coded, time: float) -> Packet:
    packet: Packet = av.Packet(coded.data)
    packet.pts, packet.time_base, packet.is_keyframe = round(time / CLOCK), CLOCK, coded.keyframe
    return packet


class Mp4File:
    """Takes either pictures or a camera's packets. Times are seconds from its start."""

    def __init__(self, path: Path) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options=_MUXING)
        self._encoder: av.VideoStream | None = None
        self._stamp: int | None = None

    def _next_stamp(self, time: float) -> int:
        stamp = round(time / CLOCK)
        self._stamp = stamp if self._stamp is None else max(stamp, self._stamp + 1)
        return self._stamp

    def encode(self, image: np.ndarray, time: float) -> None:
        """Grey or BGR. A picture of another size than the first is scaled to fit."""
        if image.shape[0] % 2 or image.shape[1] % 2:  # H.264 needs even sides
            image = np.pad(
                image, [(0, side % 2 * (n < 2)) for n, side in enumerate(image.shape)], "edge"
            )
        if self._encoder is None:
            self._encoder = self._container.add_stream("libx264", options=_ENCODING)
            settings = self._encoder.cctx
            settings.height, settings.width = image.shape[:2]
            settings.time_base = CLOCK
            settings.pix_fmt = "yuvj420p" if image.ndim == 2 else "yuv420p"
        picture = av.VideoFrame.from_ndarray(image, format="gray" if image.ndim == 2 else "bgr24")
        picture.pts, picture.time_base = self._next_stamp(time), CLOCK
        self._container.mux(self._encoder.encode(picture))

    def copy(self, coded: Coded, shape: tuple[int, ...], time: float) -> None:
        """`time` is that of the frame with which the packet came."""
        if not self._container.streams:
            self._container.add_mux_stream("h264", width=shape[1], height=shape[0], time_base=CLOCK)
        packet = as_packet(coded, time + coded.lead)
        packet.stream = self._container.streams.video[0]
        packet.dts = self._next_stamp(time + min(coded.lead, 0))
        packet.pts = max(packet.pts or 0, packet.dts)
        self._container.mux(packet)

    def close(self) -> None:
        with self._container:
            if self._encoder:
                self._container.mux(self._encoder.encode())
