import json

import pytest

from benchmarks import camera_variants as variants
from pipeline.evaluation.antiuav import score_antiuav
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.outcome import Outcome
from sources.labels import Labels
from sources.recordings import find_recordings
from tests.support import irwatch
from tests.support import track_record as track

DRONE_HERE = Labels.of([100, 100, 10, 10], 0)


def outcome(name, frames, starts=()):
    lines = [{"time": n / 10, "tracks": tracks} for n, (tracks, _) in enumerate(frames)]
    events = [{"frame": n, "time": n / 10, "track": frames[n][0][0]} for n in starts]
    return Outcome(name, lines, events, [labels for _, labels in frames])


def test_antiuav_measures_by_hand():
    frames = [
        (
            [track(x=300, confidence=0.5), track(x=105), track(label="bird", confidence=1)],
            DRONE_HERE,
        ),
        ([], DRONE_HERE),
        ([], Labels()),
        ([track()], Labels()),
        ([track()], Labels(complete=False)),
    ]
    scores = score_antiuav([outcome("a", frames), outcome("b", [([track()], DRONE_HERE)])])
    state = (1 / 3 + 0 + 1 + 0) / 4
    assert scores["state_accuracy"] == pytest.approx((state + 1) / 2)
    assert scores["challenge_accuracy"] == pytest.approx((state - 0.2 * 0.5**0.3 + 1) / 2)


def test_halmstad_measures_by_hand():
    frames = [
        ([], Labels()),
        ([track(x=107.5)], DRONE_HERE),  # its centre is 2.5 px outside
        ([track(x=106.5), track(2)], DRONE_HERE),  # two tracks cannot share a label
    ]
    bird = [([track()], Labels.of([100, 100, 10, 10], 1))]
    scores = score_halmstad(
        [outcome("a", frames, [1, 2]), outcome("b", bird, [0]), outcome("c", [([], DRONE_HERE)])]
    )
    assert (scores["drones_alerted"], scores["drone_clips"], scores["false_alerts"]) == (1, 2, 2)
    assert scores["time_to_alert"] == pytest.approx(0.1)
    assert scores["f1_by_class"] == pytest.approx({"drone": 2 / 7, "bird": 0})
    assert scores["mean_f1"] == pytest.approx(1 / 7)


def evaluate(*arguments):
    done = irwatch("eval", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_results_are_written_in_the_benchmarks_format(sequence, tmp_path):
    assert evaluate(sequence, "--out", tmp_path)["state_accuracy"] > 0.6
    answers = json.loads((tmp_path / "flight.txt").read_text())["res"]
    assert (len(answers), answers[0], len(answers[-1])) == (75, [], 4)


def test_the_floor_on_real_clips(real_data):
    clips = "DRONE_040 DRONE_112 DRONE_118 DRONE_141 BIRD_017 BIRD_055 AIRPLANE_032 HELICOPTER_046"
    sequences = "20190925_124000_1_3 20190925_101846_1_4"
    scores = evaluate(
        *(real_data / f"halmstad/val/IR_{name}.mp4" for name in clips.split()),
        *(real_data / "antiuav/val" / name for name in sequences.split()),
    )
    assert scores["drones_alerted"] == 4 and scores["false_alerts"] <= 1
    assert scores["time_to_alert"] < 1
    assert scores["state_accuracy"] > 0.65 and scores["sequence_alerts"] <= 4


def test_the_floor_on_real_stills(real_data):
    scores = evaluate(real_data / "sirst")
    assert scores["images"] == 214
    assert scores["iou"] > 0.5 and scores["pd"] > 0.75 and scores["map50"] > 0.35


def test_a_real_clip_scores_alike_from_other_kinds_of_camera(real_data, models):
    (recording,) = find_recordings(real_data / "antiuav/val/20190925_124000_1_3")
    scores = variants.score(recording, models, frames=200)
    assert all(abs(score - scores["original"]) <= 0.05 for score in scores.values()), scores
