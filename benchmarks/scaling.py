"""Where replay's time goes, and how it grows with pixels and with targets."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2

from benchmarks.live_speed import serving_clips, watched
from benchmarks.replay_speed import WARM_UP_FRAMES, frames_in, replayed
from benchmarks.rig import FPS, Figures, Rig, print_table, running, scrape
from sources.frame import Image
from tests.support import IRWATCH, Site, read_lines, simulate, write_video

SIZES = {f"{w}x{h}": (w, h) for w, h in ((160, 120), (320, 256), (640, 512), (1280, 1024))}
TARGETS = {f"{n} target{'s' * (n != 1)}": n for n in (0, 1, 5, 10, 20, 40)}
ALL_IN_VIEW = range(round(1.2 * FPS), round(5.2 * FPS))  # frames of the simulator's first cycle

_STAGE = "irwatch_stage_seconds_sum "
_SCRAPE_SECONDS = 0.5


def _clips(rig: Rig, images: Sequence[Image]) -> list[Path]:
    """One to warm up on, and the whole."""
    video = write_video(rig.folder() / "whole.mp4", images)
    return [rig.opening(video, WARM_UP_FRAMES), video]


def sizes(rig: Rig) -> None:
    rows, images = rig.chosen(SIZES), rig.pictures(rig.large_clips[2])
    measures = {}
    for row, size in rows.items():
        method = cv2.INTER_AREA if size[0] < images[0].shape[1] else cv2.INTER_CUBIC
        scaled = [cv2.resize(image, size, interpolation=method) for image in images]
        measures[row] = partial(replayed, rig.folder(), _clips(rig, scaled))
    pixels = {row: width * height for row, (width, height) in rows.items()}
    print_table(
        ["Size", "Frames a second", "A frame, ms", "A pixel, ns", "Peak MB"],
        (
            [row, round(rate), f"{1e3 / rate:.2f}", f"{1e9 / rate / pixels[row]:.1f}", round(peak)]
            for row, (rate, peak) in rig.medians(measures).items()
        ),
    )


def _with_tracks(out: Path, clips: list[Path]) -> Figures:
    rate, _ = replayed(out, clips)
    lines = read_lines(out / f"{clips[-1].stem}.tracks.jsonl")
    return rate, fmean(len(line["tracks"]) for line in lines)


def targets(rig: Rig) -> None:
    measures, frames = {}, min(rig.frames, len(ALL_IN_VIEW))
    for row, count in rig.chosen(TARGETS).items():
        images, _ = simulate(frames, ALL_IN_VIEW.start, drones=count, birds=0)
        measures[row] = partial(_with_tracks, rig.folder(), _clips(rig, images))
    print_table(
        ["640x512", "Mean tracks", "Frames a second", "A frame, ms"],
        (
            [row, f"{tracks:.1f}", round(rate), f"{1e3 / rate:.2f}"]
            for row, (rate, tracks) in rig.medians(measures).items()
        ),
    )


def _in_replay(rig: Rig, *options: object) -> Counter[str]:
    """What the metrics gained from the end of the warm-up to the last look before it ended."""
    site, clips = Site(rig.folder()), list(map(rig.opening, rig.large_clips))
    arguments = rig.opening(clips[2], WARM_UP_FRAMES), *clips, "--out", rig.folder(), *options
    with running(*IRWATCH, "replay", *arguments, "--http", site.http) as process:
        frames_in(process)
        first = latest = scrape(site)
        while reading := scrape(site):
            latest = reading
            time.sleep(min(_SCRAPE_SECONDS, rig.seconds / 10))
    return latest - first


def _in_live(rig: Rig) -> Counter[str]:
    with serving_clips(rig, 4) as urls:
        return watched(rig, urls)


def stages(rig: Rig) -> None:
    runs = {
        "replay, default": partial(_in_replay, rig),
        "replay, `--search-interval 0`": partial(_in_replay, rig, "--search-interval", 0),
        "live, 4 cameras": partial(_in_live, rig),
    }
    gains = {row: run() for row, run in rig.chosen(runs).items()}
    names = list({name: 0 for each in gains.values() for name in each if name.startswith(_STAGE)})

    def cells(gained: Counter[str]) -> list[str]:
        total, frames = sum(gained[name] for name in names), gained["irwatch_frames_total"]
        seconds = total, gained["process_cpu_seconds_total"]
        return [
            *(f"{gained[name] / total:.0%}" for name in names),
            *(f"{1e3 * each / frames:.2f}" for each in seconds),
        ]

    shares = (name.removeprefix(_STAGE) for name in names)
    print_table(
        ["640x512", *shares, "All stages, ms a frame", "Whole process, CPU ms a frame"],
        ([row, *cells(gained)] for row, gained in gains.items()),
    )
