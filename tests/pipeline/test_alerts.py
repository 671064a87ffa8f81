import numpy as np
import pytest

from pipeline.alerts import END_SECONDS, AlertRules
from pipeline.site import AlertSettings
from tests.support import track_record as track

STILL = np.eye(2, 3)


def play(tracks_at, seconds=10, rate=25, camera_at=lambda _: STILL, **settings):
    rules, events = AlertRules("a", AlertSettings(**settings)), []
    for frame in range(seconds * rate):
        time = frame / rate
        rules.camera_moved(camera_at(time))
        events += rules.step(
            {"camera": "a", "frame": frame, "time": time, "tracks": tracks_at(time)}
        )
    return events + rules.end_all("source_ended")


def starts(events):
    return [event for event in events if event["event"] == "start"]


@pytest.mark.parametrize("rate", [9, 25, 60])
def test_start_updates_and_end_at_any_frame_rate(rate):
    events = play(lambda time: [track()] if time < 3.5 else [], rate=rate)
    assert [event["event"] for event in events] == ["start", "update", "update", "update", "end"]
    assert events[-1]["reason"] == "lost"
    assert events[-1]["time"] == pytest.approx(3.5 + END_SECONDS, abs=0.15)


@pytest.mark.parametrize("other", [{"label": "bird"}, {"confidence": 0.5}, {"coasting": True}])
def test_only_a_confident_visible_drone_alerts(other):
    assert play(lambda _: [track(**other)]) == []


def test_the_site_chooses_the_classes_and_the_sensitivity():
    assert starts(play(lambda _: [track(label="bird")], classes=["drone", "bird"]))
    assert not play(lambda _: [track()], classes=["bird"])
    assert starts(play(lambda _: [track(confidence=0.5)], sensitivity=1))
    assert not play(lambda _: [track(confidence=0.95)], sensitivity=0)


def test_an_alert_starts_in_a_zone_and_ends_outside_it():
    events = play(lambda time: [track() | {"zones": ["pad"] if 2 <= time < 4 else []}])
    assert (events[0]["time"], events[-1]["reason"]) == (2, "left_zone")


def test_a_broken_track_stays_one_alert():
    events = play(lambda t: [track()] if t < 2 else [track(2, x=180)] if t > 3 else [])
    assert len({event["alert_id"] for event in events}) == 1
    assert events[-1]["track"]["id"] == 2


def test_a_second_drone_gets_its_own_alert():
    assert len(starts(play(lambda t: [track(), track(2, x=115)][: 1 + (t > 2)]))) == 2
    assert len(starts(play(lambda t: [track()] if t < 2 else [track(2, x=600)]))) == 2


@pytest.mark.parametrize("rate", [9, 25, 60])
@pytest.mark.parametrize("move", [None, np.array([[1.0, 0, -30], [0, 1, 0]])])
def test_after_a_pan_the_drone_keeps_its_alert_wherever_it_appears(rate, move):
    events = play(
        lambda t: [track()] if t < 2 else [track(2, x=600, y=480)] if t > 2.5 else [],
        rate=rate,
        camera_at=lambda t: move if 2 < t < 2.2 else STILL,
    )
    assert len(starts(events)) == 1 and events[-1]["track"]["id"] == 2


@pytest.mark.parametrize(("appears", "missed_for"), [(2.0, 0.15), (0.5, 0.9)])
def test_a_second_drone_does_not_take_the_alert_of_one_that_is_missed(appears, missed_for):
    def tracks_at(time):
        second = track(2, x=115, confidence=0.9 if time >= 2 else 0.1)
        return [track(coasting=2 <= time < 2 + missed_for), second][: 1 + (time >= appears)]

    events = play(tracks_at, camera_at=lambda _: None)
    assert [event["track"]["id"] for event in starts(events)] == [1, 2]
    assert len({(event["alert_id"], event["track"]["id"]) for event in events}) == 2


def test_a_lone_sighting_does_not_delay_the_end():
    events = play(lambda t: [track(coasting=t >= 2 and t != 2.8)] if t < 3.8 else [])
    assert events[-1]["time"] == pytest.approx(2 + END_SECONDS, abs=0.1)
    assert events[-1]["time"] < 2 + 5


def test_a_track_that_turns_out_to_be_a_bird_ends_its_alert():
    end = play(lambda t: [track(label="drone" if t < 1 else "bird")])[-1]
    assert (end["reason"], end["track"]["label"]) == ("reclassified", "bird")


@pytest.mark.parametrize("seed", range(20))
def test_every_alert_starts_once_and_ends_once(seed):
    rng = np.random.default_rng(seed)

    def tracks_at(time):
        numbers = [n + int(time) // 4 for n in range(4) if rng.random() < 0.3]
        labels = rng.choice(["drone", "bird"], 4).tolist()
        return [
            track(n, 90 * n, 0, labels[n % 4], rng.random(), rng.random() < 0.5) for n in numbers
        ]

    events = play(tracks_at, seconds=40, rate=5)
    assert starts(events)
    for alert in {event["alert_id"] for event in events}:
        first, *middle, last = (event["event"] for event in events if event["alert_id"] == alert)
        assert (first, last) == ("start", "end") and set(middle) <= {"update"}


def test_a_track_too_doubtful_to_start_an_alert_can_continue_one():
    doubtful = track(2, confidence=0.7)
    assert not play(lambda _: [doubtful])
    events = play(lambda time: [track() if time < 1 else doubtful])
    assert len(starts(events)) == 1 and events[-1]["track"]["id"] == 2
