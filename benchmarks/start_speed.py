"""From starting the process to its first frame processed, with warm caches."""

import sys
import time
from functools import partial
from pathlib import Path

import zmq

from benchmarks.replay_speed import LARGE, frames_in, peer, tracked_by_peer
from benchmarks.rig import Figures, Rig, print_table, running
from tests.support import IRWATCH, Site

PEER = "Peer"


def _run(rig: Rig, video: Path) -> Figures:
    """Until a subscriber has its first tracks message."""
    site = Site(rig.folder())
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.reconnect_ivl = 5
        subscriber.connect(site.publish)
        subscriber.subscribe("tracks.")
        started = time.perf_counter()
        with running(*IRWATCH, "run", video, *site.options):
            if not subscriber.poll(60_000):
                sys.exit("irwatch published no tracks")
            return (time.perf_counter() - started,)


def _replay(rig: Rig, one_frame: Path) -> Figures:
    started = time.perf_counter()
    with running(*IRWATCH, "replay", one_frame, "--out", rig.folder()) as process:
        frames_in(process)
        return (time.perf_counter() - started,)


def _peer(rig: Rig, one_frame: Path) -> Figures:
    started = time.perf_counter()
    with peer(rig, LARGE) as process:
        tracked_by_peer(process, [one_frame])
        return (time.perf_counter() - started,)


def first_frame(rig: Rig) -> None:
    video = rig.large_clips[2]
    one_frame = rig.opening(video, 1)
    measures = rig.chosen(
        {"run": partial(_run, rig, video), "replay": partial(_replay, rig, one_frame)}
    )
    if measures:
        measures[PEER] = partial(_peer, rig, one_frame)
    for warm_caches in measures.values():
        warm_caches()
    times = {row: seconds for row, (seconds,) in rig.medians(measures).items()}
    print_table(
        ["640x512 video", "To the first frame, s", "Of the peer's"],
        ([row, f"{each:.2f}", f"{each / times[PEER]:.2f}"] for row, each in times.items()),
    )
