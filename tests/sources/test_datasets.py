import json

import cv2
import numpy as np
import pytest

from sources.datasets import clip_stills, open_stills
from sources.datasets.antiuav import read_antiuav
from sources.datasets.halmstad import read_halmstad
from sources.errors import InputError
from sources.labels import CLASSES, UNKNOWN_CLASS


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name in "ab":
        cv2.imwrite(str(tmp_path / "images" / f"{name}.png"), np.zeros((50, 100), np.uint8))
    return tmp_path


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_antiuav_absent_and_unboxed_targets(tmp_path):
    document = {"exist": [1, 0, 0, 1, 1], "gt_rect": [[-2, 2, 3, 4], [], [0] * 4, [], [0] * 4]}
    labels = read_antiuav(write(tmp_path / "a.json", "\ufeff" + json.dumps(document)))
    assert [each.boxes.tolist() for each in labels] == [[[-2, 2, 3, 4]], [], [], [], []]
    assert [each.complete for each in labels] == [True, True, True, False, False]


@pytest.mark.parametrize(
    "document",
    [{"res": [[1, 2, 3, 4]]}, {"gt_rect": [1, 2, 3, 4]}, {"exist": [1], "gt_rect": [[]]}],
)
def test_antiuav_first_box_only_is_unlabelled(tmp_path, document):
    assert read_antiuav(write(tmp_path / "a.json", json.dumps(document))) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 100_000,
        '{"exist": [1, 1], "gt_rect": [[1, 2, 3, 4]]}',
        '{"exist": [1, 1], "gt_rect": [[1, 2, 3], []]}',
        '{"exist": [1, 1], "gt_rect": [[1, 2, 3, NaN], []]}',
        '{"exist": [1, "no"], "gt_rect": [[], []]}',
    ],
    ids=len,
)
def test_bad_label_files_are_named(tmp_path, text):
    for read in (read_antiuav, read_halmstad):
        with pytest.raises(InputError, match="labels"):
            read(write(tmp_path / "labels", text))


def test_clips_give_every_nth_frame(sequence):
    assert [still.name for still in clip_stills(sequence, 30)] == [
        f"flight/{n}" for n in (0, 30, 60)
    ]


def test_halmstad_boxes_become_zero_based(real_data):
    labels = read_halmstad(real_data / "halmstad/train/IR_BIRD_072_LABELS.mat")
    assert len(labels) == 301
    assert labels[0].boxes.tolist() == [[43, 94, 11, 11], [64, 78, 12, 11]]
    assert [CLASSES[kind] for kind in labels[0].classes] == ["bird", "bird"]


@pytest.mark.parametrize(
    "line", ["0 0.5 0.5 0.1 0.2", "\ufeff0 0.5 0.5 0.1 0.2\r\n\r\n", " 0.0\t.5\t.5\t1e-1\t0.2 \n"]
)
@pytest.mark.parametrize(
    "names", [("classes.txt", "Bird\r\nUAV\r\n"), ("data.yaml", "names: {0: bird, 1: drone}")]
)
def test_yolo_as_people_save_it(folder, line, names):
    write(folder / "labels/a.txt", line)
    write(folder / names[0], names[1])
    first, second = open_stills(folder, "train")
    assert first.labels.boxes.tolist() == [[45, 20, 10, 10]]
    assert CLASSES[first.labels.classes[0]] == "bird"
    assert len(second.labels.boxes) == 0


@pytest.mark.parametrize("line", ["0 0,5 0,5 0,1 0,2", "0 50 25 10 10", "9 .5 .5 .1 .1", "0 .5"])
def test_yolo_mistakes_name_the_line(folder, line):
    write(folder / "labels/a.txt", f"\n{line}")
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        list(open_stills(folder, "train"))


def test_coco_boxes_and_polygons(folder):
    outline = [10.5, 10.5, 19.5, 10.5, 19.5, 14.5, 10.5, 14.5]
    document = {
        "categories": [{"id": 7, "name": "UAV"}],
        "images": [{"id": 3, "file_name": "b.png"}],
        "annotations": [
            {"image_id": 3, "category_id": 7, "bbox": [10, 10, 10, 5], "segmentation": [outline]}
        ],
    }
    write(folder / "instances.json", json.dumps(document))
    (still,) = open_stills(folder, "train")
    assert still.labels.classes.tolist() == [0]
    assert cv2.boundingRect(still.labels.mask.astype(np.uint8)) == (10, 10, 10, 5)
    write(folder / "instances.json", json.dumps(document | {"categories": []}))
    with pytest.raises(InputError, match=r"instances\.json"):
        list(open_stills(folder, "train"))


@pytest.mark.parametrize(("on", "fringe"), [(255, 0), (255, 100), (1, 0)])
def test_masks_and_their_split(folder, on, fringe):
    mask = np.zeros((50, 100), np.uint8)
    mask[9:14, 19:25], mask[10:13, 20:24] = fringe, on
    (folder / "masks").mkdir()
    cv2.imwrite(str(folder / "masks/b.png"), mask)
    write(folder / "img_idx/test.txt", "b\r\n")
    write(folder / "img_idx/train.txt", "a")
    (still,) = open_stills(folder, "test")
    assert still.labels.boxes.tolist() == [[20, 10, 4, 3]]
    assert still.labels.classes.tolist() == [UNKNOWN_CLASS]
    with pytest.raises(InputError, match="masks: has nothing named a"):
        list(open_stills(folder, "train"))
