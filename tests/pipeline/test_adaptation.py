import json
import shutil
import threading
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from detectors.anchors import anchor_grid
from detectors.networks.irwt_yolo.loss import Targets
from detectors.training import figures
from detectors.training.adapting import corrected
from detectors.training.site_corpus import VERDICT_CLASSES
from detectors.weights import SHIPPED_DETECTOR, load_weights
from pipeline import history
from pipeline.adaptation.cases import Case
from pipeline.adaptation.split import divide, held_out_spans
from pipeline.cli import app, common
from pipeline.evaluation.outcome import evaluate_frames
from pipeline.evidence.store import evidence_key
from pipeline.journal import Journal
from pipeline.messages import numbered
from pipeline.mp4 import Mp4File
from pipeline.site import load_site
from sources.datasets.site import Verdict, read_excerpts
from sources.errors import InputError
from sources.labels import DRONE, UNKNOWN_CLASS, ious
from sources.simulator import SimulatedCamera
from sources.video import read_video

CAMERA = SimulatedCamera(seed=1, width=256, height=128, fps=10, birds=0)
FILMED_AT, FRAMES = 1.8e9, 180  # two crossings


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, models):
    monkeypatch.setattr(common, "stop_on_signals", threading.Event)
    monkeypatch.setattr(common, "load_models", lambda *_: models)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def watched(tmp_path_factory, models):
    """A state folder, as if irwatch were killed during a clip of two alerts: it has no paths."""
    state = tmp_path_factory.mktemp("state")
    (state / "evidence").mkdir()
    clip = state / "evidence" / f"{evidence_key('first', FILMED_AT)}.mp4"
    with closing(Mp4File(clip)) as file:
        for index in range(FRAMES):
            file.encode(CAMERA.render(index)[0], index / CAMERA.fps)
    starts = evaluate_frames("north", read_video(clip), [], models).starts
    assert len(starts) == 2
    with closing(Journal(state)) as journal:
        for start in starts:
            start["time"] += FILMED_AT
            journal.append(partial(numbered, start, "node", replay=False))
            notes = {"format": 1, "alert": start, "clip": clip.name, "clip_start": FILMED_AT}
            key = evidence_key(start["alert_id"], start["time"])
            clip.with_name(f"{key}.json").write_text(json.dumps(notes | {"path": []}))
    return state, [start["alert_id"] for start in starts]


def judged(watched, folder, *verdicts):
    state = shutil.copytree(watched[0], folder / "state")
    with closing(Journal(state)) as journal:
        for alert_id, verdict in zip(watched[1], verdicts, strict=False):
            journal.set_verdict(alert_id, verdict)
    return state


def test_from_verdicts_to_weights_that_the_site_file_names(watched, tmp_path, monkeypatch):
    state, data = judged(watched, tmp_path, "clutter", "bird"), tmp_path / "data"
    before = contents(state)
    (tmp_path / "site.yaml").write_text("state: state\nweights: [run/weights.safetensors]")
    run("make-dataset", "-c", tmp_path / "site.yaml", "--out", data, "--hold-out", 0.5)
    assert contents(state) == before

    (trained,), (held_out,) = (read_excerpts(data, split) for split in ("train", "test"))
    assert json.loads(trained.path.read_text())["boxes_labelled_by"] == "model"
    assert max(f.index for f in trained.frames()) < min(f.index for f in held_out.frames())
    for excerpt, verdict in (trained, "clutter"), (held_out, "bird"):
        (alert,) = excerpt.about.alerts
        assert alert.verdict == verdict and alert.path[0][0] < alert.started < alert.path[-1][0] - 3
        truth = CAMERA.render(round((alert.started + 2) * CAMERA.fps))[1].boxes
        assert ious(alert.box_at(alert.started + 2)[None], truth) > 0.4
        assert alert.box_at(alert.path[-1][0] + 1) is None

    monkeypatch.setattr(figures, "_FIGURES", 20)
    monkeypatch.setattr(figures, "_SKIES", 2)
    recipe = (data / "recipe.yaml").read_text().replace("batch: 8", "batch: 2\nimage_size: 128")
    (data / "recipe.yaml").write_text(recipe.replace("- {path: sim", "# "))
    run("train", data / "recipe.yaml", "--out", tmp_path / "run", "--steps", 2)
    (path,) = load_site(tmp_path / "site.yaml").weights
    old, new = load_weights(SHIPPED_DETECTOR), load_weights(path)
    changed = [name for name, was in old.parameters.items() if (new.parameters[name] != was).any()]
    assert new.graph and new.header == old.header
    assert changed and not any("running" in name for name in changed)

    scores = json.loads(run("eval", data, "--weights", path, "--json"))
    assert scores["baseline"]["site_false_alerts"] == 1 and scores["site_drones"] == 0


def test_a_journal_in_use_is_read_and_held_out_drones_are_counted(watched, tmp_path):
    state = judged(watched, tmp_path, "drone")
    with closing(Journal(state)) as journal:
        journal.set_verdict(watched[1][1], "drone")
        run("make-dataset", "--state", state, "--out", tmp_path / "data", "--hold-out", 0.5)
    shown = run("eval", tmp_path / "data", "--baseline", SHIPPED_DETECTOR)
    rows = {line.split()[0]: line.split()[1:] for line in shown.splitlines()}
    assert rows["site_drones_alerted"] == ["1", "1"] and rows["site_false_alerts"] == ["0", "0"]


@pytest.mark.parametrize(
    ("verdicts", "damage", "out", "message"),
    [
        ([], None, "data", "no alert has a verdict"),
        (["bird"], "journal.sqlite3", "data", "cannot be read"),
        (["bird"], "evidence/*.json", "data", "has no clip"),
        (["bird"], "evidence/*.mp4", "data", "a clip to train on"),
        (["bird"], None, "state/data", "within the state folder"),
        (["bird"], None, ".", "new or empty folder"),
    ],
)
def test_a_refusal_leaves_nothing_behind(watched, tmp_path, verdicts, damage, out, message):
    state = judged(watched, tmp_path, *verdicts)
    for path in state.glob(damage) if damage else []:
        path.write_bytes(b"damaged" * 100)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=message):
        run("make-dataset", "--state", state, "--out", tmp_path / out)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("seed", range(30))
def test_the_held_out_footage_is_later_and_leaves_enough_to_train_on(seed):
    rng, cases = np.random.default_rng(seed), []
    for start in np.cumsum(rng.exponential(rng.choice([0.1, 20]), rng.integers(1, 12))):
        times = start + np.arange(0, rng.choice([1, 8, 100]), 0.1)
        path = np.column_stack([times, np.ones((len(times), 4))])
        cases.append(Case("id", "north", "bird", start, Path(), 0, path))
    parts = list(divide((0, 1e4), held_out_spans(cases, 0.25)))
    assert [held_out for _, held_out in parts] in ([False], [False, True])
    assert (np.hstack([case.path[:, 0] for case in cases]) <= parts[0][0][1]).mean() > 0.35
    assert not held_out_spans(cases, 0)


def test_verdicts_change_the_teachers_answers_only_on_their_own_targets():
    assert set(VERDICT_CLASSES) == set(get_args(Verdict)) == set(get_args(history.Verdict))
    anchors, scores = torch.tensor(anchor_grid(64, 64)), torch.tensor([0.5, 0.1, 0.03, 0.01])
    wanted = {
        VERDICT_CLASSES["clutter"]: [0, 0, 0, 0],
        VERDICT_CLASSES["bird"]: [0, 0.64, 0, 0],
        VERDICT_CLASSES["aircraft"]: [0, 0, 0.48, 0.16],
        VERDICT_CLASSES["drone"]: [0.64, 0, 0, 0],
        UNKNOWN_CLASS: scores.tolist(),
    }
    corners = torch.tensor([[0.0, 0, 8, 8]] * len(wanted))
    targets = Targets(torch.arange(len(wanted)), corners, torch.tensor(list(wanted)))
    taught = scores.logit().expand(len(wanted), len(anchors), -1)
    same, forgetful = (corrected(taught, taught - drop, anchors, targets) for drop in (0, 1))
    assert np.allclose(same[:, 0], list(wanted.values()), atol=1e-5)
    assert np.allclose(same[:, 255], scores)  # the far corner
    # A made-up drone is pulled back up, but an unlabelled thing is not.
    assert forgetful[-1, 0, DRONE] > scores[DRONE] > forgetful[-1, 255, DRONE]
