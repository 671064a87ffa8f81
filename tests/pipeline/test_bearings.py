import json
import time

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipeline.bearings import Pose, bearing, turn
from pipeline.camera import UNPOSED, CameraPipeline
from pipeline.pointing import Pointing, Poses
from pipeline.site import WatchSettings
from sources.frame import Frame
from tests.support import IRWATCH, eventually, simulate

SHAPE, STILL = (512, 640), np.zeros(4)
EAST = Pose(heading_deg=90, tilt_deg=10, hfov_deg=24)


def project(angles, azimuth, elevation):
    """The other way, with rotation matrices in north, east and down."""
    ray = Rotation.from_euler("ZY", [azimuth, elevation], degrees=True).apply([1, 0, 0])
    ahead, right, down = Rotation.from_euler("ZYX", angles[:3], degrees=True).inv().apply(ray)
    return 320 / np.tan(np.radians(angles[3] / 2)) * np.array([right, down]) / ahead + (320, 256)


@pytest.mark.parametrize("seed", range(40))
def test_a_projected_direction_and_its_rates_come_back(seed):
    rng = np.random.default_rng(seed)
    heading = rng.choice([0, 359.9, -3, rng.uniform(0, 360)])
    angles = np.array([heading, rng.uniform(-20, 70), rng.uniform(-15, 15), rng.uniform(5, 90)])
    target, rates = angles[:2] + rng.uniform(-9, 9, 2), rng.uniform(-5, 5, 2)
    slew = rng.uniform(-9, 9, 4) * (seed % 2)
    point = project(angles, *target)
    velocity = (project(angles + slew * 1e-6, *(target + rates * 1e-6)) - point) / 1e-6
    azimuth, elevation, *got = bearing(angles, slew, SHAPE, point, velocity).values()
    assert 0 <= azimuth < 360
    assert turn(np.array([azimuth, elevation]) - target) == pytest.approx([0, 0], abs=0.002)
    assert got == pytest.approx(rates, abs=0.1)


@pytest.fixture(scope="module")
def flight():
    return simulate(75, first=15, seed=2, fps=15, width=320, height=256, birds=0)[0]


def has_bearing(results):
    return [any("azimuth_deg" in each for each in result.line["tracks"]) for result in results]


@pytest.mark.parametrize("pixels", [16, -60])
def test_an_unannounced_move_withholds_bearings_from_its_first_frame(models, flight, pixels):
    poses = Poses(EAST)
    pipeline, results = CameraPipeline("a", models, poses=poses), []
    for index, image in enumerate(flight):
        if index == 50:
            poses.add(EAST.model_copy(update={"heading_deg": 80}), index / 15)
        image = np.roll(image, pixels, axis=1) if index >= 20 else image
        results.append(pipeline.process(Frame(index, index / 15, image)))
    given = has_bearing(results)
    assert given[19] and not any(given[20:57]) and given[60]
    assert results[49].line["tracks"] and results[49].warnings == [UNPOSED]
    assert results[60].warnings == [] and results[60].line["view"]["heading_deg"] == 80
    assert results[19].line["view"]["vfov_deg"] == pytest.approx(19.3, abs=0.01)


@pytest.mark.parametrize(
    ("pose", "given"),
    [(None, False), (Pose(hfov_deg=24), False), (EAST.model_copy(update={"rigid": True}), True)],
)
def test_bearings_need_a_heading_and_a_rigid_camera_keeps_them(models, flight, pose, given):
    pipeline = CameraPipeline("a", models, settings=WatchSettings(pose=pose))
    frames = (Frame(n, n / 15, np.roll(flight[n], 20 * (n > 5), axis=1)) for n in range(25))
    assert has_bearing(list(map(pipeline.process, frames)))[-1] == given


def views(images):
    pointing = Pointing(Poses(EAST), np.zeros((128, 160), np.uint8))
    for index, image in enumerate(images):
        pointing.look(Frame(index, index / 25, image), True)
        yield pointing.view is not None


@pytest.mark.parametrize("seed", range(4))
def test_burned_in_text_does_not_hide_a_pan_over_faint_scenery(seed):
    scene = simulate(1, seed=seed, drones=0, birds=0)[0][0] // 4
    images = [np.roll(scene, shift, axis=1) for shift in (0, 0, 40, 90, 200, 0)]
    for image in images:
        for corner in ((8, 24), (380, 24), (8, 70)):
            cv2.putText(image, "2020-01-01 12:00:00", corner, 0, 0.6, 255, 1)
    assert list(views(images)) == [True, True, False, False, False, True]


@pytest.mark.parametrize("radius", [2, 8, 20])
@pytest.mark.parametrize("there_at_first", [False, True])
def test_a_target_crossing_an_empty_sky_is_not_a_move(radius, there_at_first):
    rng, images = np.random.default_rng(0), []
    for index in range(8):
        target = np.zeros(SHAPE, np.float32)
        cv2.circle(target, (60 + 70 * index, 200), radius, 190 * (there_at_first or index > 0), -1)
        images.append(
            (cv2.GaussianBlur(target, (0, 0), 1.2) + rng.normal(50, 1.5, SHAPE)).astype(np.uint8)
        )
    assert all(views(images))


def test_a_streamed_slew_is_followed_across_north_and_not_past_its_end(flight):
    poses, headings = Poses(None), {}
    pointing = Pointing(poses, np.zeros((128, 160), np.uint8))
    for step in range(100):
        now = step / 50
        if step % 5 == 0 and step <= 50:
            poses.add(Pose(heading_deg=(355 + 10 * now) % 360, hfov_deg=24), now)
        pointing.look(Frame(step, now, np.roll(flight[0], -3 * min(step, 50), axis=1)), True)
        headings[step] = pointing.view and pointing.view["heading_deg"]
    assert [headings[n] for n in (12, 24, 27)] == pytest.approx([357.4, 359.8, 0.4])
    assert headings[65] is None and headings[99] == 5


def test_a_head_sends_its_pose_over_http(sequence, site, spawn):
    spawn(*IRWATCH, "run", sequence, "--loop", *site.options)
    eventually(lambda: site.camera("cam0"))

    def send(camera="cam0", **pose):
        return site.get(f"/api/cameras/{camera}/pose", "PUT", pose)

    assert send(heading_deg=10) == (400, "hfov_deg: Field required\n")
    assert send("other", heading_deg=10)[0] == 404
    assert send(heading_deg=10, hfov_deg=20)[0] == send(heading_deg=200, time=time.time())[0] == 200
    for wrong in ({"tilt_deg": 91}, {"pan": 1}, {"time": 5}, {"hfov_deg": float("nan")}):
        assert send(heading_deg=0, **wrong)[0] == 400
    subscriber = spawn(*IRWATCH, "subscribe", site.publish)
    eventually(lambda: 189 < json.loads(subscriber.line())["track"].get("azimuth_deg", 0) < 211)
