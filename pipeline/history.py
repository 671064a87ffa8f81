"""The journal's list of alerts: one row each, with the operator's verdict."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pipeline.messages import AlertMessage

KEPT_ALERTS = 200_000
TABLES = """
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY,
    alert_id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL,
    reason TEXT,
    label TEXT NOT NULL,
    confidence REAL NOT NULL,
    verdict TEXT
);
CREATE INDEX alerts_by_time ON alerts (started);
CREATE INDEX alerts_by_camera ON alerts (camera, started);
"""

Verdict = Literal["drone", "bird", "aircraft", "clutter"]
Row = dict[str, Any]

_NOTE = """
INSERT INTO alerts (alert_id, camera, started, ended, reason, label, confidence)
VALUES (:alert_id, :camera, :time, :ended, :reason, :label, :confidence)
ON CONFLICT (alert_id) DO UPDATE SET ended = :ended, reason = :reason,
    confidence = iif(label = :label, max(confidence, :confidence), confidence)
"""
_CONDITIONS = {
    "alert_id": "alert_id = :alert_id",
    "camera": "camera = :camera",
    "since": "started >= :since",
    "until": "started < :until",
    "verdict": "ifnull(verdict, 'none') = :verdict",
    "after": "(started, number) < (SELECT started, number FROM alerts WHERE number = :after)",
}


class Selection(BaseModel):
    """Which alerts to list. Times are of their starts."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    alert_id: str | None = None
    camera: str | None = None
    since: float | None = None
    until: float | None = None
    verdict: Verdict | Literal["none"] | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] | None = None  # the previous page's last `number`


def note(database: sqlite3.Connection, message: AlertMessage) -> None:
    """An alert keeps the class that it started with, and its highest confidence in that."""
    if message["replay"]:  # its time is not a time of day
        return
    reason = message.get("reason")
    ended = {"reason": reason, "ended": message["time"] if reason else None}
    database.execute(_NOTE, {**message["track"], **message, **ended})
    database.execute(
        "DELETE FROM alerts WHERE number <= (SELECT max(number) FROM alerts) - ?", [KEPT_ALERTS]
    )


def set_verdict(database: sqlite3.Connection, alert_id: str, verdict: Verdict | None) -> bool:
    """False if there is no such alert."""
    with database:
        change = "UPDATE alerts SET verdict = ? WHERE alert_id = ?"
        return database.execute(change, [verdict, alert_id]).rowcount > 0


def _read(journal: Path, query: str, values: dict[str, object]) -> list[Row]:
    """On a connection of its own, which holds up no alert."""
    with closing(sqlite3.connect(f"{journal.absolute().as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def select(journal: Path, selection: Selection, limit: int) -> list[Row]:
    """Newest first."""
    values = selection.model_dump(exclude_none=True)
    where = " AND ".join(_CONDITIONS[name] for name in values) or "1"
    query = f"SELECT * FROM alerts WHERE {where} ORDER BY started DESC, number DESC LIMIT :limit"
    return _read(journal, query, values | {"limit": limit})


def cameras(journal: Path) -> list[str]:
    return [row["camera"] for row in _read(journal, "SELECT DISTINCT camera FROM alerts", {})]
