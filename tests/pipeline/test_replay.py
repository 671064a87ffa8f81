import json
import shutil
import struct

import cv2
import jsonschema
import numpy as np
import pytest
import torch

from pipeline.messages import json_schema
from sources.video import read_video
from tests.support import IRWATCH, complaint, irwatch, read_lines


@pytest.fixture(scope="module")
def replayed(sequence, tmp_path_factory):
    """The same clip whole, again, and as the first frames alone in an image folder."""
    folder = tmp_path_factory.mktemp("replay")
    (folder / "start").mkdir()
    for frame in list(read_video(sequence / "infrared.mp4"))[:31]:
        cv2.imwrite(str(folder / "start" / f"{frame.index}.png"), frame.image)
    paths = sequence, sequence / "infrared.mp4", folder / "start"
    done = irwatch("replay", *paths, "--out", folder, "--video", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert "OpenVINO on the CPU" in done.stderr.splitlines()[0]
    return folder


def test_a_line_for_every_frame_and_a_whole_alert(replayed):
    lines, alerts = (read_lines(replayed / f"flight.{kind}.jsonl") for kind in ("tracks", "alerts"))
    assert [(line["frame"], line["time"]) for line in lines] == [(n, n / 25) for n in range(75)]
    assert [alert["event"] for alert in alerts] == ["start", "update", "update", "end"]
    assert [alert["seq"] for alert in alerts] == [1, 2, 3, 4]
    assert alerts[-1]["reason"] == "source_ended" and alerts[0]["replay"] is True
    for message in (lines[-1], *alerts):
        jsonschema.validate(message, json.loads(json_schema()))


def test_inputs_do_not_affect_each_other_and_there_is_no_look_ahead(replayed):
    whole, again, start = (
        [line["tracks"] for line in read_lines(replayed / f"{name}.tracks.jsonl")]
        for name in ("flight", "flight-2", "start")
    )
    assert whole == again and whole[:31] == start and start[-1]


def test_the_annotated_video_has_every_frame_in_time(replayed):
    frames = list(read_video(replayed / "flight.annotated.mp4"))
    assert (len(frames), frames[-1].time) == (75, pytest.approx(74 / 25))


def test_bad_inputs_get_a_message_each_and_cost_the_others_nothing(replayed, sequence, tmp_path):
    whole = (sequence / "infrared.mp4").read_bytes()
    contents = {"empty.mp4": b"", "cut.mp4": whole[: len(whole) // 2], "notes.mp4": b"hello\n" * 99}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    bad = [tmp_path / name for name in (*contents, "missing.mp4")]
    done = irwatch("replay", *bad, sequence, "--out", tmp_path / "out", "--device", "cpu")
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 6
    assert [done.stderr.count(str(path)) for path in bad] == [1, 1, 1, 1]
    for name in ("flight.tracks.jsonl", "flight.alerts.jsonl"):
        assert (tmp_path / "out" / name).read_bytes() == (replayed / name).read_bytes()
    assert read_lines(tmp_path / "out/cut.alerts.jsonl")[-1]["event"] == "end"
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_images_past_the_limits_are_refused_unread(tmp_path):
    for name in ("wide", "heavy"):
        (tmp_path / name).mkdir()
    picture = bytearray(cv2.imencode(".bmp", np.zeros((8, 8), np.uint8))[1])
    picture[18:26] = struct.pack("<ii", 30_000, 30_000)  # only the header claims this size
    (tmp_path / "wide/1.bmp").write_bytes(picture)
    with (tmp_path / "heavy/1.png").open("wb") as sparse:
        sparse.truncate(2**30)
    errors = irwatch("replay", tmp_path, "--out", tmp_path / "out").stderr
    assert "1.bmp: too large" in errors and "1.png: larger than 128 MiB" in errors


def test_replay_publishes_when_asked(sequence, site, spawn, tmp_path):
    subscriber = spawn(*IRWATCH, "subscribe", site.publish)
    assert irwatch("replay", sequence, "--out", tmp_path, *site.options).returncode == 0
    message = json.loads(subscriber.line())
    assert (message["event"], message["camera"], message["replay"]) == ("start", "flight", True)


def test_wrong_weights_and_a_wrong_out_are_named(sequence, tmp_path):
    labels = sequence / "infrared.json"
    for options in (("--out", tmp_path, "--weights", labels), ("--out", labels)):
        assert str(labels) in complaint(irwatch("replay", sequence, *options))


def test_cuda_is_used_or_refused(sequence, tmp_path):
    done = irwatch("replay", sequence, "--out", tmp_path, "--device", "cuda")
    if torch.cuda.is_available():
        assert done.returncode == 0 and "float16" in done.stderr
    else:
        assert "--device cuda" in complaint(done)


@pytest.mark.parametrize("frames", [74, 76])
def test_labels_of_the_wrong_length_are_named(sequence, tmp_path, frames):
    shutil.copy(sequence / "infrared.mp4", tmp_path)
    labels = {"exist": [0] * frames, "gt_rect": [[]] * frames}
    (tmp_path / "infrared.json").write_text(json.dumps(labels))
    assert f"infrared.json: labels {frames} frames" in complaint(irwatch("eval", tmp_path))
