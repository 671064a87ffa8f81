"""Label files as people have them: each loads right, or its fault is named by file and line."""

import json

import cv2
import numpy as np
import pytest

from pipeline.evaluation.distances import read_distances
from sources.datasets import open_stills
from sources.errors import InputError
from sources.labels import UNKNOWN_CLASS
from sources.recordings import Recording

LINE, BOX, BIRD = "0 0.5 0.5 0.1 0.2", [45, 20, 10, 10], 1
MASK = np.zeros((50, 100), np.uint8)
MASK[20:30, 45:55] = 255


def lay_out(root, files):
    """None is a blank image. Text is saved as Windows would."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, np.ndarray):
            cv2.imwrite(str(path), 0 * MASK if content is None else content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            path.write_text(text, "utf-8-sig", newline="\r\n")
    return root


def load(path, split="train"):
    return {
        still.name: [
            [*box, kind]
            for box, kind in zip(still.labels.boxes.round(3), still.labels.classes, strict=True)
        ]
        for still in open_stills(path, split)
    }


def coco(name="a.png", image=(), **annotation):
    return {
        "images": [{"id": 1, "file_name": name, "width": 100, "height": 50, **dict(image)}],
        "categories": [{"id": 0, "name": "things"}, {"id": 5, "name": "Birds"}],
        "annotations": [{"image_id": "1", "category_id": 5, "bbox": BOX, **annotation}],
    }


def yolo(images, labels, **names):
    files = {f"{images[0]}/a.png": None, f"{images[1]}/b.png": None}
    return files | {f"{labels[0]}/a.txt": LINE, f"{labels[1]}/b.txt": LINE} | names


YAML = {"data.yaml": "train: /content/elsewhere\nnames: [bird, person, drone]"}
LAYOUTS = {
    "ultralytics": yolo(["images/train", "images/val"], ["labels/train", "labels/val"], **YAML),
    "roboflow": yolo(["train/images", "valid/images"], ["train/labels", "valid/labels"], **YAML),
    "lists": yolo(["images"] * 2, ["labels"] * 2, **{"obj.names": "bird\nfixed wing\n"})
    | {"train.txt": "C:\\data\\images\\a.png\n", "val.txt": "./images/b.png\n\n"},
    "labelimg": yolo(["train", "test"], ["train", "test"], **{"classes.txt": "Bird\nUAV"}),
    "coco": {"train2017/a.png": None, "annotations/instances_train2017.json": coco()}
    | {"val2017/b.png": None, "annotations/instances_val2017.json": coco("b.png")},
    "roboflow coco": {"train/a.png": None, "train/_annotations.coco.json": coco()}
    | {"test/b.png": None, "test/_annotations.coco.json": coco("D:\\set\\b.png")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_layouts_keep_their_splits_apart(tmp_path, layout):
    lay_out(tmp_path, LAYOUTS[layout])
    assert load(tmp_path, "train") == {"a": [[*BOX, BIRD]]}
    assert load(tmp_path, "test") == {"b": [[*BOX, BIRD]]}


@pytest.mark.parametrize("part", ["valid", "data.yaml"])
def test_a_part_of_a_data_set_has_its_class_names(tmp_path, part):
    assert load(lay_out(tmp_path, LAYOUTS["roboflow"]) / part, "test") == {"b": [[*BOX, BIRD]]}


FLAT = {"images/a.png": None, "labels/a.txt": LINE}
MASKS = {"images/a.png": None, "masks/a_mask.png": MASK}
IMAGE = {"images/a.png": None}


@pytest.mark.parametrize(
    ("files", "targets"),
    [
        (FLAT | {"labels/a.txt": ""}, []),
        (FLAT | {"labels/a.txt": f"{LINE} 0.93\n{LINE}"}, [[*BOX, 0]]),
        (FLAT | {"labels/a.txt": "0 .45 .4 .55 .4 .55 .6"}, [[*BOX, 0]]),
        (FLAT | {"labels/a.txt": "0 1 0 0.1 0.2"}, [[95, 0, 5, 5, 0]]),
        (FLAT | {"classes.txt": "clutter\ndrone"}, []),
        (FLAT | {"labels/classes.txt": "Target"}, [[*BOX, UNKNOWN_CLASS]]),
        (FLAT | {"set.yml": "names:\n  1: drone\n  0: Aeroplane"}, [[*BOX, 2]]),
        (IMAGE | {"c.json": coco(bbox=[-5, 45, 10, 10])}, [[0, 45, 5, 5, BIRD]]),
        (IMAGE | {"c.json": coco(segmentation={"counts": "x"})}, [[*BOX, BIRD]]),
        (MASKS | {"img_idx/train_SET.txt": "images\\a.png \n\n"}, [[*BOX, UNKNOWN_CLASS]]),
        (
            MASKS | {"masks/a_mask.png": MASK // 255 + np.roll(MASK // 85, 20, 1)},
            [[*BOX, UNKNOWN_CLASS], [65, 20, 10, 10, UNKNOWN_CLASS]],
        ),
    ],
)
def test_other_forms_load_right(tmp_path, files, targets):
    assert load(lay_out(tmp_path, files)) == {"a": targets}


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (FLAT | {"classes.txt": "\nperson"}, r"classes\.txt, line 2 \(used in .*a\.txt, line 1"),
        (FLAT | {"data.yaml": "nc: 1\nnames:\n- car"}, r"data\.yaml, line 3"),
        (FLAT | {"data.yaml": "names:\n\t- drone"}, r"data\.yaml, line 2"),
        (FLAT | {"data.yaml": "nc: 1\nnames: drone"}, r"data\.yaml, line 2"),
        (FLAT | YAML | {"classes.txt": "drone"}, r"data\.yaml, line 2.*classes\.txt, line 1"),
        (FLAT | {"classes.txt": ""}, r"classes\.txt: is empty"),
        (FLAT | {"labels/a.txt": "\n0 .5 nan .1 .1"}, r"a\.txt, line 2"),
        (FLAT | {"labels/a.txt": "\n0 .5 .5 -.1 .1"}, r"a\.txt, line 2"),
        (FLAT | {"labels/a.txt": b"\n\xe9"}, r"a\.txt: not UTF-8 text, at line 2"),
        (FLAT | {"train.txt": "a.png\nb.png"}, r"train\.txt, line 2"),
        ({"images/val/a.png": None, "labels/val/a.txt": ""}, "nothing named train"),
        ({"images/train/a.png": None, "labels/a.txt": LINE}, "labels/train: no such folder"),
        (MASKS | {"img_idx/train.txt": "a\n\nb"}, r"train\.txt, line 3"),
        (MASKS | {"img_idx/train.txt": ""}, r"train\.txt: is empty"),
        (IMAGE | {"c.json": ""}, r"c\.json, line 1"),
        (IMAGE | {"c.json": coco("b.png")}, r"c\.json, images\[0\]"),
        (IMAGE | {"c.json": coco(image={"width": 640})}, r"c\.json, images\[0\]"),
        (IMAGE | {"c.json": coco(category_id=0)}, r"c\.json, categories\[0\]"),
        (IMAGE | {"c.json": coco(category_id=1)}, r"c\.json, annotations\[0\]"),
        (IMAGE | {"c.json": coco(image_id=2)}, r"c\.json, annotations\[0\]"),
        (IMAGE | {"c.json": coco(bbox=[1, 2, 3])}, r"c\.json, annotations\[0\]\.bbox"),
        (IMAGE | {"c.json": coco(bbox=[0.5, 0.5, 0.1, 0.1])}, r"c\.json, annotations\[0\]"),
        (IMAGE | {"c.json": coco(segmentation=[[1, 2, 3]])}, r"c\.json, annotations\[0\]"),
    ],
)
def test_faults_are_named_by_file_and_line(tmp_path, files, place):
    with pytest.raises(InputError, match=place):
        load(lay_out(tmp_path, files))


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (FLAT | {"labels/b.txt": LINE}, "b.txt: no image"),
        (FLAT | {"labels/a.txt": f"{LINE}\n0 1.3 .5 .1 .1"}, "a.txt, line 2"),
        (FLAT | {"labels/a.txt": f"{LINE}\n0 .2 .2 0 0"}, "a.txt, line 2"),
        (MASKS | {"masks/b.png": MASK}, "b.png: no image"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, caplog, files, place):
    assert [target[:4] for target in load(lay_out(tmp_path, files))["a"]] == [BOX]
    assert place in caplog.text


@pytest.mark.parametrize("delimiter", ",;\t")
def test_distances_as_spreadsheets_save_them(tmp_path, delimiter):
    rows = "Our clips\n\nClip,note,Distance\n,,\nx,, close\ny".replace(",", delimiter)
    lay_out(tmp_path, {"clips.csv": rows})
    clips = [Recording(n, tmp_path / f"{n}.mp4", tmp_path / f"{n}_LABELS.mat") for n in "xy"]
    assert read_distances(clips) == {"x": "close"}
