"""Still-image measures: COCO's mAP for boxes; IoU, F1, Pd and Fa for masks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from detectors.detections import Detections
from detectors.models import Models
from detectors.stills import find_mask, find_targets
from sources.datasets.stills import Still
from sources.labels import CLASSES, UNKNOWN_CLASS, Labels, Mask

_FOUND_WITHIN = 3.0  # px between centroids


def count_matches(allowed: np.ndarray) -> int:
    """The most one-to-one pairs that a table of allowed pairs admits."""
    return int(allowed[linear_sum_assignment(allowed, maximize=True)].sum())


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass
class MaskScore:
    """Pixel and target counts, pooled over images as in the ARFC-WAHNet paper."""

    shared: int = 0
    either: int = 0
    targets: int = 0
    found: int = 0
    false_pixels: int = 0
    pixels: int = 0

    def add(self, predicted: Mask, truth: Mask) -> None:
        (stats, centroids), (_, true_centroids) = (
            [part[1:] for part in cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2:]]
            for mask in (predicted, truth)
        )
        near = np.linalg.norm(centroids[:, None] - true_centroids, axis=2) <= _FOUND_WITHIN
        rows, columns = linear_sum_assignment(near, maximize=True)
        matched = rows[near[rows, columns]]
        self.shared += int((predicted & truth).sum())
        self.either += int((predicted | truth).sum())
        self.targets += len(true_centroids)
        self.found += len(matched)
        self.false_pixels += int(np.delete(stats[:, cv2.CC_STAT_AREA], matched).sum())
        self.pixels += truth.size

    def measures(self) -> dict[str, float]:
        return {
            "iou": ratio(self.shared, self.either),
            "f1": ratio(2 * self.shared, self.shared + self.either),
            "pd": ratio(self.found, self.targets),
            "fa": ratio(self.false_pixels, self.pixels),
        }


def mean_average_precision(pairs: list[tuple[Detections, Labels]]) -> dict[str, float]:
    """Classes are ignored when the labels give none."""
    from faster_coco_eval import COCO, COCOeval_faster  # only in the `train` extra

    classless = any(UNKNOWN_CLASS in labels.classes for _, labels in pairs)
    truths: list[dict[str, Any]] = []
    answers: list[dict[str, Any]] = []

    def entry(image: int, box: np.ndarray, kind: int) -> dict[str, Any]:
        category = 0 if classless else int(kind)
        return {"image_id": image, "category_id": category, "bbox": box.tolist()}

    for image, (found, labels) in enumerate(pairs):
        for box, kind in zip(labels.boxes, labels.classes, strict=True):
            extra = {"id": len(truths) + 1, "area": float(box[2] * box[3]), "iscrowd": 0}
            truths.append(entry(image, box, kind) | extra)
        for box, score, shares in zip(found.boxes, found.scores, found.class_shares, strict=True):
            rank = score if classless else score * shares.max()
            answers.append(entry(image, box, shares.argmax()) | {"score": float(rank)})
    if not truths or not answers:
        return dict.fromkeys(("precision", "recall", "map50", "map50_95"), 0.0)
    truth = COCO(
        {
            "images": [{"id": image} for image in range(len(pairs))],
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
            "annotations": truths,
        }
    )
    scorer = COCOeval_faster(truth, truth.loadRes(answers), "bbox", print_function=lambda *_: None)
    scorer.run()
    # At an overlap of 0.5, for all sizes, over the classes that have labels.
    curves = scorer.eval["precision"][0, :, :, 0, -1]
    precision, recall = curves[:, curves[0] >= 0].mean(1), scorer.params.recThrs
    best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-9))
    return {
        "precision": float(precision[best]),
        "recall": float(recall[best]),
        "map50": float(scorer.stats[1]),
        "map50_95": float(scorer.stats[0]),
    }


def score_stills(models: Models, stills: Iterable[Still]) -> dict[str, float]:
    pairs, masks = [], MaskScore()
    for still in stills:
        found = find_targets(models.detector, still.image)
        pairs.append((found, Labels(still.labels.boxes, still.labels.classes)))
        if still.labels.mask is not None:
            masks.add(find_mask(models.refiner, still.image, found), still.labels.mask)
    measures = {"images": len(pairs)} | mean_average_precision(pairs)
    return measures | masks.measures() if masks.targets else measures
