"""`irwatch replay` beside the peer's fastest form, turn and turn about."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import cv2

from benchmarks.rig import (
    Figures,
    Rig,
    command,
    line_with,
    peak_megabytes,
    print_table,
    running,
    timed,
)
from tests.support import IRWATCH

PEER = Path(__file__).with_name("peer.py")
OFFLINE = {"YOLO_OFFLINE": "1", "CI": "true", "ORT_DISABLE_TELEMETRY": "1"}
LARGE, SMALL = (512, 640), (256, 320)
WARM_UP_FRAMES = 50


@contextmanager
def peer(rig: Rig, size: tuple[int, int]) -> Iterator[subprocess.Popen[str]]:
    """Exported if need be, and waiting for clips."""
    exported = rig.cache / "x".join(map(str, size))
    is_exported = any(exported.glob("*_openvino_model"))
    if not (rig.peer_python and (is_exported or rig.peer_weights)):
        sys.exit("this benchmark needs --peer-python and --peer-weights")
    settings = OFFLINE | {"YOLO_CONFIG_DIR": str(rig.cache)}
    if not is_exported:
        stills = rig.data / "antiuav-stills/images"
        timed(
            rig.peer_python, PEER, "export", rig.peer_weights, stills, exported, *size, **settings
        )
    with running(rig.peer_python, PEER, "track", exported, *size, **settings) as process:
        yield process


def frames_in(process: subprocess.Popen[str]) -> int:
    """Waits until irwatch or the peer has finished a clip."""
    return int(re.findall(r"(\d+) frames", line_with(process, " frames at "))[-1])


def tracked_by_peer(process: subprocess.Popen[str], clips: Sequence[Path]) -> Figures:
    """Frames a second, and peak megabytes."""
    print(*clips, sep="\n", file=process.stdin, flush=True)
    return _rate(process, len(clips))


def replayed(out: Path, clips: Sequence[Path], *options: object) -> Figures:
    """Frames a second, and peak megabytes. The first clip only warms up."""
    with running(*IRWATCH, "replay", *clips, "--out", out, *options) as process:
        frames_in(process)
        return _rate(process, len(clips) - 1)


def _rate(process: subprocess.Popen[str], clips: int) -> Figures:
    started, frames, peak = time.perf_counter(), 0, peak_megabytes(process)
    for _ in range(clips):
        frames += frames_in(process)
        peak = max(peak, peak_megabytes(process))
    return frames / (time.perf_counter() - started), peak


def _as_image_folder(rig: Rig, video: Path) -> Path:
    folder = rig.folder()
    for index, image in enumerate(rig.pictures(video)):
        cv2.imwrite(str(folder / f"{index:06}.jpg"), image)
    return folder


def beside_peer(rig: Rig) -> None:
    large, small = (tuple(map(rig.opening, each)) for each in (rig.large_clips, rig.small_clips))
    folder = (_as_image_folder(rig, large[2]),)
    rows = rig.chosen(
        {
            "640x512 video, default": (LARGE, large, ()),
            "640x512 video, `--search-interval 0`": (LARGE, large, ("--search-interval", 0)),
            "640x512 JPEG folder": (LARGE, folder, ()),
            "320x256 video": (SMALL, small, ()),
        }
    )
    warm_up = {
        LARGE: rig.opening(large[2], WARM_UP_FRAMES),
        SMALL: rig.opening(small[-1], WARM_UP_FRAMES),
    }
    with ExitStack() as stack:

        @cache
        def warm_peer(size: tuple[int, int]) -> subprocess.Popen[str]:
            tracked_by_peer(process := stack.enter_context(peer(rig, size)), [warm_up[size]])
            return process

        measures = {}
        for row, (size, clips, options) in rows.items():
            inputs = warm_up[size], *clips
            measures[row] = partial(replayed, rig.folder(), inputs, "--device", "cpu", *options)
            measures[repr(clips)] = partial(tracked_by_peer, warm_peer(size), clips)
        figures = rig.medians(measures)
    pairs = {row: (*figures[row], *figures[repr(clips)]) for row, (_, clips, _) in rows.items()}
    print_table(
        ["Input", "irwatch, frames a second", "Peer", "Ratio", "irwatch, peak MB", "Peer"],
        (
            [
                row,
                round(ours),
                round(theirs),
                f"{ours / theirs:.1f}",
                round(peak),
                round(their_peak),
            ]
            for row, (ours, peak, theirs, their_peak) in pairs.items()
        ),
    )


if __name__ == "__main__":
    command({"replay": beside_peer})
