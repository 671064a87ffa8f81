import threading
import time
from itertools import islice

import numpy as np
import pytest

from sources.errors import InputError
from sources.feed import Feed, FreezeCheck
from sources.frame import Frame
from sources.live import LiveSource, paced
from sources.rtsp import full_url, without_secrets
from sources.simulator import SimulatedCamera
from tests.support import eventually


def five_frames():
    return (Frame(index, index / 100, np.full((2, 2), index, np.uint8)) for index in range(5))


def test_a_looped_recording_keeps_pace_and_time_rises():
    frames = list(islice(paced(five_frames, loop=True), 12))
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.01] * 11, abs=1e-5)
    assert time.time() >= frames[-1].time - 0.001


def test_a_slow_reader_gets_the_newest_frame_and_drops_are_counted():
    feed = Feed("a", LiveSource("five", five_frames, (2, 2)), threading.Event(), print)
    feed.thread.start()
    eventually(lambda: feed.finished)
    assert (feed.take().index, feed.dropped, feed.take()) == (4, 4, None)


@pytest.mark.parametrize(("period", "kept"), [(0.04, [0, 1, 2]), (0.11, [2])])
def test_a_burst_loses_no_frame_unless_its_first_is_stale(period, kept):
    burst = [Frame(n, n * period, np.full((2, 2), n, np.uint8)) for n in range(3)]
    feed = Feed("a", LiveSource("burst", lambda: iter(burst), (2, 2)), threading.Event(), print)
    feed.thread.start()
    eventually(lambda: feed.finished)
    assert not feed.exhausted
    assert [frame.index for frame in iter(feed.take, None)] == kept
    assert feed.exhausted and feed.dropped == 3 - len(kept)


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


@pytest.mark.parametrize(
    ("url", "username", "password", "expected"),
    [
        ("rtsp://cam/a?b=1#c", None, None, "rtsp://cam/a?b=1#c"),
        ("RTSP://me:p@ss@cam:554/a", None, None, "rtsp://me:p%40ss@cam:554/a"),
        ("rtsp://me:p%40ss@cam/a", None, None, "rtsp://me:p%40ss@cam/a"),
        ("rtsp://cam/a", "me", "p%40+ /", "rtsp://me:p%2540%2B%20%2F@cam/a"),
        ("rtsp://me@[::1]:554/a", None, "x", "rtsp://me:x@[::1]:554/a"),
        ("rtsp://127.0.0.1:554/pass=a@b", None, None, "rtsp://127.0.0.1:554/pass=a@b"),
    ],
)
def test_credentials_are_encoded_once(url, username, password, expected):
    assert full_url(url, username, password) == expected


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:12/hush@cam/a",
        "rtsp://me:hush#1@cam",
        "rtsp://me:hush",
        "rtsp://:hush@cam",
        "rtsp://me:hush@",
        f"rtsp://me:{'hush' * 40}@cam",
    ],
)
def test_an_unclear_address_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as refusal:
        full_url(url, None, None)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("picture", "keyframes", "frozen_from"),
    [
        (lambda n: 0, 1, 5.1),
        (lambda n: n % 12, 1, 6.2),  # the same few, round and round
        (lambda n: 0, 100, 10.0),
        (lambda n: n // 100, 100, None),  # a still sky: only keyframes differ
        (lambda n: n if not 20 <= n < 50 else 20, 1, None),  # a shutter
    ],
)
def test_a_frozen_picture_is_told_from_a_still_one(picture, keyframes, frozen_from):
    check = FreezeCheck()
    frames = (
        Frame(n, n / 10, np.array([[picture(n)]]).view(np.uint8), keyframe=n % keyframes == 0)
        for n in range(400)
    )
    assert next((frame.time for frame in frames if check.is_frozen(frame)), None) == frozen_from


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
