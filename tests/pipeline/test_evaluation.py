import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import camera_variants as variants
from benchmarks import frame_rate, target_free
from benchmarks.painting import painted_out, target_boxes
from pipeline.evaluation.antiuav import score_antiuav
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.outcome import Outcome
from sources.frame import Frame
from sources.labels import Labels
from sources.recordings import find_recordings
from tests.support import irwatch, simulate, write_video
from tests.support import track_record as track

DRONE_HERE = Labels.of([100, 100, 10, 10], 0)


def event(kind, frame, on):
    return {"event": kind, "alert_id": on["id"], "frame": frame, "time": frame / 10, "track": on}


def outcome(name, frames, starts=()):
    lines = [{"time": n / 10, "tracks": tracks} for n, (tracks, _) in enumerate(frames)]
    events = [event("start", n, frames[n][0][0]) for n in starts]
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


def test_confusion_pairs_each_label_with_one_track_of_its_class_if_it_can():
    frames = [
        ([track(label="bird"), track(2)], DRONE_HERE),
        ([track(label="unknown")], DRONE_HERE),
        ([track(x=200)], DRONE_HERE),
        ([track()], Labels(complete=False)),
    ]
    confusion = score_halmstad([outcome("a", frames)])["confusion"]
    assert {row: {k: n for k, n in cells.items() if n} for row, cells in confusion.items()} == {
        "drone": {"drone": 1, "unknown": 1, "missed": 1},
        **{name: {} for name in ("bird", "airplane", "helicopter")},
        "nothing": {"drone": 1, "bird": 1},
    }


@pytest.mark.parametrize(("second_start", "own"), [(8, 1), (2, 2)])
def test_drones_keep_their_identities_through_a_crossing_and_a_gap(second_start, own):
    frames = []
    for n in range(10):
        boxes = [[10 + 20 * n, 100, 10, 10], [190 - 20 * n, 104, 10, 10]][: 1 if n == 7 else 2]
        labels = Labels.of(boxes[:: (-1) ** n], [0] * len(boxes))
        frames.append(([track(x=150, y=102) if n == 2 else track(x=10 + 20 * n)], labels))
    scores = score_halmstad([outcome("a", frames, [0, second_start])])
    assert (scores["drones"], scores["alerts_per_drone"]) == (2, 1)
    assert (scores["drones_in_company"], scores["drones_in_company_alerted"]) == (2, own)


@pytest.mark.parametrize(
    ("empty_frames", "end", "seconds", "left_open"),
    [(40, 39, 3, 0), (40, 5, None, 0), (40, None, None, 0), (70, None, 7, 1)],
)
def test_time_to_end_hides_no_alert_that_stays_open(empty_frames, end, seconds, left_open):
    made = outcome("a", [([track()], DRONE_HERE)] * 10 + [([], Labels())] * empty_frames, [0])
    made = replace(made, sequels=[event("end", end, track())] if end else [])
    scores = score_halmstad([made]) | score_antiuav([made])
    assert scores["time_to_end"] == scores["sequence_time_to_end"] == pytest.approx(seconds)
    assert scores["alerts_left_open"] == left_open


def test_painting_leaves_the_empty_sky_also_where_labels_are_missing():
    scene = {"frames": 12, "first": 60, "seed": 1, "width": 320, "height": 256, "birds": 0}
    (images, labels), (empty, _) = simulate(**scene), simulate(**scene, drones=0)
    boxes = target_boxes([*labels[:4], Labels(), Labels(), *labels[6:10], Labels(), Labels()])
    painted = painted_out((Frame(n, n / 25, each) for n, each in enumerate(images)), boxes)
    assert np.abs(np.subtract(images, empty, dtype=int)).max() > 80
    assert np.abs(np.subtract([each.image for each in painted], empty, dtype=int)).max() < 20


def test_the_benchmarks_keep_true_time(tmp_path, models):
    video = write_video(tmp_path / "a.mp4", simulate(6, width=320, height=256)[0])
    thinned = frame_rate.thinned(*find_recordings(video), [Labels()] * 6, models, step=3)
    assert [(line["frame"], line["time"]) for line in thinned.lines] == [(0, 0), (1, 0.12)]
    sky = target_free.watch(next(target_free.simulated()), models, seconds=1)
    assert target_free.duration(sky) == pytest.approx(1)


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
    assert scores["drones_alerted"] == 4 and scores["false_alerts"] == 0
    assert scores["time_to_alert"] < 1.5 and scores["mean_f1"] > 0.85
    assert scores["state_accuracy"] > 0.69 and scores["sequence_alerts"] <= 3


def test_the_floor_on_real_stills(real_data):
    scores = evaluate(real_data / "sirst")
    assert scores["images"] == 214
    assert scores["iou"] > 0.5 and scores["pd"] > 0.73 and scores["map50"] > 0.34


def test_a_real_clip_scores_alike_from_other_kinds_of_camera(real_data, models):
    (recording,) = find_recordings(real_data / "antiuav/val/20190925_124000_1_3")
    scores = variants.score(recording, models, frames=500)
    assert all(abs(score - scores["original"]) <= 0.05 for score in scores.values()), scores
