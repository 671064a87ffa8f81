from dataclasses import replace

import numpy as np
import pytest

from detectors.backends import Device
from detectors.detections import Detections
from detectors.models import Models
from detectors.stills import find_mask, find_targets, outlined
from detectors.weights import SHIPPED_DETECTOR, SHIPPED_SEGMENTER, load_weights
from sources.labels import as_boxes, centres
from sources.simulator import SimulatedCamera


@pytest.fixture(scope="module")
def mirroring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirroring")
    for weights in map(load_weights, (SHIPPED_DETECTOR, SHIPPED_SEGMENTER)):
        header = weights.header.model_copy(update={"mirrored": True, "whole_images": True})
        replace(weights, path=folder / weights.path.name, header=header).save()
    return Models.load(Device.CPU, list(folder.iterdir()))


def seen(boxes, scores):
    return Detections(as_boxes(boxes), np.float32(scores), np.full((len(scores), 4), 0.25))


def test_a_target_scores_its_mean_over_the_views():
    first, second = (
        seen([[10, 10, 4, 4], [50, 50, 4, 4]], [0.6, 0.9]),
        seen([[11, 10, 4, 4]], [0.6]),
    )
    agreed = Detections.agreed([first, second, Detections.none()])
    assert agreed.scores == pytest.approx([0.3, 0.4])
    np.testing.assert_allclose(agreed.boxes, [[50, 50, 4, 4], [10.5, 10, 4, 4]])
    assert not Detections.agreed([Detections.none()] * 4)


@pytest.mark.parametrize("seed", range(3))
def test_mirrored_views_put_the_targets_where_they_are(mirroring, seed):
    image, labels = SimulatedCamera(seed, 331, 245, birds=0).render(100)
    found = find_targets(mirroring.detector, image)
    (strong,) = centres(found.boxes[found.scores > 0.4])
    np.testing.assert_allclose(strong, centres(labels.boxes)[0], atol=2)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_picture_has_the_mirrored_mask(mirroring, axis):
    image = np.random.default_rng(axis).integers(50, 54, (37, 45), np.uint8)
    image[8:12, 27:33] = image[12:15, 27:29] = 200
    mask, of_mirrored = (
        find_mask(mirroring.refiner, each, Detections.none())
        for each in (image, np.flip(image, axis))
    )
    assert mask[9, 28] and mask.mean() < 0.1
    np.testing.assert_array_equal(np.flip(of_mirrored, axis), mask)


def test_a_doubtful_blob_becomes_a_point_and_a_sure_one_keeps_its_faint_edge():
    logits = np.full((20, 30), -9.0)
    logits[2:5, 20:25] = logits[10:14, 3:7] = 1
    logits[11, 4] = 15
    expected = logits > 0
    np.testing.assert_array_equal(outlined(logits, 0), expected)
    expected[:8] = False
    expected[3, 22] = True
    np.testing.assert_array_equal(outlined(logits, 12), expected)
    assert not outlined(logits - 99, 12).any() and outlined(logits + 99, 12).all()
