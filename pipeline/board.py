"""What is happening now, held for whoever looks. Holding it costs no drawing or encoding."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from pipeline.messages import AlertEvent

if TYPE_CHECKING:
    from pipeline.camera import FrameResult

_RECENT_ALERTS = 20


class Notice(TypedDict):
    alert_id: str
    camera: str
    started: float
    label: str
    track_id: int
    open: bool


class Board:
    """One thread writes it, and any may read."""

    def __init__(self) -> None:
        self.latest: dict[str, FrameResult] = {}
        self._open: dict[str, Notice] = {}
        self._ended: deque[Notice] = deque(maxlen=_RECENT_ALERTS)

    def follow(self, events: Sequence[AlertEvent]) -> None:
        for event in events:
            name = event["alert_id"]
            if event["event"] == "start":
                self._open[name] = {
                    "alert_id": name,
                    "camera": event["camera"],
                    "started": event["time"],
                    "label": event["track"]["label"],
                    "track_id": 0,
                    "open": True,
                }
            if notice := self._open.get(name):
                notice["track_id"], notice["open"] = event["track"]["id"], event["event"] != "end"
                if not notice["open"]:
                    self._ended.append(self._open.pop(name))

    def notices(self) -> list[Notice]:
        """Those that have just ended too, so that a viewer who was away still learns of them."""
        return [*self._ended.copy(), *self._open.copy().values()]
