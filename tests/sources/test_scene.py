"""The camera's motion, and the background that is carried along with it."""

import cv2
import numpy as np
import pytest

from sources.background import Background
from sources.camera_motion import STILL, CameraMotion, carried, compose
from sources.labels import as_boxes

NONE = as_boxes([])
CORNERS = np.array([[0, 0], [640, 512]])


def scenery(seed):
    rough = np.random.default_rng(seed).normal(0, 1, (256, 320)).astype(np.float32)
    return cv2.resize(128 + 90 * cv2.GaussianBlur(rough, (0, 0), 1.2), (1280, 1024), None, 0, 0, 2)


def filmed(world, view, seed=0):
    """With noise, and burned-in text that stays in place."""
    image = cv2.warpAffine(world, view, (640, 512), borderMode=cv2.BORDER_REFLECT)
    image += np.random.default_rng(seed).standard_normal(image.shape, np.float32)
    image = np.clip(image, 0, 255).astype(np.uint8)
    for row in (30, 70, 490):
        cv2.putText(image, "2020-01-01 12:00:00  AZ 257.64  EL 1.56", (10, row), 0, 0.8, 255, 1)
    return image


@pytest.mark.parametrize("seed", range(4))
def test_pans_and_zooms_are_followed(seed):
    rng, world, camera = np.random.default_rng(seed), scenery(seed), CameraMotion()
    zoom, pan = 1 + rng.uniform(-0.004, 0.004), rng.uniform(-9, 9, 2)
    step = np.array([[zoom, 0, pan[0]], [0, zoom, pan[1]]])
    view, truth, measured = np.array([[1.0, 0, -320], [0, 1, -256]]), STILL, STILL
    assert camera.step(filmed(world, view), 0, NONE) is None
    for index in range(1, 20):
        view, truth = compose(step, view), compose(step, truth)
        measured = compose(camera.step(filmed(world, view, index), index / 25, NONE), measured)
    assert carried(CORNERS, measured) == pytest.approx(carried(CORNERS, truth), abs=1.5)


def test_a_fixed_camera_is_exactly_still_under_drifting_cloud():
    ground, cloud, camera = filmed(scenery(0), STILL), scenery(1), CameraMotion()
    for index in range(30):
        image = filmed(cloud, np.array([[1, 0, -index * 0.5], [0, 1, 0]]), index)
        image[300:] = ground[300:]
        assert camera.step(image, index / 10, NONE) is (STILL if index else None)


@pytest.mark.parametrize("shape", [(512, 640), (120, 160), (1, 1), (7, 300), (300, 7)])
def test_empty_sky_of_any_shape_says_nothing_of_the_camera(shape):
    camera = CameraMotion()
    for index in range(4):
        image = np.random.default_rng(index).normal(90, 1, shape).astype(np.uint8)
        assert camera.step(image, index / 2, NONE) is None


def test_text_on_empty_sky_is_not_taken_for_scenery():
    camera, sky = CameraMotion(), np.full((512, 640), 70, np.float32)
    assert [camera.step(filmed(sky, STILL, n), n / 2, NONE) for n in range(4)] == [None] * 4


@pytest.mark.parametrize("rate", [9, 25, 60])
@pytest.mark.parametrize("spared", [False, True])
def test_a_target_that_stops_fades_into_the_background_unless_it_is_spared(rate, spared):
    background, empty = Background(), np.full((64, 64), 80, np.uint8)
    hovering, box = empty.copy(), as_boxes([[30, 30, 4, 4]])
    hovering[30:34, 30:34] = 180
    left = {}
    for index in range(12 * rate):
        image = hovering if index >= 2 * rate else empty
        behind = background.behind(image, index / rate, STILL)
        left[index / rate] = int(image[31, 31]) - int(behind[31, 31])
        background.spare(index / rate, box if spared else NONE)
    assert left[2] == 100
    assert (left[4], left[11]) == pytest.approx((100, 100) if spared else (39, 1), abs=5)


def test_the_background_pans_with_the_camera_and_starts_again_after_a_cut():
    world, background = scenery(0), Background()
    pan = np.array([[1.0, 0, -6], [0, 1, 0]])
    for index in range(15):
        image = world[:200, 6 * index : 6 * index + 300].clip(0, 255).astype(np.uint8)
        behind = background.behind(image, index / 25, pan)
        assert (behind is image) == (index == 0) and cv2.absdiff(behind, image).max() <= 1
    for other in (255 - image, image[:100]):
        assert background.behind(other, 1, None) is other
