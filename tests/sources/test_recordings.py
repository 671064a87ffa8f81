from pathlib import Path

import numpy as np
import pytest

from sources.errors import InputError
from sources.recordings import Recording, find_recordings, with_distinct_names

LAYOUTS = [
    "a/infrared.mp4 a/infrared.json a/visible.mp4 a/visible.json",
    "b/IR.mp4 b/IR_label.json b/RGB.mp4 b/RGB_label.json",
    "set/c/000001.jpg set/c/000002.jpg set/c/IR_label.json",
    "set/d/000001.jpg",
    "e.MP4 e_LABELS.mat e.jpg notes.txt",
]


@pytest.fixture
def tree(tmp_path):
    for name in " ".join(LAYOUTS).split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "set" / "loop").symlink_to(tmp_path)
    return tmp_path


def test_every_layout_is_found_once(tree):
    found = {
        r.name: (r.path.name, r.label_path and r.label_path.name) for r in find_recordings(tree)
    }
    assert found == {
        "a": ("infrared.mp4", "infrared.json"),
        "b": ("IR.mp4", "IR_label.json"),
        "c": ("c", "IR_label.json"),
        "d": ("d", None),
        "e": ("e.MP4", "e_LABELS.mat"),
    }


def test_a_sequence_is_named_for_its_folder_however_it_is_given(tree, monkeypatch):
    monkeypatch.chdir(tree / "b")
    for path in (".", "IR.mp4", "../b/"):
        assert [recording.name for recording in find_recordings(Path(path))] == ["b"]


def test_missing_and_empty_folders_are_named(tmp_path):
    for path, cause in ((tmp_path / "gone", "no such"), (tmp_path, "holds no videos")):
        with pytest.raises(InputError, match=cause):
            find_recordings(path)


@pytest.mark.parametrize("seed", range(20))
def test_names_never_collide(seed):
    names = np.random.default_rng(seed).choice(["a", "A", "a-2", "a-3", "a-2-2", "b"], 12).tolist()
    named = with_distinct_names([Recording(name, Path()) for name in names])
    assert len({recording.name.casefold() for recording in named}) == 12
    assert named[0].name == names[0]
