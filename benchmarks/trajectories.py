"""The tracker and the alert rules on Anti-UAV's real motion. See docs/tracking.md."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from faulty_detector import PICTURE, RATE, detections, noisy, specks, target_scores
from scipy.signal import lfilter

from detectors.detections import Detections
from detectors.detector import WINDOW, plan_windows
from pipeline.alerts import AlertRules
from pipeline.camera import describe
from pipeline.defaults import SEARCH_INTERVAL
from pipeline.site import AlertSettings
from sources.labels import Boxes, as_boxes, centres, ious
from trackers.tracker import Tracker

BURST_EVERY, LONGEST_BURST = 8.0, 3.0  # seconds
SPECKS = 1.0  # a frame
SCENERY_EVERY, SCENERY_SECONDS = 2.0, 2.0  # clutter that stays put in the scene, and flickers
FLIGHT_SPEED, FLIGHT_SECONDS = 60.0, 2.0  # px/s against the scene, and how long it holds
PAN_NOISE = 0.3  # px
KNOWN_SECONDS = 2.0  # the mean stretch in which the pan is known, or is not
AFTERMATH = 7 * RATE  # frames of clutter alone, in which the alert must end


@dataclass(frozen=True)
class Flight:
    truth: Boxes  # zeros where the drone is absent
    found: list[Detections]
    scene: np.ndarray  # how far the scenery has shifted by each frame
    known: np.ndarray  # whether that can be measured in each frame


def scene_shifts(truth: Boxes, rng: np.random.Generator) -> np.ndarray:
    """The labels mix flight with pans. Invent a smooth flight, and leave the rest to the camera."""
    frames, present = np.arange(len(truth)), np.flatnonzero(truth[:, 2])
    path = np.column_stack([np.interp(frames, present, axis) for axis in centres(truth[present]).T])
    kept = math.exp(-1 / (FLIGHT_SECONDS * RATE))
    pushes = rng.normal(0, FLIGHT_SPEED * math.sqrt(1 - kept**2), path.shape)
    return path - lfilter([1], [1, -kept], pushes, axis=0).cumsum(0) / RATE


def scenery(scene: np.ndarray, side: float, rng: np.random.Generator) -> list[list[Detections]]:
    by_frame: list[list[Detections]] = [[] for _ in scene]
    for start in np.flatnonzero(rng.random(len(scene)) < 1 / (SCENERY_EVERY * RATE)):
        place, size = rng.uniform(0, PICTURE) - scene[start], side * np.exp(rng.normal(0, 0.5))
        kind, level = rng.integers(0, 2), rng.uniform(0.1, 0.28)
        for frame in range(start, len(scene))[: round(rng.exponential(SCENERY_SECONDS) * RATE)]:
            corner = place + scene[frame] + rng.normal(0, 0.7, 2)
            if rng.random() < 0.6 and (corner > 0).all() and (corner < PICTURE).all():
                score = level * np.exp(rng.normal(0, 0.3, 1))
                by_frame[frame].append(detections([*corner, size, size], score, kind))
    return by_frame


def simulate(path: Path, seed: int) -> Flight:
    rng = np.random.default_rng([seed, *path.stem.encode()])
    truth = as_boxes(np.vstack([np.loadtxt(path, delimiter=","), np.zeros((AFTERMATH, 4))]))
    present = truth[:, 2:].min(1) > 0
    truth[~present] = 0
    boxes, scene = noisy(truth, rng), scene_shifts(truth, rng)
    scores = target_scores(len(truth), rng, BURST_EVERY, LONGEST_BURST) * present
    side = math.sqrt(20 * np.median(truth[present, 2]))  # between a speck's and the drone's
    found = [
        Detections.joined([detections(box, score[None]), specks(rng, SPECKS, side), *still])
        for box, score, still in zip(boxes, scores, scenery(scene, side, rng), strict=True)
    ]
    known = (rng.random(len(truth)) < 1 / (KNOWN_SECONDS * RATE)).cumsum() % 2 == 1
    return Flight(truth, found, scene + rng.normal(0, PAN_NOISE, scene.shape), known)


def in_windows(found: Detections, windows: list[tuple[int, int]]) -> Detections:
    corners = np.reshape(windows, (-1, 1, 2))
    starts = np.maximum(found.boxes[:, :2], 0)
    ends = np.minimum(found.boxes[:, :2] + found.boxes[:, 2:], PICTURE)
    return found[((starts >= corners) & (ends <= corners + WINDOW)).all(2).any(0)]


def follow(flight: Flight, stride: int, measure_pans: bool) -> Counter[str]:
    """Totals for one flight, from every `stride`th frame."""
    tracker, rules = Tracker(), AlertRules("cam", AlertSettings())
    totals: Counter[str] = Counter()
    searched_at, holder, left_at = -math.inf, None, np.flatnonzero(flight.truth[:, 2])[-1] / RATE
    for frame in range(0, len(flight.truth), stride):
        time, found, truth, camera = frame / RATE, flight.found[frame], flight.truth[frame], None
        if measure_pans and frame and flight.known[frame]:
            shift = flight.scene[frame] - flight.scene[frame - stride]
            camera = np.column_stack([np.eye(2), shift])
        windows = plan_windows(tracker.predict(time, camera), *PICTURE[::-1])
        if windows is None or time + stride / RATE - searched_at > SEARCH_INTERVAL:
            searched_at = time
        else:
            found = in_windows(found, windows)
        tracker.update(found)
        tracks = [describe(track, None, {}) for track in tracker.confirmed]
        rules.camera_moved(camera)
        for event in rules.step({"camera": "cam", "frame": frame, "time": time, "tracks": tracks}):
            totals["alerts"] += event["event"] == "start"
            if event["event"] == "end":
                totals["end"] = max(0, time - left_at)
        drones = [track for track in tracks if track["label"] == "drone"]
        totals["frames"] += bool(truth[2])
        if drones and truth[2]:
            answer = max(drones, key=lambda track: track["confidence"])
            overlap = float(ious(as_boxes(answer["box"]), truth[None])[0, 0])
            totals["iou"] += overlap
            if overlap > 0.3:
                totals["breaks"] += holder not in (None, answer["id"])
                holder = answer["id"]
    if rules.end_all("source_ended"):
        totals["end"] = AFTERMATH / RATE
    return totals


def summary(runs: list[Counter[str]]) -> str:
    iou = np.mean([run["iou"] / run["frames"] for run in runs])
    breaks, alerts = (np.mean([run[name] for run in runs]) for name in ("breaks", "alerts"))
    return f"{iou:.3f} | {breaks:.2f} | {alerts:.2f} | {max(run['end'] for run in runs):.1f} s"


def main(
    trajectories: Path,
    seed: int = 1,
    every: Annotated[int, typer.Option(help="Use every Nth trajectory.")] = 1,
) -> None:
    cases = {(stride, pans): [] for pans in (False, True) for stride in (1, 3)}
    for path in sorted(trajectories.glob("*.txt"))[::every]:
        flight = simulate(path, seed)
        for case, runs in cases.items():
            runs.append(follow(flight, *case))
    print("| Rate | Pans | Mean IoU | Track breaks a drone | Alerts a drone | Latest `end` |")
    print("|---|---|---|---|---|---|")
    for (stride, pans), runs in cases.items():
        known = "known half the time" if pans else "unknown"
        print(f"| {RATE / stride:.3g} Hz | {known} | {summary(runs)} |")


if __name__ == "__main__":
    typer.run(main)
