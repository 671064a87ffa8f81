import numpy as np
import pytest

from detectors.detections import Detections
from pipeline.alerts import START_CONFIDENCE
from sources.labels import as_boxes
from trackers.motion import Motion
from trackers.tracker import MAX_TRACKS, Tracker

RATES = [9, 25, 60]


def step(tracker, time, points, score=0.8, kind=0, side=4):
    boxes = as_boxes([[x - side / 2, y - side / 2, side, side] for x, y in points])
    tracker.predict(time)
    tracker.update(Detections(boxes, np.full(len(boxes), score), np.eye(4)[[kind] * len(boxes)]))
    return [track.id for track in tracker.confirmed]


def settled(seconds=1.0):
    """A tracker that has watched a target hover at 100, 100."""
    tracker = Tracker()
    for time in np.arange(0, seconds, 0.04):
        step(tracker, time, [(100, 100)])
    return tracker


def test_the_filter_is_the_kalman_algebra():
    motion = Motion(np.array([8.0, 18, 4, 4]))
    motion.advance(0.1)
    state, covariance, noise = motion.state, motion.covariance, motion.measurement_variance
    gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + noise * np.eye(2))
    motion.observe(np.array([13.0, 16, 4, 4]), 0.1)
    assert motion.state == pytest.approx(state + gain @ ([15, 18] - state[:2]))
    assert motion.covariance == pytest.approx(covariance - gain @ covariance[:2])


def test_prediction_depends_on_time_and_not_on_frames():
    once, often = (Motion(np.array([0.0, 0, 4, 4])) for _ in range(2))
    once.advance(0.5)
    for _ in range(10):
        often.advance(0.05)
    assert often.covariance == pytest.approx(once.covariance)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("seed", range(5))
def test_a_tiny_fast_target_keeps_its_id_through_drops(rate, seed):
    rng, tracker, ids = np.random.default_rng(seed), Tracker(), set()
    for time in np.arange(0, 3, 1 / rate):
        if time < 0.5 or rng.random() > 0.2:
            ids.update(step(tracker, time, [(300 * time + rng.normal(0, 0.4), 50 + 20 * time**2)]))
    assert ids == {1}
    assert tracker.confirmed[0].motion.velocity[0] == pytest.approx(300, abs=40)


@pytest.mark.parametrize("rate", RATES)
def test_confirmation_and_coasting_are_counted_in_seconds(rate):
    tracker, times = Tracker(), np.arange(0, 3, 1 / rate)
    listed = [time for time in times if step(tracker, time, [(50, 50)] * bool(time < 1))]
    assert 0.05 < listed[0] < 0.25
    assert listed[-1] == pytest.approx(2, abs=0.15)
    assert tracker.tracks == []


def test_crossing_targets_keep_their_ids():
    tracker = Tracker()
    for time in np.arange(0, 2, 0.04):
        step(tracker, time, [(100 * time, 50), (200 - 100 * time, 53)])
    assert [(t.id, round(t.motion.centre[0])) for t in tracker.confirmed] == [(1, 196), (2, 4)]


def test_weak_detections_hold_a_track_but_start_none():
    tracker = settled()
    for time in np.arange(1, 5, 0.04):
        assert step(tracker, time, [(100, 100), (300, 300)], score=0.2) == [1]
    assert len(tracker.tracks) == 1 and not tracker.tracks[0].coasting


def test_a_jerk_of_the_camera_keeps_the_track():
    tracker = settled()
    assert step(tracker, 1.0, [(135, 100)]) == [1]
    assert tracker.tracks[0].motion.centre == pytest.approx([135, 100])


def test_a_label_follows_the_evidence_and_not_one_frame():
    tracker = settled()
    step(tracker, 1.0, [(100, 100)], kind=1)
    assert tracker.tracks[0].evidence.label == "drone"
    for time in np.arange(1.04, 3, 0.04):
        step(tracker, time, [(100, 100)], kind=1)
    assert tracker.tracks[0].evidence.label == "bird"


def test_a_storm_of_clutter_is_bounded():
    rng, tracker = np.random.default_rng(0), Tracker()
    for time in np.arange(0, 1, 0.04):
        step(tracker, time, rng.uniform(0, 4000, (200, 2)))
        assert 0 < len(tracker.tracks) <= MAX_TRACKS


@pytest.mark.parametrize("rate", RATES)
def test_a_thing_that_has_never_moved_needs_a_surer_detection(rate):
    def confidence(score, travel):
        tracker, rng = Tracker(), np.random.default_rng(0)
        for time in np.arange(0, 5, 1 / rate):
            step(tracker, time, [(100 + travel * min(time, 1) + rng.normal(0, 0.3), 100)], score)
        return tracker.confirmed[0].confidence

    assert confidence(0.35, travel=0) < START_CONFIDENCE < confidence(0.35, travel=8)
    assert confidence(0.6, travel=0) > START_CONFIDENCE
