import numpy as np
import pytest

from detectors.detections import Detections
from detectors.measures import MaskScore, mean_average_precision
from sources.labels import UNKNOWN_CLASS, Labels, as_boxes


def test_mask_measures_by_hand():
    truth, predicted = np.zeros((2, 50, 40), bool)
    truth[10:14, 10:14] = truth[30:32, 30:32] = True
    predicted[10:14, 12:16] = predicted[40, 0:3] = True
    score = MaskScore()
    score.add(predicted, truth)
    score.add(np.zeros((50, 40), bool), np.zeros((50, 40), bool))
    assert score.measures() == pytest.approx(
        {"iou": 8 / 31, "f1": 16 / 39, "pd": 0.5, "fa": 3 / 4000}
    )


@pytest.mark.parametrize(("kind", "map50"), [(1, 0.5), (0, 0.0), (UNKNOWN_CLASS, 0.5)])
def test_map_by_hand(kind, map50):
    """A false bird outranks one that overlaps the label by 0.72, so five of ten thresholds pass."""
    boxes = as_boxes([[50, 50, 10, 10], [0, 0, 10, 7.2]])
    found = Detections(boxes, np.array([0.9, 0.8]), np.eye(4)[[1, 1]])
    scores = mean_average_precision([(found, Labels.of([0, 0, 10, 10], kind))])
    expected = {"precision": map50, "recall": 2 * map50, "map50": map50, "map50_95": map50 / 2}
    assert scores == pytest.approx(expected)


def test_precision_and_recall_are_at_the_best_f1():
    """Three hits, then misses down to the fourth target: stopping at three is best."""
    boxes = as_boxes([[20 * n, 0, 10, 10] for n in range(9)])
    found = Detections(boxes, np.linspace(0.9, 0.1, 9), np.eye(4)[[0] * 9])
    scores = mean_average_precision([(found, Labels.of(boxes[[0, 1, 2, 8]], [0] * 4))])
    assert (scores["precision"], scores["recall"]) == pytest.approx((1, 0.75))
