"""Finds the recordings under a path: videos, image folders and Anti-UAV sequences."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from sources.errors import InputError
from sources.frame import Frame
from sources.images import IMAGE_SUFFIXES, list_images, read_images, visible_entries
from sources.video import VIDEO_SUFFIXES, read_video

MAX_DEPTH = 8

_SEQUENCE_VIDEOS = ("infrared", "ir")
_SEQUENCE_LABELS = ("infrared.json", "ir_label.json")


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path  # a video file or a folder of images
    label_path: Path | None = None  # Anti-UAV's JSON or Halmstad's MAT

    def frames(self, fps: float) -> Iterator[Frame]:
        """`fps` is the clock of an image folder; a video has its own."""
        if self.path.is_dir():
            return read_images(list_images(self.path), fps)
        return read_video(self.path)


def _folder_name(folder: Path) -> str:
    return Path(os.path.abspath(folder)).name  # noqa: PTH100 - a link keeps its own name


def _sequence_labels(folder: Path) -> Path | None:
    return next((e for e in visible_entries(folder) if e.name.lower() in _SEQUENCE_LABELS), None)


def _video(path: Path) -> Recording:
    if path.stem.lower() in _SEQUENCE_VIDEOS:
        return Recording(_folder_name(path.parent), path, _sequence_labels(path.parent))
    labels = path.with_name(f"{path.stem}_LABELS.mat")
    return Recording(path.stem, path, labels if labels.exists() else None)


def _search(folder: Path, ancestors: tuple[Path, ...]) -> list[Recording]:
    if folder.resolve() in ancestors:  # a link back up the tree
        return []
    if len(ancestors) > MAX_DEPTH:
        raise InputError(f"{folder}: more than {MAX_DEPTH} folders deep; give a folder further in")
    entries = visible_entries(folder)
    videos = [e for e in entries if e.suffix.lower() in VIDEO_SUFFIXES and not e.is_dir()]
    if any(video.stem.lower() in _SEQUENCE_VIDEOS for video in videos):
        videos = [video for video in videos if video.stem.lower() not in ("visible", "rgb")]
    found = [_video(video) for video in videos]
    # Pictures beside videos are thumbnails, unless they outnumber the videos.
    if sum(entry.suffix.lower() in IMAGE_SUFFIXES for entry in entries) > len(videos):
        found.append(Recording(_folder_name(folder), folder, _sequence_labels(folder)))
    for entry in entries:
        if entry.is_dir():
            found += _search(entry, (*ancestors, folder.resolve()))
    return found


def find_recordings(path: Path) -> list[Recording]:
    if path.is_file():
        return [_video(path)]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder; check the path")
    found = _search(path, ())
    if not found:
        raise InputError(f"{path}: holds no videos or images; give a folder that does")
    return found


def with_distinct_names(recordings: Sequence[Recording]) -> list[Recording]:
    """A repeated name gets -2, -3 and so on. Case is ignored, as on some file systems."""
    own = {recording.name.casefold() for recording in recordings}
    numbers: dict[str, Iterator[int]] = {}
    named = []
    for recording in recordings:
        key, name = recording.name.casefold(), recording.name
        if key in numbers:
            name = next(f"{name}-{n}" for n in numbers[key] if f"{key}-{n}" not in own)
        numbers.setdefault(key, count(2))
        named.append(replace(recording, name=name))
    return named
