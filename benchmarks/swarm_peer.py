"""Runs Ultralytics' ByteTrack, and scores tracks with TrackEval, in the peer's environment.

swarm_peer.py FILE      prints each tracker's IDF1 and HOTA; swarm.py writes FILE

Each array in FILE has rows of frame, x, y, width, height, and an id or a score.
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
from trackeval.metrics import HOTA, Identity
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker
from ultralytics.utils import YAML
from ultralytics.utils.checks import check_yaml
from ultralytics.utils.metrics import bbox_ioa

PICTURE = (512, 640)
# ByteTrack pairs by overlap, which tiny boxes lack. Growing them is the usual remedy.
PADDINGS = {"ByteTrack": 0, "ByteTrack, boxes padded by 8 px": 8}


def corners(rows: np.ndarray, padding: float = 0) -> np.ndarray:
    return np.hstack([rows[:, 1:3] - padding, rows[:, 1:3] + rows[:, 3:5] + padding])


def by_frame(rows: np.ndarray, frames: int) -> list[np.ndarray]:
    return [rows[rows[:, 0] == frame] for frame in range(frames)]


def bytetrack(found: np.ndarray, frames: int, padding: float) -> np.ndarray:
    tracker = BYTETracker(SimpleNamespace(**YAML.load(check_yaml("bytetrack.yaml"))))
    tracks = []
    for frame, rows in enumerate(by_frame(found, frames)):
        boxes = np.column_stack([corners(rows, padding), rows[:, 5], np.zeros(len(rows))])
        for track in tracker.update(Boxes(boxes, PICTURE)):
            start, end = track[:2] + padding, track[2:4] - padding
            tracks.append([frame, *start, *np.maximum(end - start, 1), track[4]])
    return np.reshape(tracks, (-1, 6))


def score(truth: np.ndarray, tracks: np.ndarray, frames: int) -> list[float]:
    data, sides = {}, []
    for name, rows in (("gt", truth), ("tracker", tracks)):
        names, ids = np.unique(rows[:, 5], return_inverse=True)
        sides.append(by_frame(np.column_stack([rows[:, :5], ids]), frames))
        data[f"{name}_ids"] = [each[:, 5].astype(int) for each in sides[-1]]
        data[f"num_{name}_ids"], data[f"num_{name}_dets"] = len(names), len(rows)
    data["similarity_scores"] = [
        bbox_ioa(corners(real), corners(told), iou=True) for real, told in zip(*sides, strict=True)
    ]
    identity = Identity({"PRINT_CONFIG": False}).eval_sequence(data)
    return [float(identity["IDF1"]), float(HOTA().eval_sequence(data)["HOTA"].mean())]


def main(path: str) -> None:
    arrays = dict(np.load(path))
    truth, found = arrays.pop("truth"), arrays.pop("found")
    frames = int(truth[-1, 0]) + 1
    arrays |= {name: bytetrack(found, frames, padding) for name, padding in PADDINGS.items()}
    print(json.dumps({name: score(truth, tracks, frames) for name, tracks in arrays.items()}))


if __name__ == "__main__":
    main(sys.argv[1])
