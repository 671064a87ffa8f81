import json
import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from pipeline.cli import app, common
from pipeline.evaluation.antiuav import score_antiuav
from pipeline.evaluation.distances import read_distances
from pipeline.evaluation.failures import worst_misses
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.report import Report
from sources.errors import InputError
from sources.labels import Labels
from sources.recordings import Recording
from tests.pipeline.test_evaluation import DRONE_HERE, outcome
from tests.support import simulate, write_video
from tests.support import track_record as track

BIRD_HERE = Labels.of([100, 100, 10, 10], 1)


@pytest.fixture
def clip(tmp_path):
    (tmp_path / "val").mkdir()
    video = write_video(tmp_path / "val/a.mp4", simulate(10, width=320, height=256)[0])
    return Recording("a", video, video.with_name("a_LABELS.mat"))


def words(path):
    return " ".join(re.sub(r"<[^>]*>", " ", path.read_text()).split())


def test_the_page_shows_every_kind_of_footage_and_escapes_names(clip, tmp_path):
    name = "<script>\udcff"
    (tmp_path / "clips.csv").write_text("clip,distance\na,<i>far\n")
    clips = [
        outcome(name, [([track(label="bird")], DRONE_HERE)] * 10),
        outcome("gull", [([track()], BIRD_HERE)] * 3, [1]),
    ]
    sequences = [outcome("flight", [([track()], DRONE_HERE)] * 10, [0])]
    recordings = [replace(clip, name=each.name) for each in clips + sequences]
    measures = score_halmstad(clips) | score_antiuav(sequences) | {"images": 7, "map50": 0.25}
    path = tmp_path / "report.html"
    Report(path, recordings, 25).write(measures, clips, sequences, {"Inputs": name})
    page = path.read_text()
    assert "<script" not in page and "<i>" not in page
    assert re.findall(r'(?:href|src)="(.{11})', page) == ["data:image/"] * 4
    for expected in (
        "Drones alerted 0 of 1 False alerts 1",
        "&lt;i&gt;far 2 0 of 1 1",
        "under 12 px 13 1.00 0.00",
        "missed drone 0 10 0 0 0 0 bird 3 0 0 0 0 0 nothing there",
        "State accuracy 1.00",
        "Images 7 mAP50 0.25",
        "Drone with no alert in 0.9 s &lt;script&gt;?, frame 5, 0.5 s Tracks in the cut: bird 0.90",
        "Alert on a labelled bird, open for 0.1 s gull, frame 1",
    ):
        assert expected in words(path)


def test_misses_are_ranked_by_harm():
    held, lost = [([track()], DRONE_HERE)], [([], DRONE_HERE)]
    outcomes = [
        outcome("bird", [([], BIRD_HERE)] * 50),
        outcome("blink", held + lost * 2, [0]),
        outcome("lapse", held + lost * 20 + held, [0]),
        outcome("silent", held * 3),
    ]
    ranked = [(each.outcome.name, each.frame) for each in worst_misses(outcomes)]
    assert ranked == [("silent", 1), ("lapse", 11), ("bird", 25)]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (b"clip,split,distance\nb,val\na,val,close\n", {"a-2": "close"}),
        (b"\xef\xbb\xbfclip,split,distance\r\n\r\na,val,close\r\n", {"a-2": "close"}),
        (b"about,something else\n1,2\n", {}),
        (b"", {}),
    ],
)
def test_distances_come_from_a_table_above(tmp_path, table, expected):
    clips = [Recording("a-2", tmp_path / "val/a.mp4", tmp_path / "val/a_LABELS.mat")]
    assert read_distances(clips) == {}
    (tmp_path / "clips.csv").write_bytes(table)
    assert read_distances(clips) == expected


def evaluate(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)])


@pytest.mark.parametrize("name", ["absent/report.html", "folder.html", "val/a.mp4"])
def test_a_bad_path_is_refused_before_the_scoring(clip, tmp_path, monkeypatch, name):
    monkeypatch.delattr(common, "load_models")
    (tmp_path / "folder.html").mkdir()
    error = evaluate(clip.path, "--report", tmp_path / name).exception
    assert isinstance(error, InputError) and name in str(error) and "--report" in str(error)


def test_the_command_writes_a_report_beside_its_json(clip, tmp_path, monkeypatch, models):
    monkeypatch.setattr(common, "load_models", lambda *_: models)
    path = tmp_path / "report.html"
    assert evaluate(clip.path, "--report", path).exit_code == 2 and not path.exists()
    video = clip.path.rename(clip.path.with_name("infrared.mp4"))
    labels = {"exist": [1] * 10, "gt_rect": [[-20, 120, 10, 10]] * 10}  # outside the frame
    video.with_suffix(".json").write_text(json.dumps(labels))
    done = evaluate(video, "--json", "--report", path)
    assert json.loads(done.stdout)["sequence_confusion"]["drone"]["missed"] == 10
    assert "Drone with no alert" in words(path) and "By distance" not in words(path)
