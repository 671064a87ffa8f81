"""What the detector found in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sources.labels import CLASSES, Boxes, as_boxes, overlap_areas

MAX_DETECTIONS = 200
_SAME_TARGET = 0.4  # overlap, as a share of the smaller box: IoU is erratic on tiny boxes
_VOTING_SIZE_RATIO = 0.5


@dataclass(frozen=True, slots=True)
class Detections:
    boxes: Boxes
    scores: NDArray[np.float32]  # (N,) that a target of any class is there
    class_shares: NDArray[np.float32]  # (N, classes); each row sums to 1

    @classmethod
    def none(cls) -> "Detections":
        return cls(as_boxes([]), np.zeros(0, np.float32), np.zeros((0, len(CLASSES)), np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        parts = parts or [cls.none()]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_shares for part in parts]),
        )

    @classmethod
    def agreed(cls, views: Sequence["Detections"]) -> "Detections":
        """Several looks at one picture. A target scores its mean, with 0 from a look without it."""
        if len(views) == 1:
            return views[0]
        targets, seen = cls.joined(views).merged(), []
        for view in views:
            smaller = np.minimum.outer(targets.boxes[:, 2:].prod(1), view.boxes[:, 2:].prod(1))
            same = overlap_areas(targets.boxes, view.boxes) >= _SAME_TARGET * smaller
            seen.append((same * view.scores).max(1, initial=0))
        return cls(targets.boxes, np.mean(seen, axis=0), targets.class_shares)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.class_shares[rows])

    def merged(self) -> "Detections":
        """One detection for each target, best first. Its duplicates vote on its box and class."""
        if len(self) < 2:
            return self
        areas = self.boxes[:, 2] * self.boxes[:, 3]
        unclaimed = np.ones(len(self), bool)
        leaders, votes = [], []
        for leader in np.argsort(-self.scores, kind="stable"):
            if not unclaimed[leader]:
                continue
            overlap = overlap_areas(self.boxes[leader, None], self.boxes)[0]
            group = unclaimed & (overlap >= _SAME_TARGET * np.minimum(areas, areas[leader]))
            unclaimed &= ~group
            alike = overlap >= _VOTING_SIZE_RATIO * np.maximum(areas, areas[leader])
            leaders.append(leader)
            votes.append((group & alike) * self.scores**2)
            if len(leaders) == MAX_DETECTIONS:
                break
        weights = np.array(votes)
        weights /= weights.sum(1, keepdims=True)
        return Detections(weights @ self.boxes, self.scores[leaders], weights @ self.class_shares)
