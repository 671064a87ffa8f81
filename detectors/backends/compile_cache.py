"""Compiled networks kept on disk, since compiling takes most of a start.

OpenVINO's own cache needs the graph to be read and sized before a look-up, which is half of the
cost, and never deletes anything. Whatever goes wrong here, the network is just compiled again.
"""

import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

import numpy as np
import platformdirs

MAX_BYTES = 200e6

_COUNT = "count"


def _folder() -> Path:
    with suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path("irwatch")).is_absolute():
            return folder / "compiled"
    raise OSError("this user has no home folder")


def holds_any(prefix: str) -> bool:
    with suppress(OSError):
        return any(_folder().glob(f"{prefix}*"))
    return False


def load(name: str) -> dict[str, np.ndarray] | None:
    try:
        path = _folder() / name
        with zipfile.ZipFile(path) as archive:  # reading a member whole checks its CRC
            names = archive.namelist()
            arrays = {Path(each).stem: np.load(io.BytesIO(archive.read(each))) for each in names}
        if arrays.pop(_COUNT) != len(arrays):  # no CRC covers the list of members
            return None
    except Exception:  # damage to an archive shows as errors of many kinds
        return None
    with suppress(OSError):
        os.utime(path)
    return arrays


def store(name: str, arrays: dict[str, np.ndarray]) -> None:
    """Then deletes the entries that have been unused for longest, down to `MAX_BYTES`."""
    with suppress(OSError):
        folder = _folder()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, partial = mkstemp(dir=folder)  # several processes may start together
        try:
            with os.fdopen(descriptor, "wb") as file:
                np.savez(file, allow_pickle=False, **arrays | {_COUNT: np.array(len(arrays))})
            Path(partial).replace(folder / name)
        finally:
            Path(partial).unlink(missing_ok=True)
        total = 0
        for path in sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns):
            total += path.stat().st_size
            if total > MAX_BYTES:
                path.unlink()
