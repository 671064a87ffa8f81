import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import pytest
from filterpy.common import van_loan_discretization
from filterpy.kalman import predict, update

from detectors.detections import Detections
from pipeline.alerts import start_confidence
from sources.labels import as_boxes
from trackers import kalman
from trackers.tracker import MAX_TRACKS, Tracker

RATES = [9, 25, 60]


def found(points, score=0.8, kind=0, side=4):
    boxes = as_boxes([[x - side / 2, y - side / 2, side, side] for x, y in points])
    return Detections(boxes, np.full(len(boxes), score), np.eye(4)[[kind] * len(boxes)])


def step(tracker, time, points, score=0.8, kind=0, side=4, camera=None):
    tracker.predict(time, camera)
    tracker.update(found(points, score, kind, side))
    return [track.id for track in tracker.confirmed]


def settled(seconds=1.0):
    """A tracker that has watched a target hover at 100, 100."""
    tracker = Tracker()
    for time in np.arange(0, seconds, 0.04):
        step(tracker, time, [(100, 100)])
    return tracker


def pan(right, zoom=1.0):
    return np.array([[zoom, 0, right], [0, zoom, 0]], float)


def moving():
    return kalman.Kalman(10, 30 + 5j, 4.0, 1, 900)


def state(each):
    return np.array([each.place, each.rate])


def covariance(each):
    return np.array([[each.place_variance, each.covariance], [each.covariance, each.rate_variance]])


def test_the_filter_advances_as_its_differential_equation_says():
    ours, start = moving(), moving()
    transition, noise = van_loan_discretization(
        np.array([[0, 1], [0, -1 / 0.4]]), np.array([[0], [50.0]]), 0.1
    )
    kalman.advance([(ours, *kalman.drift(0.1, push=50, velocity_seconds=0.4))])
    assert state(ours) == pytest.approx(transition @ state(start))
    assert covariance(ours) == pytest.approx(transition @ covariance(start) @ transition.T + noise)


def test_prediction_depends_on_time_and_not_on_frames():
    once, often = moving(), moving()
    kalman.advance([(once, *kalman.drift(0.5, 50, 0.4))])
    for _ in range(10):
        kalman.advance([(often, *kalman.drift(0.05, 50, 0.4))])
    assert astuple(often) == pytest.approx(astuple(once))


@pytest.mark.parametrize("count", [1, 2, 13, 80])
def test_filters_that_step_together_do_as_filterpy_does_with_each_alone(count):
    rng = np.random.default_rng(count)
    filters = [kalman.Kalman(*rng.normal(size=2) * (9 + 5j), 4 + n, 1, 900) for n in range(count)]
    drifts = [kalman.drift(*rng.uniform(0.1, 9, 3)) for _ in filters]
    seen = [(complex(*rng.normal(size=2)), rng.uniform(0.2, 2)) for _ in filters]
    alone = [
        update(*predict(state(f), covariance(f), *np.reshape(d, (2, 2, 2))), *z, np.eye(1, 2))
        for f, d, z in zip(filters, drifts, seen, strict=True)
    ]
    kalman.advance([(each, *drift) for each, drift in zip(filters, drifts, strict=True)])
    kalman.observe([(each, *place) for each, place in zip(filters, seen, strict=True)])
    for each, expected in zip(filters, alone, strict=True):
        assert (state(each), covariance(each)) == tuple(map(pytest.approx, expected))


@pytest.mark.parametrize("found", [True, False], ids=["alone", "another layout"])
def test_the_tracker_loads_no_more_of_scipy_than_it_must(found):
    code = """
import sys, importlib.abc, importlib.machinery
if sys.argv[1] == "False":
    importlib.machinery.PathFinder = type("", (), {"find_spec": lambda *_: None})
from trackers import libraries, tracker
print("scipy" in sys.modules, libraries.linear_sum_assignment([[2, 1], [1, 2]])[1])
"""
    said = subprocess.check_output([sys.executable, "-c", code, str(found)], text=True, timeout=60)
    assert said == f"{not found} [1 0]\n"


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


def watched(rate, score, travel, side=10, clearance=20, flight=None, looks=(1, 0, 0, 0)):
    tracker, rng = Tracker(), np.random.default_rng(0)
    for time in np.arange(0, 5, 1 / rate):
        tracker.predict(time)
        seen = found([(100 + travel * time + rng.normal(0, 0.2), 100)], score, side=side)
        tracker.update(replace(seen, class_shares=np.array([looks], float)))
        tracker.tracks[0].log.clearance = clearance
        if flight:
            tracker.tracks[0].evidence.flew(1 / rate, np.array(flight))
    return tracker.tracks[0]


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    ("score", "travel", "side", "clearance", "alerts"),
    [
        (0.6, 0, 10, 20, True),  # hovering against sky
        (0.4, 0, 10, 20, False),  # faint as well as still
        (0.6, 0, 10, 2, False),  # part of a roof
        (0.85, 0, 10, 2, True),  # plainly a drone, before that roof
        (0.6, 15, 10, 2, True),  # crossing it
        (0.6, 15, 50, 2, False),  # cloud
        (0.6, 15, 50, 20, True),
    ],
)
def test_what_could_be_scenery_needs_more_to_alert(rate, score, travel, side, clearance, alerts):
    track = watched(rate, score, travel, side, clearance)
    assert (track.confirmed and track.confidence > start_confidence(0.5)) == alerts


@pytest.mark.parametrize(("side", "label"), [(4, "bird"), (20, "drone")])
def test_a_dot_is_judged_by_its_flight_and_a_near_target_by_its_looks(side, label):
    track = watched(25, 0.8, 15, side, flight=(0.15, 0.85, 0, 0), looks=(0.85, 0.15, 0, 0))
    assert track.evidence.label == label


@pytest.mark.parametrize("rate", RATES)
def test_the_box_keeps_up_with_a_sudden_dash(rate):
    tracker = Tracker()
    for time in np.arange(0, 2, 1 / rate):
        x = 100 + 400 * np.clip(time - 1, 0, 0.4)
        assert step(tracker, time, [(x, 100)], side=20) in ([], [1])
        assert tracker.tracks[0].motion.centre[0] == pytest.approx(x, abs=1.5)


def test_a_known_pan_and_zoom_carry_an_unseen_track():
    tracker = Tracker()
    for time in np.arange(0, 1, 0.04):
        step(tracker, time, [(100, 100)], camera=pan(0))
    assert tracker.predict(1.0, pan(150, zoom=2))[0] == pytest.approx([346, 196, 8, 8], abs=0.1)


@pytest.mark.parametrize("rate", RATES)
def test_a_followed_target_stays_put_as_the_pan_becomes_known_and_unknown(rate):
    tracker = Tracker()
    for time in np.arange(0, 4, 1 / rate):
        known = int(time) % 2
        expected = tracker.predict(time, pan(-200 / rate) if known else None)
        tracker.update(found([(100, 100)]))
        if time > 0.5:
            motion = tracker.tracks[0].motion
            assert expected[0] == pytest.approx([98, 98, 4, 4], abs=2)
            assert motion.velocity == pytest.approx([0, 0], abs=20)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("camera", "kind", "id_"), [(None, 0, 1), (None, 1, 2), (pan(0), 0, 2)])
def test_a_target_is_found_again_far_away_only_if_the_camera_may_have_swung(
    rate, camera, kind, id_
):
    tracker = settled()
    for time in np.arange(1.2, 1.7, 1 / rate):
        step(tracker, time, [(550, 300)], kind=kind, camera=camera)
    assert [track.id for track in tracker.tracks if not track.coasting] == [id_]


def test_a_missed_member_of_a_flock_does_not_jump_to_a_newcomer():
    tracker, flock = Tracker(), [(100, y) for y in (100, 200, 300, 400)]
    for time in np.arange(0, 1.5, 0.04):
        ids = step(tracker, time, flock if time < 1 else [*flock[1:], (200, 100)])
    assert ids == [1, 2, 3, 4, 5]


def test_a_minute_of_hovering_is_one_track():
    rng, tracker, ids = np.random.default_rng(0), Tracker(), set()
    for time in np.arange(0, 60, 1 / 9):
        ids.update(step(tracker, time, rng.normal(100, 0.5, (int(rng.random() < 0.8), 2))))
    assert ids == {1}
