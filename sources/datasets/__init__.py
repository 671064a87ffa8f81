"""Labelled data: Anti-UAV and Halmstad clips; YOLO, COCO and image-and-mask folders."""

from collections.abc import Iterator
from pathlib import Path

from sources.background import Background
from sources.camera_motion import CameraMotion
from sources.datasets.clips import check_length, is_halmstad, read_clip_labels
from sources.datasets.coco import read_coco
from sources.datasets.masks import read_masks
from sources.datasets.stills import Still
from sources.datasets.yolo import read_yolo
from sources.decoding import FALLBACK_FPS
from sources.errors import InputError
from sources.labels import as_boxes
from sources.recordings import find_recordings


def open_stills(path: Path, split: str) -> Iterator[Still] | None:
    """The `train` or `test` stills at a path, or None if it is not a still-image data set."""
    if path.suffix.lower() == ".json" and path.is_file():
        return read_coco(path)
    if not (path / "images").is_dir():
        return None
    if (path / "masks").is_dir():
        return read_masks(path, split)
    if (path / "labels").is_dir():
        return read_yolo(path, split)
    documents = sorted(path.glob("*.json"))
    if len(documents) > 1:
        raise InputError(f"{path}: holds several JSON files; give the path of the one to use")
    return read_coco(documents[0]) if documents else None


def clip_stills(path: Path, every: int, backgrounds: bool = False) -> Iterator[Still]:
    """Every Nth fully labelled frame of the labelled recordings under a path."""
    for recording in find_recordings(path):
        labels = read_clip_labels(recording)
        if labels is None:
            continue
        count, camera, background, behind = 0, CameraMotion(), Background(), None
        for frame in recording.frames(FALLBACK_FPS):
            count += 1
            if frame.index >= len(labels):
                continue
            known = labels[frame.index]
            if backgrounds:
                turned = camera.step(frame.image, frame.time, known.boxes)
                behind = background.behind(frame.image, frame.time, turned)
                background.learn(frame.image, frame.time, as_boxes([]))
            # Halmstad's unlabelled frames often still show the target.
            trusted = known.complete and (len(known.boxes) or not is_halmstad(recording))
            if frame.index % every == 0 and trusted:
                yield Still(f"{recording.name}/{frame.index}", frame.image, known, behind)
        check_length(recording, labels, count)
