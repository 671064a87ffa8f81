"""The evidence folder: its file names, and its bound on disk use."""

import hashlib
import os
import re
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

FOLDER = "evidence"
FILE_NAME = r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{12}\.(?:json|snapshot\.jpg|crop\.png|mp4)"
PARTIAL = ".part"
RESERVE = 512 * 2**20  # left free on the disk; a full journal takes about 200 MB

_BLOCK = 4096


class NoRoom(OSError):
    pass


def evidence_key(alert_id: str, started: float) -> str:
    """What an alert's files are named. Keys sort by time, and hold none of the user's text."""
    digest = hashlib.sha256(alert_id.encode(errors="replace")).hexdigest()
    return f"{datetime.fromtimestamp(started, UTC):%Y%m%dT%H%M%SZ}-{digest[:12]}"


class Store:
    """Makes room by deleting the oldest alerts' files. Any thread may use it."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self._max_bytes = folder, max_bytes
        self._sizes: dict[str, dict[str, int]] = {}  # by key, oldest first, then by name
        self._total = 0
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._counted = False

    def _count_files(self) -> None:
        """At first use, so that a large folder does not delay the start."""
        for entry in sorted(os.scandir(self.folder), key=lambda entry: entry.name):
            if re.fullmatch(FILE_NAME, entry.name):
                self._account(entry.name, entry.stat(follow_symlinks=False).st_size)
            elif re.fullmatch(FILE_NAME + re.escape(PARTIAL), entry.name):
                Path(entry).unlink()
        self._counted = True

    def _account(self, name: str, size: int) -> None:
        sizes, size = self._sizes.setdefault(_key(name), {}), size + -size % _BLOCK
        self._total += size - sizes.get(name, 0)
        sizes[name] = size

    def reserve(self, name: str, size: int) -> None:
        """Let a file grow to this size, or raise `NoRoom` with nothing deleted."""
        with self._lock:
            self.folder.mkdir(parents=True, exist_ok=True)
            if not self._counted:
                self._count_files()
            growth = size + -size % _BLOCK - self._sizes.get(_key(name), {}).get(name, 0)
            if growth > 0:
                short = RESERVE + growth - shutil.disk_usage(self.folder).free
                self._delete_oldest(max(short, self._total + growth - self._max_bytes), _key(name))
            self._account(name, size)

    def _delete_oldest(self, excess: int, sparing: str) -> None:
        doomed = []
        for key, sizes in self._sizes.items():
            if excess <= 0:
                break
            if key != sparing and key not in self._held:
                doomed.append(key)
                excess -= sum(sizes.values())
        if excess > 0:
            raise NoRoom(
                f"no room within `evidence_gb`, with {RESERVE >> 20} MiB left for the journal"
            )
        for key in doomed:
            for name, size in self._sizes.pop(key).items():
                self._total -= size
                (self.folder / name).unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        self.reserve(name, len(content))
        partial = self.folder / (name + PARTIAL)
        try:
            partial.write_bytes(content)
            partial.replace(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def growing(self, name: str) -> Iterator[Path]:
        """For a file that is written bit by bit, and must not be deleted meanwhile."""
        path = self.folder / name
        with self._lock:
            self._held[_key(name)] += 1
        try:
            yield path
        finally:
            with self._lock:
                self._held -= Counter([_key(name)])
                if path.exists():
                    self._account(name, path.stat().st_size)
                elif name in self._sizes.get(_key(name), ()):
                    self._account(name, 0)
                    path.with_name(name + PARTIAL).unlink(missing_ok=True)


def _key(name: str) -> str:
    return name.partition(".")[0]
