"""The numbered record of alert messages, in SQLite."""

import json
import logging
import os
import sqlite3
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from errno import EDQUOT, ENOSPC
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline import history
from pipeline.messages import AlertMessage, CatchUpReply
from sources.errors import InputError

FORMAT = 1
FILE = "journal.sqlite3"
KEPT_MESSAGES = 200_000
UNSAVED_MESSAGES = 10_000
PAGE = 500

_MARK = "{} {:020}\n"  # of a fixed length, so that rewriting it needs no free space
_BUSY_SECONDS = 0.2  # that another program's lock may delay an alert
_TABLES = """
CREATE TABLE identity (journal TEXT NOT NULL);
CREATE TABLE messages (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE open_alerts (alert_id TEXT PRIMARY KEY, last_message TEXT NOT NULL);
"""

log = logging.getLogger(__name__)


def _is_out_of_space(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (ENOSPC, EDQUOT)
    # Failing to grow the write-ahead log's index is reported as an I/O error.
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))


class Journal:
    """Used by one thread at a time. Messages that the disk refuses wait in memory."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.problem: str | None = None
        self._unsaved: deque[AlertMessage] = deque(maxlen=UNSAVED_MESSAGES)
        self._database: sqlite3.Connection | None = None
        self._files = ExitStack()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._files.enter_context(FileLock(folder / "journal.lock", 0, thread_local=False))
            self._open()
        except Timeout as error:
            raise InputError(f"{folder}: another irwatch uses it; give another --state") from error
        except (OSError, sqlite3.Error) as error:
            if _is_out_of_space(error):
                self._start_anew_in_memory(error)
                return
            self._files.close()
            raise InputError(f"{self.path}: cannot be used ({error}); change --state") from error

    def _open(self) -> None:
        database = sqlite3.connect(self.path, _BUSY_SECONDS, check_same_thread=False)
        self._database = self._files.enter_context(closing(database))
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise sqlite3.DatabaseError("a newer irwatch wrote it")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if version == 0:
            tables = _TABLES + history.TABLES
            database.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT};")
            database.execute("INSERT INTO identity VALUES (?)", [uuid.uuid4().hex])
            database.commit()
        self.id: str = database.execute("SELECT journal FROM identity").fetchone()[0]
        self.seq: int = database.execute("SELECT max(seq) FROM messages").fetchone()[0] or 0
        self._mark = os.open(self.path.with_suffix(".seq"), os.O_RDWR | os.O_CREAT, 0o644)
        self._files.callback(os.close, self._mark)
        journal, _, used = os.read(self._mark, 100).partition(b" ")
        if journal == self.id.encode() and used.strip().isdigit():
            self.seq = max(self.seq, int(used))
        self._mark_as_used()

    def _mark_as_used(self) -> None:
        """Keeps a number that was published but not saved from being used again after a crash."""
        os.lseek(self._mark, 0, os.SEEK_SET)
        os.write(self._mark, _MARK.format(self.id, self.seq).encode())
        os.fsync(self._mark)

    def _start_anew_in_memory(self, error: Exception) -> None:
        """With nowhere to note a used number, only a new id keeps messages distinct."""
        self._database, self.id, self.seq = None, uuid.uuid4().hex, 0
        self._unsaved.clear()
        self.problem = f"{error}; alerts are kept only in memory until irwatch is restarted"
        log.error("%s: %s", self.path, self.problem)

    def append(self, compose: Callable[[str, int], AlertMessage]) -> AlertMessage:
        """`compose` is given the journal's id and the next number."""
        self.seq += 1
        self._unsaved.append(message := compose(self.id, self.seq))
        self.flush()
        if self._unsaved and self._database:
            try:
                self._mark_as_used()
            except OSError as error:
                self._start_anew_in_memory(error)
                return self.append(compose)
        return message

    def flush(self) -> None:
        if not self._unsaved or not self._database:
            return
        try:
            # In pages, so that trying a disk that is still full costs little.
            while batch := [self._unsaved[n] for n in range(min(PAGE, len(self._unsaved)))]:
                _save(self._database, batch)
                for _ in batch:
                    self._unsaved.popleft()
        except sqlite3.Error as error:
            if self.problem is None:
                log.error("%s: %s; alerts go on, and are saved when it mends", self.path, error)
            self.problem = str(error)
        else:
            self.problem = None

    def set_verdict(self, alert_id: str, verdict: history.Verdict | None) -> bool:
        if self._database is None:
            raise sqlite3.OperationalError(self.problem)
        return history.set_verdict(self._database, alert_id, verdict)

    def _read(self, query: str, *values: int) -> list[Any]:
        if self._database:
            with suppress(sqlite3.Error):  # the reader is told that they have expired
                return self._database.execute(query, values).fetchall()
        return []

    def left_open(self) -> list[AlertMessage]:
        """The last message of each alert that has no end."""
        rows = self._read("SELECT last_message FROM open_alerts ORDER BY rowid")
        return [json.loads(body) for (body,) in rows]

    def page_as_json(self, since: int) -> str:
        """A page has no gap inside it, so `expired` accounts for every missing number.

        Its messages go out as they are stored, since parsing them would hold up detection.
        """
        since = min(since, self.seq)
        found = self._read(
            "SELECT seq, body FROM messages WHERE seq > ? ORDER BY seq LIMIT ?", since, PAGE
        )
        unsaved = ((each["seq"], json.dumps(each)) for each in self._unsaved if each["seq"] > since)
        found = found or list(islice(unsaved, PAGE))
        first = found[0][0] if found else self.seq + 1
        messages = ", ".join(body for due, (seq, body) in enumerate(found, first) if seq == due)
        heading = json.dumps({"journal": self.id, "seq": self.seq, "expired": first - since - 1})
        return f'{heading[:-1]}, "messages": [{messages}]}}'

    def page(self, since: int) -> CatchUpReply:
        return json.loads(self.page_as_json(since))

    def close(self) -> None:
        self.flush()
        self._files.close()


def _save(database: sqlite3.Connection, messages: list[AlertMessage]) -> None:
    with database:
        for message in messages:
            body, alert = json.dumps(message), message["alert_id"]
            # A commit that reported failure may still have reached the disk.
            database.execute("REPLACE INTO messages VALUES (?, ?)", [message["seq"], body])
            history.note(database, message)
            if message["event"] == "end":
                database.execute("DELETE FROM open_alerts WHERE alert_id = ?", [alert])
            else:
                database.execute("REPLACE INTO open_alerts VALUES (?, ?)", [alert, body])
        expired = messages[-1]["seq"] - KEPT_MESSAGES
        database.execute("DELETE FROM messages WHERE seq <= ?", [expired])
