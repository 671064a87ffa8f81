"""How far away each clip's target is, from a `clips.csv` such as Halmstad's."""

import csv
import io
import logging
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sources.datasets.clips import is_halmstad
from sources.errors import InputError
from sources.recordings import Recording
from sources.text import read_text

_DELIMITERS = ",;\t"  # a spreadsheet's depends on its language

log = logging.getLogger("irwatch")


def _read_table(folder: Path) -> dict[str, str]:
    path = folder / "clips.csv"
    if not path.is_file():
        return {}
    text = read_text(path)
    try:
        for delimiter in _DELIMITERS:
            rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for row in rows:  # a title may come before the headings
                headings = [cell.strip().lower() for cell in row]
                if {"clip", "distance"} <= set(headings):
                    cells = (dict(zip(headings, map(str.strip, row), strict=False)) for row in rows)
                    return {c["clip"]: c.get("distance", "") for c in cells if c.get("clip")}
    except csv.Error as error:
        raise InputError(f"{path}: not CSV ({error}); fix it or move it away") from error
    # Not an error: a file of this name further up may be about something else.
    log.warning("%s: ignored; for distances it needs the columns clip and distance", path)
    return {}


def read_distances(recordings: Iterable[Recording]) -> dict[str, str]:
    """By recording name, from the nearest table that lists it."""
    table, distances = cache(_read_table), {}
    for each in recordings:
        if each.label_path is None:
            continue
        folders = each.label_path.absolute().parents
        clip = each.path.stem if is_halmstad(each) else folders[0].name  # `name` may have a -2
        listed = (table(folder).get(clip) for folder in (*folders, *folders[0].resolve().parents))
        if distance := next(filter(None, listed), None):
            distances[each.name] = distance
    return distances
