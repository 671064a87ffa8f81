"""Checks and times the GPU's video decoder beside FFmpeg's own."""

import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

from pipeline.mp4 import Mp4File
from sources.nvdec import decode_on_gpu, gpu_decoder
from sources.simulator import SimulatedCamera
from sources.video import read_video

_FRAMES, _DISTINCT_FRAMES = 60, 6


def _write_clip(path: Path, width: int, height: int) -> None:
    camera, clip = SimulatedCamera(width=width, height=height), Mp4File(path)
    images = [camera.render(75 + index)[0] for index in range(_DISTINCT_FRAMES)]
    for index in range(_FRAMES):
        clip.encode(images[index % len(images)], index / camera.fps)
    clip.close()


def _engine_takes(path: Path) -> bool:
    with av.open(path) as container:
        decoder = gpu_decoder(container.streams.video[0])
        packets = container.demux(video=0) if decoder else ()
        pictures = (picture for packet in packets if decoder for picture in decoder.decode(packet))
        return any(picture.format.name == "nv12" for picture in pictures)


def _timed_read(path: Path) -> tuple[list[Any], dict[str, float]]:
    """The clock starts at the first frame, since a camera is opened only once."""
    frames = read_video(path)
    read = [next(frames)]
    wall, cpu = time.perf_counter(), time.process_time()
    read += [next(frames) for _ in range(_FRAMES - 1)]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return read, {"ms": 1e3 * wall / (_FRAMES - 1), "cpu_ms": 1e3 * cpu / (_FRAMES - 1)}


def compare_decoders(width: int, height: int) -> dict[str, Any]:
    """Times are for one H.264 frame. `gpu` is None where the engine is not to be had."""
    with TemporaryDirectory() as folder:
        _write_clip(path := Path(folder, "clip.mp4"), width, height)
        decode_on_gpu(math.inf)
        expected, software = _timed_read(path)
        decode_on_gpu(0)
        try:
            got, gpu = _timed_read(path) if _engine_takes(path) else (expected, None)
        finally:
            decode_on_gpu(math.inf)
    agrees = all(
        np.array_equal(one.image, other.image)
        and (one.time, one.keyframe) == (other.time, other.keyframe)
        for one, other in zip(got, expected, strict=True)
    )
    return {"size": f"{width}x{height}", "software": software, "gpu": gpu, "agrees": agrees}
