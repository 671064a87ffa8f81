"""The numbered record of alert messages, in SQLite."""

import json
import logging
import sqlite3
import uuid
from collections import deque
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.messages import AlertMessage, CatchUpReply
from sources.errors import InputError

FORMAT = 1
KEPT_MESSAGES = 200_000
PAGE = 500

_UNSAVED_MESSAGES = 10_000
_TABLES = """
CREATE TABLE identity (journal TEXT NOT NULL);
CREATE TABLE messages (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE open_alerts (alert_id TEXT PRIMARY KEY, last_message TEXT NOT NULL);
"""

log = logging.getLogger(__name__)


class Journal:
    """Used by one thread at a time. Messages that the disk refuses wait in memory."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "journal.sqlite3"
        self.problem: str | None = None
        self._unsaved: deque[AlertMessage] = deque(maxlen=_UNSAVED_MESSAGES)
        self._lock = FileLock(folder / "journal.lock", thread_local=False)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self._open()
        except Timeout as error:
            raise InputError(f"{folder}: another irwatch uses it; give another --state") from error
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise InputError(f"{self.path}: cannot be used ({error}); change --state") from error

    def _open(self) -> None:
        self._database = database = sqlite3.connect(self.path, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise sqlite3.DatabaseError("a newer irwatch wrote it")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if version == 0:
            database.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT};")
            database.execute("INSERT INTO identity VALUES (?)", [uuid.uuid4().hex])
            database.commit()
        self.id: str = database.execute("SELECT journal FROM identity").fetchone()[0]
        self.seq: int = database.execute("SELECT max(seq) FROM messages").fetchone()[0] or 0

    def append(self, message: AlertMessage) -> None:
        """`message` must be numbered `seq + 1`."""
        self.seq = message["seq"]
        self._unsaved.append(message)
        self.flush()

    def flush(self) -> None:
        if not self._unsaved:
            return
        try:
            with self._database:
                for message in self._unsaved:
                    self._insert(message)
                expired = self.seq - KEPT_MESSAGES
                self._database.execute("DELETE FROM messages WHERE seq <= ?", [expired])
        except sqlite3.Error as error:
            if self.problem is None:
                log.error("%s: %s; alerts go on, and are saved when it mends", self.path, error)
            self.problem = str(error)
        else:
            self._unsaved.clear()
            self.problem = None

    def _insert(self, message: AlertMessage) -> None:
        body, alert = json.dumps(message), message["alert_id"]
        self._database.execute("INSERT INTO messages VALUES (?, ?)", [message["seq"], body])
        if message["event"] == "end":
            self._database.execute("DELETE FROM open_alerts WHERE alert_id = ?", [alert])
        else:
            self._database.execute("REPLACE INTO open_alerts VALUES (?, ?)", [alert, body])

    def left_open(self) -> list[AlertMessage]:
        """The last message of each alert that has no end."""
        rows = self._database.execute("SELECT last_message FROM open_alerts ORDER BY rowid")
        return [json.loads(body) for (body,) in rows]

    def page(self, since: int) -> CatchUpReply:
        since = min(since, self.seq)
        query = "SELECT body FROM messages WHERE seq > ? ORDER BY seq LIMIT ?"
        messages = [json.loads(body) for (body,) in self._database.execute(query, [since, PAGE])]
        messages = messages or [each for each in self._unsaved if each["seq"] > since][:PAGE]
        expired = messages[0]["seq"] - since - 1 if messages else 0
        return {"journal": self.id, "seq": self.seq, "expired": expired, "messages": messages}

    def close(self) -> None:
        self.flush()
        self._database.close()
        self._lock.release()
