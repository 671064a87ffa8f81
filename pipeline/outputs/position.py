"""How far one output has got in the journal, kept across restarts."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from detectors.weights import write_whole

FORMAT = 1

_REMEMBERED_JOURNALS = 16  # one in memory, during a full disk, must not displace the real one

log = logging.getLogger(__name__)


class Position:
    def __init__(self, path: Path, journal: str, seq_at_start: int) -> None:
        """A new output begins with this run, and is not sent the site's whole history."""
        self._path, self._saved = path, ""
        self._places: dict[str, int] = {journal: seq_at_start}
        try:
            stored = json.loads(path.read_bytes())["places"]
            self._places = {name: int(seq) for name, seq in stored.items()}
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            log.warning("%s: cannot be read, so its output goes on from now", path)
        # A journal that was restored from a backup is behind the place in it.
        self.set(journal, min(self.get(journal), seq_at_start))
        self.save()

    def get(self, journal: str) -> int:
        return self._places.get(journal, 0)

    def set(self, journal: str, seq: int) -> None:
        others = [each for each in self._places.items() if each[0] != journal]
        self._places = dict([*others[-_REMEMBERED_JOURNALS:], (journal, seq)])

    def save(self) -> None:
        """If the disk refuses, a restart sends some messages twice, and loses none."""
        text = json.dumps({"format": FORMAT, "places": self._places})
        if text != self._saved:
            with suppress(OSError):
                write_whole(self._path, text.encode())
                self._saved = text
