import random

import numpy as np
import pytest

from sources import ring as rings
from sources.frame import Frame
from sources.packets import Coded
from sources.ring import KEPT_SECONDS, Ring
from tests.support import simulate

IMAGE = np.zeros((16, 16), np.uint8)


def coded(index, fps, group):
    packet = Coded("h264", bytes(20), index % group == 0, 0.0, True)
    return Frame(index, index / fps, IMAGE, coded=(packet,))


@pytest.mark.parametrize("seed", range(12))
def test_a_clip_can_always_start_early_enough_and_little_more_is_kept(seed):
    rng, ring = random.Random(seed), Ring()
    fps, group = rng.choice([1, 9, 25]), rng.choice([1, 12, 250, 10**6])
    for index in range(70 * fps):
        ring.add(frame := coded(index, fps, group))
        if index % fps == 0:
            pieces = ring.since(frame.time - 5)
            assert pieces[0].can_start and pieces[0].time <= max(0, frame.time - 5)
            assert np.all(np.diff([each.number for each in pieces]) == 1)
            assert pieces[-1].time == frame.time
            assert frame.time - ring.since(0)[0].time <= 21 + KEPT_SECONDS
    if group / fps < 20:
        assert all(each.jpeg is None for each in pieces)


def test_a_large_fast_camera_keeps_its_seconds_within_the_memory_limit(monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(128, 160), dtype=np.uint8)
    monkeypatch.setattr(rings, "MAX_BYTES", 100 * noise.nbytes)
    ring = Ring()
    for index in range(1200):
        ring.add(Frame(index, index / 60, noise))
    pieces = ring.since(0)
    assert len(pieces) <= 100 and pieces[-1].time - pieces[0].time > 6


def test_an_uncompressed_camera_keeps_every_frame_faithfully_in_little_memory():
    ring, images = Ring(), simulate(8, first=50)[0]
    for index in range(200):
        ring.add(Frame(index, index / 25, images[index % 8]))
    pieces = ring.since(0)
    assert len(pieces) > 25 * KEPT_SECONDS and sum(each.size for each in pieces) < 10e6
    assert np.abs(pieces[-1].picture().astype(int) - images[-1]).mean() < 1.5


@pytest.mark.parametrize("change", [Frame(9, 0.0, IMAGE), Frame(9, 9.0, IMAGE[:8])])
def test_another_clock_or_size_starts_afresh(change):
    ring = Ring()
    for index in range(1, 9):
        ring.add(Frame(index, index, IMAGE))
    ring.add(change)
    assert [each.time for each in ring.since(0)] == [change.time]
