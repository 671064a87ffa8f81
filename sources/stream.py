"""Reading a camera that FFmpeg has opened: its deadlines, its damaged frames and its clock."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import av
from av.container import InputContainer

from sources.decoding import as_frames, video_stream
from sources.errors import InputError
from sources.frame import Frame
from sources.packets import Packet, PacketTap

SILENCE_SECONDS = 5.0  # longer than a calibration shutter stops the video

_UNDECODABLE_SECONDS = 30.0  # of data without a picture: longer than keyframes are apart
_SMEAR_SECONDS = 2.0  # the longest wait for a keyframe after damage; some encoders send none
_MAX_LAG_SECONDS = 2.0
_SILENT = f"nothing received for {SILENCE_SECONDS:g} s"


class StreamLost(Exception):
    """The camera cannot be read just now. The message holds no part of its address."""


def _copied(packet: Packet) -> Packet:
    copy: Packet = av.Packet(bytes(packet)) if packet.size else packet
    copy.pts, copy.time_base, copy.is_corrupt = packet.pts, packet.time_base, packet.is_corrupt
    copy.is_keyframe = packet.is_keyframe
    return copy


def _packets(container: InputContainer, stream: av.VideoStream) -> Generator[Packet, None, None]:
    """A capture device's packets are the driver's own memory, which must not outlive it."""
    lent = "v4l2" in container.format.name
    yield from map(_copied, container.demux(stream)) if lent else container.demux(stream)


def _sound_pictures(
    packets: Iterator[Packet], tap: PacketTap, lost_data: Callable[[], bool]
) -> Iterator[av.VideoFrame]:
    """Leaves out each damaged picture, and those predicted from it."""
    decoded_at = now = time.monotonic()
    damaged_at: float | None = None
    lost_before = False
    for packet in packets:
        before, now = now, time.monotonic()
        if now - before >= SILENCE_SECONDS:  # at its deadline, FFmpeg hands over what it held back
            raise StreamLost(_SILENT)
        if now - decoded_at > _UNDECODABLE_SECONDS:
            raise StreamLost(f"no sound picture for {_UNDECODABLE_SECONDS:g} s")
        if lost := lost_data() or packet.is_corrupt:
            damaged_at = damaged_at or now
        try:
            pictures = tap.decode(packet)
        except av.InvalidDataError:
            damaged_at = damaged_at or now
            continue
        for picture in pictures:
            if picture.is_corrupt or lost or lost_before:
                damaged_at = damaged_at or now
            elif damaged_at is None or picture.key_frame or now - damaged_at > _SMEAR_SECONDS:
                decoded_at, damaged_at = now, None
                yield picture
        lost_before = lost  # the parser holds one picture back, so the loss may be in the next


def read_stream(
    connect: Callable[[], InputContainer], lost_data: Callable[[], bool] = lambda: False
) -> Iterator[Frame]:
    """One connection's frames, in Unix time. Ends only by raising `StreamLost`."""
    heard_at = time.monotonic()
    try:
        with ExitStack() as stack:
            container = stack.enter_context(connect())
            stream = video_stream(container, "the stream")
            stream.cctx.thread_count = 1  # each camera has a thread already
            origin = time.time()
            packets = stack.enter_context(closing(_packets(container, stream)))
            tap = PacketTap(stream)
            for frame in as_frames(_sound_pictures(packets, tap, lost_data), tap, "the stream"):
                # The stream's own clock spaces frames evenly; arrival keeps it from drifting.
                now = time.time()
                if not 0 <= now - (origin + frame.time) <= _MAX_LAG_SECONDS:
                    origin = now - frame.time
                yield replace(frame, time=origin + frame.time)
                heard_at = time.monotonic()
    except av.FFmpegError as error:
        # FFmpeg reports a missed deadline as whichever error it causes.
        silent = time.monotonic() - heard_at >= SILENCE_SECONDS
        raise StreamLost(_SILENT if silent else error.strerror) from None  # str() has the address
    except InputError as error:
        raise StreamLost(str(error)) from None
    raise StreamLost("the stream ended")
