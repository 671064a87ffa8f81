"""Working on several frames at once changes no result."""

import copy
from unittest.mock import Mock

import numpy as np
import pytest

from detectors.backends import Device
from detectors.detections import Detections
from detectors.models import Models
from pipeline.ahead import process_ahead
from pipeline.camera import CameraPipeline
from sources.errors import InputError
from sources.frame import Frame
from sources.labels import DRONE, as_boxes
from tests.support import simulate


def eventful(seed):
    """A flight with dropped frames, a pan, a freeze, a clock set back and a change of size."""
    rng = np.random.default_rng(seed)
    fps = [25, 60, 12][seed]
    images = list(simulate(70, first=2 * fps, seed=seed, fps=fps, width=384, height=288)[0])
    images[15:30] = [np.roll(image, 2 * n, axis=1) for n, image in enumerate(images[15:30])]
    images[32:36] = [images[31]] * 4
    images[62:] = [image[:256].copy() for image in images[62:]]
    kept = np.flatnonzero(rng.random(70) > 0.1).tolist()
    return [Frame(n, n / fps + 100 * (n < 45), images[n]) for n in kept]


def said(results):
    """Copied as each comes, since that is when it is published."""
    return [copy.deepcopy((each.line, each.events, each.warnings)) for each in results]


@pytest.fixture(scope="module", params=range(3))
def one_by_one(request, models):
    frames = eventful(request.param)
    return frames, said(map(CameraPipeline("a", models).process, frames))


@pytest.fixture(scope="module")
def one_thread():
    return Models.load(Device.CPU, threads=1)


def test_running_ahead_changes_nothing_on_any_number_of_cores(one_by_one, models, one_thread):
    frames, expected = one_by_one
    assert any(track["mask"] for line, *_ in expected for track in line["tracks"])
    for each in (models, one_thread):
        assert said(process_ahead(CameraPipeline("a", each), iter(frames))) == expected


def test_no_line_depends_on_later_frames_and_damage_loses_none(one_by_one, models):
    frames, expected = one_by_one

    def damaged():
        yield from frames[:21]
        yield from (Frame(each.index, each.time, ~each.image) for each in frames[21:25])
        raise InputError("cut short")

    results = []
    with pytest.raises(InputError, match="cut short"):
        results.extend(process_ahead(CameraPipeline("a", models), damaged()))
    assert len(results) == 25 and said(results[:21]) == expected[:21]


def swarm(count, fps, stagger=0.0, dropped=()):
    """By frame: the result, whether it was searched, and the boxes that were refined."""
    detector, refiner = Mock(), Mock(start=Mock(side_effect=lambda _, b: lambda: [None] * len(b)))
    models = Models(detector, refiner, lambda _: np.eye(4)[DRONE])
    pipeline = CameraPipeline("a", models, stagger=stagger)
    for index in sorted(set(range(2 * fps)) - set(dropped)):
        boxes = [[20 + n % 8 * 75 + index / 2, 20 + n // 8 * 95, 6, 4] for n in range(count)]
        found = Detections(as_boxes(boxes), np.full(count, 0.9), np.eye(4)[[DRONE] * count])
        detector.reset_mock()
        refiner.reset_mock()
        detector.start_search.return_value = detector.start_follow.return_value = found.merged
        result = pipeline.process(Frame(index, index / fps, np.full((512, 640), index, np.uint8)))
        refined = [box for call in refiner.start.call_args_list for box in call.args[1].tolist()]
        yield result, detector.start_search.called, refined


@pytest.mark.parametrize("fps", [9, 25])
def test_each_of_a_swarm_gets_a_mask_at_once_and_then_three_a_second(fps):
    frames, loads = {}, []
    for result, searched, refined in swarm(40, fps):
        assert searched or result.frame.index == 0
        for x, y, *_ in refined:
            place = round((x - result.frame.index / 2 - 20) / 75), round((y - 20) / 95)
            frames.setdefault(place, []).append(result.frame.index)
        assert len(frames) == len(result.line["tracks"])
        loads.append(len(refined))
    assert len(frames) == 40
    assert all(np.diff([*each, 2 * fps]).max() <= fps / 3 for each in frames.values())
    assert max(loads[fps:]) <= 40 / (fps // 3) + 1


@pytest.mark.parametrize("fps", [16, 20, 24, 30, 50])
@pytest.mark.parametrize("stagger", [1 / 3, 2 / 3])
def test_a_staggered_camera_searches_no_more_often_than_another(fps, stagger):
    searched = [result.frame.index for result, search, _ in swarm(0, fps, stagger) if search]
    assert set(np.diff(searched[1:])) == {int(0.125 * fps)}


def test_cameras_search_on_different_frames_also_after_a_stall():
    searched = [
        [
            result.frame.index
            for result, search, _ in swarm(0, 25, stagger, range(20, 26))
            if search and result.frame.index not in (0, 26)
        ]
        for stagger in (0, 1 / 3, 2 / 3)
    ]
    everyone = sorted(index for each in searched for index in each)
    assert everyone == [*range(1, 20), *range(27, 50)]
