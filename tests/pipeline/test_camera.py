from contextlib import suppress
from itertools import islice
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from detectors.detections import Detections
from detectors.models import Models
from pipeline.camera import MOVED, CameraPipeline
from pipeline.evaluation.matching import on_boxes, on_labels
from pipeline.masks import MAX_REFINED
from pipeline.regions import Regions
from pipeline.site import WatchSettings
from sources.frame import Frame
from sources.labels import DRONE, as_boxes, ious
from sources.simulator import Flight, SimulatedCamera
from tests.support import simulate
from trackers.tracker import MAX_TRACKS

TOP = [[0, 0], [1, 0], [1, 0.75], [0, 0.75]]
BOTTOM = [[0, 0.9], [1, 0.9], [1, 1], [0, 1]]


@pytest.mark.parametrize("seed", range(4))
def test_the_drone_alerts_once_and_the_birds_do_not(models, seed):
    images, labels = simulate(178, seed=seed, fps=15, width=480, height=384)
    pipeline = CameraPipeline("a", models)
    results = [pipeline.process(Frame(n, n / 15, image)) for n, image in enumerate(images)]
    start, *updates, end = (event for result in results for event in result.events)
    assert (start["event"], end["event"], end["reason"]) == ("start", "end", "lost")
    assert {event["event"] for event in updates} == {"update"}
    assert on_labels([start["track"]], labels[start["frame"]], DRONE).any()
    assert updates[0]["track"]["mask"]["area"] > 10
    assert "bird" in {track["label"] for result in results for track in result.line["tracks"]}


@pytest.mark.parametrize(("fps", "interval"), [(9, 0.125), (25, 0.125), (60, 0.125), (25, 0)])
def test_searches_and_masks_keep_their_intervals(models, fps, interval):
    spied = Models(Mock(wraps=models.detector), Mock(wraps=models.refiner), models.flight)
    pipeline, searched, refined = CameraPipeline("a", spied, interval), [], []
    for index, image in enumerate(simulate(fps, first=2 * fps, fps=fps, birds=0)[0]):
        spied.detector.reset_mock()
        spied.refiner.reset_mock()
        pipeline.process(Frame(index, index / fps, image))
        searched += [index] * spied.detector.start_search.call_count
        refined += [index] * spied.refiner.start.call_count
    assert set(np.diff(searched)) == {max(1, int(interval * fps))}
    assert set(np.diff(refined)) == {fps // 3}


@pytest.mark.parametrize("failing", [None, "detector", "refiner"])
def test_a_clock_set_back_ends_the_alert_and_watching_goes_on(models, failing):
    spied = Models(Mock(wraps=models.detector), Mock(wraps=models.refiner), models.flight)
    starts = {"detector": spied.detector.start_search, "refiner": spied.refiner.start}
    pipeline, events = CameraPipeline("a", spied), []
    for index, image in enumerate(simulate(60, first=50, birds=0, width=320, height=256)[0]):
        if failing:
            starts[failing].side_effect = OSError if 27 <= index <= 34 else None
        with suppress(OSError):
            events += pipeline.process(Frame(index, index / 25 + 3600 * (index < 30), image)).events
    changes = [event["event"] for event in events if event["event"] != "update"]
    assert changes == ["start", "end", "start"]


def run(models, images, times=None, **settings):
    pipeline = CameraPipeline("a", models, settings=WatchSettings(**settings))
    times = times or [index / 15 for index in range(len(images))]
    return [
        pipeline.process(Frame(n, *each)) for n, each in enumerate(zip(times, images, strict=True))
    ]


def kinds(results):
    return [
        each["event"] for result in results for each in result.events if each["event"] != "update"
    ]


@pytest.fixture(scope="module")
def flight():
    return list(simulate(75, first=15, seed=2, fps=15, width=320, height=256, birds=0)[0])


@pytest.mark.parametrize("seconds", [1, 3])
@pytest.mark.parametrize("repeats", [True, False], ids=["frozen", "silent"])
def test_one_alert_spans_a_shutter_and_its_level_jump(models, flight, seconds, repeats):
    closed = range(15, 15 + 15 * seconds)
    images = [*flight[:15], *[flight[14]] * len(closed)]
    images += [cv2.convertScaleAbs(image, alpha=0.8, beta=45) for image in flight[closed.stop :]]
    kept = [n for n in range(75) if repeats or n not in closed]
    results = run(models, [images[n] for n in kept], [n / 15 for n in kept])
    assert kinds(results) == ["start"] and results[-1].frame.time - 2 < max(
        event["time"] for result in results for event in result.events
    )
    if repeats:
        assert [track["coasting"] for track in results[closed[-1]].line["tracks"]] == [True]


def test_gain_jumps_burned_in_text_and_stuck_pixels_raise_no_alert(models):
    images, rng = [], np.random.default_rng(0)
    for index, image in enumerate(
        simulate(90, fps=15, width=320, height=256, drones=0, birds=0)[0]
    ):
        image = cv2.convertScaleAbs(image, alpha=[1, 1.5, 0.6][index // 10 % 3])
        cv2.putText(image, f"2020-01-01 12:00:{index // 15:02} *", (8, 18), 0, 0.4, 255)
        cv2.drawMarker(image, (160, 128), 255, cv2.MARKER_CROSS, 40)
        images.append(image)
    stuck = rng.integers(256, size=20), rng.integers(320, size=20)
    for image in images:
        image[stuck] = 255
    assert kinds(run(models, images)) == []


def test_a_new_resolution_starts_afresh_in_the_same_zones(models, flight):
    larger = [cv2.resize(image, (401, 321)) for image in flight[25:50]]
    results = run(models, flight[:25] + larger, zones={"sky": TOP})
    assert kinds(results) == ["start", "end", "start"]
    assert results[-1].line["tracks"][0]["zones"] == ["sky"]


def test_zones_and_masks_decide_what_alerts(models, flight):
    outside = run(models, flight[:30], zones={"ground": BOTTOM})
    assert kinds(outside) == [] and outside[-1].line["tracks"][0]["zones"] == []
    for kind in ("ignore", "overlays"):
        assert not any(
            each.line["tracks"] for each in run(models, flight[:30], **{kind: {"a": TOP}})
        )


@pytest.mark.parametrize("kind", ["ignore", "zones"])
def test_a_moved_view_suspends_masks_until_it_returns(models, flight, kind):
    panned = [np.roll(image, 25, axis=1) for image in flight[15:50]]
    results = run(
        models,
        flight[:15] + panned + flight[50:],
        **{kind: {"a": TOP if kind == "ignore" else BOTTOM}},
    )
    assert [results[n].warnings for n in (14, 49, 74)] == [[], [MOVED], []]
    assert kinds(results[:15]) == [] and kinds(results) == ["start"]


@pytest.mark.parametrize("seed", range(3))
def test_drifting_cloud_and_changing_gain_are_not_a_moved_view(seed):
    regions, camera = (
        Regions(WatchSettings(zones={"a": TOP})),
        SimulatedCamera(seed, 320, 256, fps=2),
    )
    for index in range(240):
        image = cv2.convertScaleAbs(camera.render(index)[0], alpha=1 - index % 50 / 100)
        regions.look(Frame(index, index / 2, image))
        assert not regions.moved


@pytest.mark.parametrize("kind", ["noise", "spots"])
def test_a_crowded_picture_costs_bounded_work_and_is_forgotten(models, kind):
    rng, spots = np.random.default_rng(0), np.zeros((512, 640), np.float32)
    spots[rng.integers(512, size=500), rng.integers(640, size=500)] = 1500
    base, noise = (128, 60) if kind == "noise" else (60 + cv2.GaussianBlur(spots, (0, 0), 1.3), 2)
    images = [
        np.clip(rng.normal(base, noise, spots.shape), 0, 255).astype(np.uint8) for _ in range(12)
    ]
    images += simulate(24, drones=0, birds=0)[0]
    spied = Models(models.detector, Mock(wraps=models.refiner), models.flight)
    results = run(spied, images)
    assert all(len(call.args[1]) <= MAX_REFINED for call in spied.refiner.start.call_args_list)
    assert max(len(result.line["tracks"]) for result in results) <= MAX_TRACKS
    assert results[-1].line["tracks"] == [] == results[-1].warnings


def test_a_colour_palette_is_named_once(models, flight, caplog):
    pipeline = CameraPipeline("north", models)
    for index in range(3):
        assert pipeline.process(Frame(index, index, flight[index], coloured=True)).warnings
    assert caplog.text.count("north: the picture is in a colour palette") == 1


@pytest.mark.parametrize("score", [0.55, 0.85])
@pytest.mark.parametrize(("bits", "level"), [(16, 90), (16, 170), (8, 90)])
def test_in_raw_counts_a_cold_target_is_tracked_but_alerts_only_when_it_is_clear(
    score, bits, level
):
    detector, events = Mock(), []
    refiner = Mock(start=lambda _, boxes: lambda: [None] * len(boxes))
    pipeline = CameraPipeline("a", Models(detector, refiner, lambda _: np.eye(4)[DRONE]), 0)
    for index in range(40):
        image = np.full((64, 128), 130, np.uint8)
        image[31:34, 12 + index : 18 + index] = level
        box = np.float32([[10 + index, 30, 10, 5]])
        found = Detections(box, np.float32([score]), np.float32([[1, 0, 0, 0]]))
        detector.start_search.return_value = Mock(return_value=found)
        events += (result := pipeline.process(Frame(index, index / 25, image, bits=bits))).events
    assert [track["label"] for track in result.line["tracks"]] == ["drone"]
    assert bool(events) == ((score, bits, level) != (0.55, 16, 90))


class Hovering(SimulatedCamera):
    """Its drone stops `arrives` seconds in, and stays. 0 has it there from the start."""

    def __init__(self, seed, arrives, contrast):
        super().__init__(seed, 320, 256, fps=9, birds=0)
        self.arrives, self.contrast = arrives, contrast

    def flights(self, cycle):
        outer = self

        class Stopping(Flight):
            def position(self, time, width, height):
                return 160 - 30 * max(0, outer.arrives - time), 70

        return [Stopping("drone", 0, 1, False, (0, 0), 14, self.contrast, 0)]


@pytest.mark.parametrize(("arrives", "contrast"), [(0, 110), (3, 110), (3, 35)])
def test_a_drone_that_hovers_for_a_minute_keeps_one_track_and_one_alert(models, arrives, contrast):
    pipeline, frames = CameraPipeline("a", models), Hovering(1, arrives, contrast).frames()
    results = [pipeline.process(frame) for frame in islice(frames, 9 * (60 + arrives))]
    assert kinds(results) == ["start"] == kinds(results[: 9 * 3])
    listed = [[track["id"] for track in result.line["tracks"]] for result in results[9 * 3 :]]
    assert all(listed[0][0] in ids for ids in listed)


def test_a_dim_drone_over_rough_ground_is_found_by_its_motion(models):
    rng, pipeline = np.random.default_rng(0), CameraPipeline("a", models)
    ground = 120 + 60 * cv2.GaussianBlur(rng.normal(0, 1, (256, 320)), (0, 0), 2)
    followed = seen_in_a_still = 0
    for index in range(75):
        drone, x = np.zeros(ground.shape), 40 + 2 * index
        drone[100:103, x : x + 6] = 24
        scene = ground + cv2.GaussianBlur(drone, (0, 0), 0.7) + rng.normal(0, 1, ground.shape)
        image, truth = scene.astype(np.uint8), as_boxes([x - 1, 99, 8, 5])
        tracks = pipeline.process(Frame(index, index / 25, image)).line["tracks"]
        followed += on_boxes(tracks, truth).any()
        if index % 5 == 0:
            seen_in_a_still += 5 * ious(models.detector.search(image, 0.3).boxes, truth).any()
    assert followed > 55 and seen_in_a_still < 30
