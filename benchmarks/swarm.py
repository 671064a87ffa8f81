"""IDF1 and HOTA in a swarm, beside ByteTrack on the same detections. See docs/tracking.md."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Annotated

import numpy as np
import typer
from faulty_detector import PICTURE, RATE, detections, noisy, specks, target_scores
from replay_speed import OFFLINE, timed

from detectors.detections import Detections
from trackers.tracker import Tracker

PEER = Path(__file__).with_name("swarm_peer.py")
TARGETS = 40
FRAMES = 20 * RATE
SIDES = (6, 25)  # px
SPEEDS = (20, 120)  # px/s
BURST_EVERY, LONGEST_BURST = 10.0, 0.8  # seconds
SPECKS = 5.0  # a frame
TURN_EVERY, TURN_SECONDS = 3.0, 0.5


def flights(side: float, rng: np.random.Generator, targets: int = TARGETS) -> np.ndarray:
    """Boxes by frame and target. Each steers for one random waypoint after another."""
    low, high = 0.1 * PICTURE, 0.9 * PICTURE
    places, goals = rng.uniform(low, high, (2, targets, 2))
    sizes = side * np.exp(rng.normal(0, 0.15, (targets, 1))) * [1.15, 0.85]
    speeds, velocities, truth = rng.uniform(*SPEEDS, (targets, 1)), None, []
    for _ in range(FRAMES):
        distances = np.linalg.norm(goals - places, axis=1, keepdims=True)
        wanted = speeds * (goals - places) / distances
        velocities = wanted if velocities is None else velocities
        velocities = velocities + (wanted - velocities) / (TURN_SECONDS * RATE)
        places = places + velocities / RATE
        turning = (distances[:, 0] < 20) | (rng.random(targets) < 1 / (TURN_EVERY * RATE))
        goals[turning] = rng.uniform(low, high, (turning.sum(), 2))
        truth.append(np.hstack([places - sizes / 2, sizes]))
    return np.array(truth)


def detect(truth: np.ndarray, side: float, rng: np.random.Generator) -> list[Detections]:
    """Targets that overlap merge into one detection, as they do in the real detector."""
    scores = [target_scores(FRAMES, rng, BURST_EVERY, LONGEST_BURST) for _ in truth[0]]
    clutter = SPECKS * len(scores) / TARGETS
    return [
        Detections.joined([detections(boxes, each), specks(rng, clutter, side)]).merged()
        for boxes, each in zip(noisy(truth, rng), np.transpose(scores), strict=True)
    ]


def track(found: list[Detections]) -> tuple[np.ndarray, float]:
    """Rows of frame, box, id and whether it coasts; and the tracker's seconds a frame."""
    tracker, rows, seconds = Tracker(), [], 0.0
    for frame, each in enumerate(found):
        started = process_time()
        tracker.predict(frame / RATE)
        tracker.update(each)
        seconds += process_time() - started
        rows += [[frame, *one.motion.box, one.id, one.coasting] for one in tracker.confirmed]
    return np.array(rows), seconds / len(found)


def table(boxes: list[np.ndarray], values: list[np.ndarray]) -> np.ndarray:
    frames = np.repeat(np.arange(len(boxes)), [len(each) for each in boxes])
    return np.column_stack([frames, np.vstack(boxes), np.concatenate(values)])


def compare(side: float, seed: int, peer_python: Path) -> dict[str, list[float]]:
    rng = np.random.default_rng(seed)
    truth = flights(side, rng)
    found = detect(truth, side, rng)
    rows, _ = track(found)
    arrays = {
        "truth": table(list(truth), [np.arange(TARGETS)] * FRAMES),
        "found": table([each.boxes for each in found], [each.scores for each in found]),
        "irwatch": rows[:, :6],
        "irwatch, without coasting boxes": rows[rows[:, 6] == 0, :6],  # as ByteTrack reports
    }
    with TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch) / "swarm.npz", **arrays)
        done, _ = timed(peer_python, PEER, path, YOLO_CONFIG_DIR=scratch, **OFFLINE)
    return json.loads(done.stdout.splitlines()[-1])


def main(
    peer_python: Annotated[Path, typer.Option(help="A Python with ultralytics and trackeval.")],
    first_seed: int = 100,
    seeds: int = 3,
) -> None:
    print("| Targets | Tracker | IDF1 | HOTA |\n|---|---|---|---|")
    for side in SIDES:
        runs = [compare(side, first_seed + number, peer_python) for number in range(seeds)]
        for name in runs[0]:
            idf1, hota = np.mean([run[name] for run in runs], axis=0)
            print(f"| {side} px | {name} | {idf1:.3f} | {hota:.3f} |", flush=True)
    for targets in (1, TARGETS):
        rng = np.random.default_rng(first_seed)
        _, seconds = track(detect(flights(SIDES[0], rng, targets), SIDES[0], rng))
        print(f"{targets} in view: the tracker takes {seconds * 1000:.2f} ms a frame")


if __name__ == "__main__":
    typer.run(main)
