import threading
import time
from itertools import islice

import numpy as np
import pytest

from sources.frame import Frame
from sources.live import Feed, LiveSource, paced
from sources.rtsp import without_secrets
from sources.simulator import SimulatedCamera
from tests.support import eventually


def five_frames():
    return (Frame(index, index / 100, np.full((2, 2), index, np.uint8)) for index in range(5))


def test_a_looped_recording_keeps_pace_and_time_rises():
    frames = list(islice(paced(five_frames, loop=True), 12))
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.01] * 11, abs=1e-5)
    assert time.time() >= frames[-1].time - 0.001


def test_a_slow_reader_gets_the_newest_frame_and_drops_are_counted():
    feed = Feed("a", LiveSource("five", five_frames), threading.Event())
    feed.start()
    eventually(lambda: feed.finished)
    assert (feed.take().index, feed.dropped, feed.take()) == (4, 4, None)


@pytest.mark.parametrize(
    "password", ["hush", "hu@sh", "hu/sh", "hu#sh", "hu?sh", "hu:sh", "hu%40sh"]
)
@pytest.mark.parametrize(
    "form", ["rtsp://me:{}@camera:554/a", "rtsp://camera/a?password={}", "rtsp://camera/pass={}/a"]
)
def test_no_part_of_a_password_is_shown(form, password):
    shown = without_secrets(form.format(password))
    assert shown.startswith("rtsp://")
    assert "hu" not in shown and "sh" not in shown


def test_the_simulator_is_seeded_and_its_truth_marks_hot_pixels():
    image, labels = SimulatedCamera(3).render(100)
    assert np.array_equal(image, SimulatedCamera(3).render(100)[0])
    assert not np.array_equal(image, SimulatedCamera(4).render(100)[0])
    empty, no_labels = SimulatedCamera(3, drones=0, birds=0).render(100)
    assert len(labels.boxes) >= 2 and len(no_labels.boxes) == 0
    added = image.astype(int) - empty
    for x, y, width, height in labels.boxes.astype(int):
        assert added[y : y + height, x : x + width].max() > 30
        added[y : y + height, x : x + width] = 0
    assert added.max() < 15
