"""What an output is given: the journal's messages from its own place, and the present state."""

import asyncio
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Collection
from typing import Protocol

from pipeline.board import Board, Notice
from pipeline.delivery import Delivery
from pipeline.health import Health
from pipeline.messages import AlertMessage, TracksMessage
from pipeline.outputs.position import Position

LATE_SECONDS = 3.0  # a position that is older is not current

_POLL_SECONDS = 0.05
_SAVE_SECONDS = 1.0

log = logging.getLogger(__name__)


class OutputFailed(Exception):
    """Its text is safe to show: it holds no secret."""


class Output(Protocol):
    async def run(self, follower: "Follower") -> None:
        """Serve one connection. Returns when `follower.messages` ends, and raises if it is lost."""


def is_late(message: AlertMessage | TracksMessage) -> bool:
    return abs(time.time() - message["time"]) > LATE_SECONDS


class Follower:
    def __init__(
        self,
        name: str,
        cameras: Collection[str] | None,
        position: Position,
        delivery: Delivery,
        board: Board,
        health: Health,
    ) -> None:
        """Without `cameras` it gets every message, also of a camera since renamed."""
        self.name, self.health = name, health
        self.problem: str | None = None
        self.closing = threading.Event()
        self._cameras, self._position, self._delivery, self._board = (
            cameras,
            position,
            delivery,
            board,
        )
        self._journal, self._sent = delivery.journal, position.get(delivery.journal)
        self._doubted: deque[tuple[float, int]] = deque()
        self._saved_at = 0.0

    @property
    def behind(self) -> int:
        return max(0, self._delivery.seq - self._sent)

    def report(self, problem: str | None) -> None:
        if problem != self.problem:
            log.warning(
                "output %s: %s", self.name, f"{problem}; retrying" if problem else "is back"
            )
        self.problem = problem

    def current(self, camera: str) -> TracksMessage | None:
        """The camera's latest tracks, unless they are old."""
        result = self._board.latest.get(camera)
        return (
            result.line
            if result and self.health.is_up(camera) and not is_late(result.line)
            else None
        )

    def open_alerts(self, camera: str) -> list[Notice]:
        return [each for each in self._board.notices() if each["open"] and each["camera"] == camera]

    def rewind(self) -> None:
        """To the last message that is known to have arrived."""
        self._doubted.clear()
        self._journal = self._delivery.journal
        self._sent = self._position.get(self._journal)
        self._position.save()

    def settle(self, doubt_seconds: float) -> None:
        now = time.monotonic()
        while self._doubted and now - self._doubted[0][0] >= doubt_seconds:
            self._position.set(self._journal, self._doubted.popleft()[1])
        if now - self._saved_at > _SAVE_SECONDS:
            self._saved_at = now
            self._position.save()

    def _passed(self, seq: int) -> None:
        self._sent = seq
        self._doubted.append((time.monotonic(), seq))

    async def _page(self) -> list[AlertMessage]:
        try:
            page = await asyncio.wrap_future(self._delivery.page(self._sent))
        except queue.Full:
            return []
        if page["journal"] != self._journal:
            self.rewind()
            return []
        if page["expired"]:
            log.warning("output %s: %d messages are no longer kept", self.name, page["expired"])
            self._passed(self._sent + page["expired"])
        return page["messages"]

    async def messages(self, doubt_seconds: float = 0) -> AsyncIterator[AlertMessage | None]:
        """Each counts as sent when the next is asked for. None comes often while there is none.

        Where the far end acknowledges nothing, a message counts as delivered only once the
        connection has outlived it by `doubt_seconds`.
        """
        while True:
            yield None
            closing = self.closing.is_set()
            waiting = closing or self.behind or self._journal != self._delivery.journal
            messages = await self._page() if waiting else []
            for message in messages:
                if not message["replay"] and (
                    not self._cameras or message["camera"] in self._cameras
                ):
                    yield message
                self._passed(message["seq"])
                self.settle(doubt_seconds)
            self.settle(doubt_seconds)
            if not messages:
                if closing:
                    return
                await asyncio.sleep(_POLL_SECONDS)
