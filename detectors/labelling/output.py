"""The --out folder: kept apart from the originals, and written so that a run can resume."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from detectors.weights import write_whole
from sources.datasets.refined import OVERLAY, Entry, Heading, read_entries, read_heading
from sources.errors import InputError

SHEET = "sheet.png"
_LOCK = ".lock"


def check_apart(folder: Path, inputs: Sequence[Path]) -> None:
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; check the path")
        if folder.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{folder}: is within the originals, {path}; change --out")
    if folder.is_dir() and not (folder / OVERLAY).exists():
        names = {entry.name for entry in folder.iterdir()}
        if names - {_LOCK, f"{OVERLAY}.partial"}:
            raise InputError(f"{folder}: holds other files; give --out a new or empty folder")


def _drop_cut_line(path: Path) -> None:
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            end = content.rfind(b"\n") + 1
        if end:
            file.truncate(end)
        else:  # only the heading, which is known to be whole
            file.seek(0, 2)
            file.write(b"\n")


class Output:
    def __init__(self, folder: Path, settings: dict[str, str | int]) -> None:
        self.folder = folder
        self.path = folder / OVERLAY
        if self.path.exists():
            begun = read_heading(folder).settings
            if changed := [f"--{key}" for key in settings if begun.get(key) != settings[key]]:
                raise InputError(
                    f"{self.path}: was begun with another {' and '.join(changed)}; "
                    "repeat the settings on its first line, or change --out"
                )
            _drop_cut_line(self.path)
        else:
            heading = Heading(
                format="irwatch-refined-labels", version=1, labelled_by="model", settings=settings
            )
            write_whole(self.path, f"{heading.model_dump_json()}\n".encode())
        self.earlier = {entry.name: entry for entry in read_entries(folder)}

    def append(self, entry: Entry) -> None:
        with self.path.open("ab") as file:
            file.write(f"{entry.model_dump_json(exclude_defaults=True)}\n".encode())

    def write_sheet(self, png: bytes) -> None:
        write_whole(self.folder / SHEET, png)


@contextmanager
def open_output(folder: Path, settings: dict[str, str | int]) -> Iterator[Output]:
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder}: another run is writing here; wait, or change --out") from error
    with held:
        yield Output(folder, settings)
