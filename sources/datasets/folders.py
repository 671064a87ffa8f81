"""Finds a data set's splits, and the images in them."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from sources.errors import InputError
from sources.images import IMAGE_SUFFIXES, visible_entries
from sources.recordings import MAX_DEPTH
from sources.text import read_lines

_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation|val)?(?![a-z])")
_STAND_INS = {"train": ["train"], "test": ["test", "val"]}

log = logging.getLogger("irwatch")


def split_of(path: Path) -> str | None:
    """From names such as `valid`, `train2017` and `instances_test.json`."""
    match = _SPLIT.search(path.name.lower())
    return match[1] if match else None


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.is_dir()]


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    entries = visible_entries(folder) if folder.is_dir() else []
    return [entry for entry in entries if entry.suffix.lower() in suffixes and not entry.is_dir()]


def choose_split(entries: Iterable[Path], split: str) -> Path | None:
    """The file or folder that is named for a split, or None where none is named for any."""
    named = [entry for entry in entries if split_of(entry)]
    if not named:
        return None
    for wanted in _STAND_INS.get(split, [split]):
        found = [entry for entry in named if split_of(entry) == wanted]
        found = [entry for entry in found if entry.stem.lower() == wanted] or found
        if len(found) > 1:
            raise InputError(f"{found[0]}: is for {wanted}, as is {found[1].name}; rename one")
        if found:
            return found[0]
    raise InputError(
        f"{named[0].parent}: has {named[0].name}, but nothing named "
        f"{' or '.join(_STAND_INS.get(split, [split]))}; add that split"
    )


def files_by_name(folder: Path, suffixes: Iterable[str], depth: int = MAX_DEPTH) -> dict[str, Path]:
    """Those in and below a folder. A name is the path from it, without the suffix."""
    files: dict[str, Path] = {}
    for path in files_in(folder, *suffixes):
        if files.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: has the name of {files[path.stem].name}; rename one")
    for below in subfolders(folder) if depth else []:
        found = files_by_name(below, suffixes, depth - 1)
        files |= {f"{below.name}/{name}": path for name, path in found.items()}
    return files


def _listed(listing: Path, images: dict[str, Path], folder: Path) -> dict[str, Path]:
    """A line is a name, or a path from any machine that ends in one."""
    chosen = {}
    for where, line in read_lines(listing):
        path = PureWindowsPath(line)  # it takes both kinds of slash
        parts = (path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path).parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if (name := next((each for each in endings if each in images), None)) is None:
            raise InputError(f"{where}: {folder} has no image {line!r}; add it, or delete the line")
        chosen[name] = images[name]
    if not chosen:
        raise InputError(f"{listing}: is empty; list an image on each line")
    return chosen


def paired(
    images: Path, labels: Path, suffixes: Iterable[str], lists: Iterable[Path], split: str
) -> tuple[dict[str, Path], dict[str, Path], dict[str, Path]]:
    """By name: the split's images, all the images beside them, and the label files."""
    if part := choose_split(subfolders(images), split):
        images, labels, lists = part, labels / part.name, []
    if not labels.is_dir():
        raise InputError(f"{labels}: no such folder; put the labels of {images} in it")
    if not (found := files_by_name(images, IMAGE_SUFFIXES)):
        raise InputError(f"{images}: holds no images; add them")
    listing = choose_split(lists, split)
    chosen = _listed(listing, found, images) if listing else found
    return chosen, found, files_by_name(labels, suffixes)


def warn_of_orphans(labels: dict[str, Path], images: dict[str, Path]) -> None:
    if orphans := [path for name, path in labels.items() if name not in images]:
        others = f", as are {len(orphans) - 1} more" if len(orphans) > 1 else ""
        log.warning("%s: no image has its name, so it is left out%s", orphans[0], others)
