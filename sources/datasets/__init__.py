"""Labelled data: Anti-UAV and Halmstad clips; YOLO, COCO and image-and-mask folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from sources.background import Background
from sources.camera_motion import CameraMotion
from sources.datasets.clips import check_length, is_halmstad, read_clip_labels
from sources.datasets.coco import read_coco
from sources.datasets.folders import choose_split, files_in, split_of, subfolders
from sources.datasets.masks import read_masks
from sources.datasets.stills import Still
from sources.datasets.yolo import YAML_SUFFIXES, read_yolo
from sources.decoding import FALLBACK_FPS
from sources.errors import InputError
from sources.images import list_images
from sources.recordings import find_recordings


def _coco_file(documents: list[Path], split: str) -> Path:
    documents = [each for each in documents if each.name.startswith("instances")] or documents
    if len(documents) == 1:
        return documents[0]
    if chosen := choose_split(documents, split):
        return chosen
    raise InputError(f"{documents[0].parent}: holds several JSON files; give the one to use")


def _open_folder(folder: Path, split: str) -> Iterator[Still] | None:
    images = folder / "images"
    if images.is_dir() and (folder / "masks").is_dir():
        return read_masks(folder, split)
    if images.is_dir() and (folder / "labels").is_dir():
        return read_yolo(images, folder / "labels", folder, split)
    # Beside its images, only its name tells a COCO file from an Anti-UAV sequence's.
    documents = [d for d in files_in(folder, ".json") if images.is_dir() or "coco" in d.name]
    if documents := documents or files_in(folder / "annotations", ".json"):
        return read_coco(_coco_file(documents, split))
    for beside in (images, folder):
        texts = {text.stem for text in files_in(beside, ".txt")}
        if texts and any(image.stem in texts for image in list_images(beside)):
            return read_yolo(beside, beside, folder, split)
    return None


def open_stills(path: Path, split: str) -> Iterator[Still] | None:
    """The `train` or `test` stills at a path, or None if it is not a still-image data set."""
    if path.is_file() and path.suffix.lower() == ".json":
        return read_coco(path)
    if path.is_file() and path.suffix.lower() in YAML_SUFFIXES:
        path = path.parent
    if not os.access(path, os.R_OK) or not path.is_dir():
        return None
    if stills := _open_folder(path, split):
        return stills
    parts = {part: _open_folder(part, split) for part in subfolders(path) if split_of(part)}
    chosen = choose_split(filter(parts.get, parts), split)
    return parts[chosen] if chosen else None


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
            # Halmstad's unlabelled frames often still show the target.
            trusted = known.complete and (len(known.boxes) or not is_halmstad(recording))
            if frame.index % every == 0 and trusted:
                yield Still(f"{recording.name}/{frame.index}", frame.image, known, behind)
        check_length(recording, labels, count)
