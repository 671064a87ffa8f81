import pickle
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.numpy import save

from detectors.backends import Device
from detectors.backends.pytorch import TorchBackend
from detectors.detections import Detections
from detectors.detector import WINDOW, plan_windows
from detectors.models import Models
from detectors.weights import SHIPPED_SEGMENTER, load_weights
from sources.errors import InputError
from sources.labels import DRONE, as_boxes, centres, ious
from sources.simulator import SimulatedCamera


def scene(seed, **size):
    image, labels = SimulatedCamera(seed, birds=0, **size).render(85)
    return image, labels.boxes


@pytest.mark.parametrize(("width", "height"), [(640, 512), (333, 201), (160, 120)])
def test_the_drone_is_found_at_any_frame_size(models, width, height):
    image, truth = scene(2, width=width, height=height)
    found = models.detector.search(image)
    assert (found.scores > 0.3).sum() == 1
    assert ious(found.boxes, truth)[0, 0] > 0.6
    assert found.class_shares[0].argmax() == DRONE


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (64, 64)])
def test_blank_frames_of_any_shape_hold_nothing(models, shape):
    assert not (models.detector.search(np.full(shape, 90, np.uint8)).scores > 0.3).any()


@pytest.mark.parametrize("seed", range(6))
def test_a_window_agrees_with_the_whole_frame(models, seed):
    image, truth = scene(seed)
    whole = models.detector.search(image)
    window = models.detector.follow(image, plan_windows(truth, *image.shape))
    assert ious(whole.boxes, window.boxes)[0, 0] > 0.8
    assert window.scores[0] == pytest.approx(whole.scores[0], abs=0.15)


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_every_target_or_give_way_to_a_search(seed):
    rng = np.random.default_rng(seed)
    boxes = as_boxes(rng.uniform(0, 1, (seed + 1, 4)) * (600, 470, 40, 40))
    windows = plan_windows(boxes, 512, 640)
    if windows is None:
        assert len(boxes) > 7
        return
    corners = np.array(windows)[:, None]
    assert (corners >= 0).all() and (corners + WINDOW <= (640, 512)).all()
    inside = (boxes[:, :2] >= corners) & (boxes[:, :2] + boxes[:, 2:] <= corners + WINDOW)
    assert inside.all(2).any(0).all()


def test_duplicates_merge_and_neighbours_do_not():
    boxes = as_boxes([[10, 10, 4, 4], [11, 10, 4, 4], [16, 10, 4, 4]])
    merged = Detections(boxes, np.array([0.5, 0.5, 0.9]), np.eye(4)[:3]).merged()
    assert merged.boxes.tolist() == [[16, 10, 4, 4], [10.5, 10, 4, 4]]
    assert merged.class_shares[1].tolist() == [0.5, 0.5, 0, 0]


@pytest.mark.parametrize("count", [1, 3, 4, 9])
def test_masks_give_sub_pixel_centres_in_a_batch_of_any_size(models, count):
    rng = np.random.default_rng(count)
    truth = np.stack([30 + 40 * np.arange(count), np.full(count, 32)], 1) + rng.random((count, 2))
    pixels = np.dstack(np.meshgrid(np.arange(400), np.arange(64))) + 0.5
    spots = sum(np.exp(-((pixels - spot) ** 2).sum(2) / 5) for spot in truth)
    image = (70 + 120 * spots + rng.normal(0, 1, spots.shape)).astype(np.uint8)
    boxes = as_boxes(np.hstack([np.floor(truth) - 3, np.full((count, 2), 8)]))
    silhouettes = models.refiner.refine(image, boxes)
    assert np.abs([each.centre for each in silhouettes] - truth).max() < 0.25
    assert all(8 <= each.area <= 40 for each in silhouettes)


def test_a_large_target_is_outlined_in_the_frames_pixels(models):
    image = np.full((200, 200), 60, np.uint8)
    cv2.ellipse(image, (120, 90), (30, 14), 0, 0, 360, 220, -1)
    (silhouette,) = models.refiner.refine(image, as_boxes([89, 75, 63, 31]))
    assert silhouette.area == pytest.approx((image > 60).sum(), rel=0.2)
    assert silhouette.centre == pytest.approx([120.5, 90.5], abs=1)
    assert np.ptp(silhouette.outline, axis=0) == pytest.approx([60, 28], abs=6)


def test_half_precision_agrees_with_the_default(models):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    image, truth = scene(2, width=256, height=192)
    half = Models.on(lambda weights: TorchBackend(weights, device, half=True))
    ours, theirs = models.detector.search(image), half.detector.search(image)
    assert centres(theirs.boxes)[0] == pytest.approx(centres(ours.boxes)[0], abs=0.3)
    assert theirs.scores[0] == pytest.approx(ours.scores[0], abs=0.05)
    ours, theirs = models.refiner.refine(image, truth)[0], half.refiner.refine(image, truth)[0]
    assert theirs.area == pytest.approx(ours.area, rel=0.05)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_wrong_weights_are_named_and_never_run(tmp_path):
    path, shipped = tmp_path / "w.safetensors", load_weights(SHIPPED_SEGMENTER)
    contents = [
        b"",
        SHIPPED_SEGMENTER.read_bytes()[:-100],
        pickle.dumps(Trap(tmp_path / "ran")),
        save({"a": np.zeros(1)}),
        save({"a": np.zeros(1)}, {"irwatch": '{"format": 2}'}),
    ]
    for change in ({"graph": b"junk"}, {"graph": None, "parameters": {"a": np.zeros(1)}}):
        replace(shipped, path=path, **change).save()
        contents.append(path.read_bytes())
    for content in contents:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"w\.safetensors"):
            Models.load(Device.CPU, [path])
    assert not (tmp_path / "ran").exists()
