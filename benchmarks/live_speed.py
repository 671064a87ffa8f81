"""`irwatch run` on RTSP cameras, with default settings."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.rig import FPS, Rig, peak_megabytes, print_table, scrape, watching
from tests.rtsp import Clip, Server
from tests.support import Site

CAMERAS = {f"{n} camera{'s' * (n > 1)}": n for n in (1, 2, 4, 8, 10, 16, 32)}
SETTLING_SECONDS = 2.0  # by when the first alerts have started

_LATENCY = "irwatch_frame_latency_seconds"


@contextmanager
def serving_clips(rig: Rig, cameras: int) -> Iterator[list[str]]:
    """Cameras share the clips' streams, since the server takes its time from the same cores."""
    clips = [
        Clip(rig.folder(), rig.pictures(video), keyframes=FPS)
        for video in rig.large_clips[:cameras]
    ]
    server = Server(rig.folder())
    urls = [server.url(f"clip{n}") for n in range(len(clips))]
    with ExitStack() as stack:
        stack.callback(server.kill)
        server.start()
        for clip, url in zip(clips, urls, strict=True):
            stack.enter_context(clip.streaming(url))
            time.sleep(1 / FPS / len(clips))  # real cameras are not in step
        yield [urls[n % len(urls)] for n in range(cameras)]


def _machine_seconds() -> float:
    """Spent by every process, on all cores."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def watched(rig: Rig, urls: list[str]) -> Counter[str]:
    """What each metric gained, with `seconds`, `machine_seconds` and `peak_megabytes`."""
    site = Site(rig.folder())

    def reading() -> Counter[str]:
        clocks = {"seconds": time.monotonic(), "machine_seconds": _machine_seconds()}
        return scrape(site) + Counter(clocks)

    with watching(site, *urls) as process:
        time.sleep(min(SETTLING_SECONDS, rig.seconds))
        before = reading()
        time.sleep(rig.seconds)
        return reading() - before + Counter(peak_megabytes=peak_megabytes(process))


def _latency_within(gained: Counter[str], share: float) -> str:
    """The first of the histogram's bounds that holds this share of the frames."""
    bounds = sorted(
        float(name.split()[1])
        for name, count in gained.items()
        if name.startswith(f"{_LATENCY}_bucket") and count >= share * gained[f"{_LATENCY}_count"]
    )
    return f"{1000 * bounds[0]:g}" if bounds[0] < math.inf else "over 1000"


def _row(name: str, gained: Counter[str]) -> list[object]:
    done, dropped = gained["irwatch_frames_total"], gained["irwatch_frames_dropped_total"]
    seconds, used = gained["seconds"], gained["process_cpu_seconds_total"]
    return [
        name,
        round(done / seconds),
        f"{dropped / (done + dropped):.1%}",
        _latency_within(gained, 0.5),
        _latency_within(gained, 0.99),
        f"{used / seconds:.2f}",
        f"{1000 * used / done:.1f}",
        f"{max(0, gained['machine_seconds'] - used) / seconds:.2f}",
        round(gained["peak_megabytes"]),
    ]


def cameras(rig: Rig) -> None:
    if rows := rig.chosen(CAMERAS):
        with serving_clips(rig, max(rows.values())) as urls:
            print_table(
                [
                    f"640x512 at {FPS} Hz",
                    "Frames a second",
                    "Dropped",
                    "Median within, ms",
                    "99% within, ms",
                    "Cores",
                    "CPU a frame, ms",
                    "Cores, server and all else",
                    "Peak MB",
                ],
                (_row(row, watched(rig, urls[:count])) for row, count in rows.items()),
            )
