"""Reads alerts, their verdicts and their evidence from a state folder, changing nothing there."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from pipeline import history, journal
from pipeline.evidence.clip import LONGEST_SECONDS
from pipeline.evidence.store import FILE_NAME, FOLDER, evidence_key
from pipeline.history import Row, Selection
from sources.datasets.site import Sighting, Verdict
from sources.errors import InputError

_MOST_NEIGHBOURS = 1000
_FIRST_NOTES_SECONDS = 2.0

log = logging.getLogger("irwatch")


class _Track(BaseModel):
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Start(BaseModel):
    track: _Track


class _Notes(BaseModel):
    format: Literal[1]
    alert: _Start
    clip: Annotated[str, Field(pattern=f"^{FILE_NAME}$")]
    clip_start: FiniteFloat
    path: list[Sighting]


@dataclass
class Case:
    """One alert. Its times are Unix times."""

    alert_id: str
    camera: str
    verdict: Verdict | None
    started: float
    clip: Path
    clip_start: float
    path: np.ndarray  # rows of a time and a box, in order

    @property
    def unfinished(self) -> bool:
        """The evidence has only a path's start until its clip ends, or if irwatch was killed."""
        return bool(self.path[-1, 0] < self.started + _FIRST_NOTES_SECONDS)


@contextmanager
def _readable(path: Path) -> Iterator[Path]:
    """Even a reader would leave files beside a journal that is not in use, so that is copied."""
    if not path.is_file():
        raise InputError(
            f"{path.parent}: has no journal; give --state the folder that irwatch used"
        )
    try:
        if path.with_name(f"{path.name}-wal").exists():
            yield path
        else:
            with TemporaryDirectory(prefix="irwatch-") as scratch:
                yield Path(shutil.copyfile(path, Path(scratch) / path.name))
    except (sqlite3.Error, PermissionError) as error:
        raise InputError(f"{path}: cannot be read ({error}); check --state") from error


def _case(row: Row, state: Path) -> Case | None:
    """None if its evidence has been deleted for room, or was never whole."""
    file = state / FOLDER / f"{evidence_key(row['alert_id'], row['started'])}.json"
    try:
        notes = _Notes.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    if not (clip := file.with_name(notes.clip)).is_file():
        return None
    path = np.array(notes.path or [(row["started"] - notes.clip_start, *notes.alert.track.box)])
    path[:, 0] += notes.clip_start
    known = row["alert_id"], row["camera"], row["verdict"], row["started"]
    return Case(*known, clip, notes.clip_start, path)


def read_cases(state: Path, latest: int) -> list[Case]:
    """The latest alerts with verdicts, and any others that their clips may show. Oldest first."""
    with _readable(state / journal.FILE) as file:
        selections = (Selection(verdict=verdict) for verdict in get_args(Verdict))
        rows = [row for each in selections for row in history.select(file, each, latest)]
        rows = sorted(rows, key=lambda row: row["started"])[-latest:]
        if not rows:
            raise InputError(f"{state}: no alert has a verdict; give some in the console's Review")
        cases = {row["alert_id"]: case for row in rows if (case := _case(row, state))}
        if not cases:
            raise InputError(
                f"{state / FOLDER}: has no clip of any alert with a verdict; "
                "check `evidence_gb` in the site file, and judge newer alerts"
            )
        if lost := len(rows) - len(cases):
            log.warning("%d of %d alerts with verdicts have no clip any more", lost, len(rows))
        seen = {row["alert_id"] for row in rows}
        for camera, start in {(case.camera, case.clip_start) for case in cases.values()}:
            since, until = start - LONGEST_SECONDS, start + 2 * LONGEST_SECONDS
            around = Selection(camera=camera, since=since, until=until)
            for row in history.select(file, around, _MOST_NEIGHBOURS):
                if row["alert_id"] not in seen and (case := _case(row, state)):
                    case.verdict = None  # if it has one, it is too old to be among the latest
                    cases[case.alert_id] = case
                seen.add(row["alert_id"])
    return sorted(cases.values(), key=lambda case: case.started)
