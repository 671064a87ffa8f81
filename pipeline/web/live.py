"""The live view. A viewer asks for each picture, so one that stalls costs nothing."""

import asyncio
import time
from base64 import b64encode
from dataclasses import dataclass

import cv2
from aiohttp import web

from pipeline.camera import FrameResult
from pipeline.outlets import Outlets

_SHORTEST_WAIT, _LONGEST_WAIT = 0.1, 1.0  # seconds between a viewer's pictures
_TEXT_WAIT = 0.5  # for a viewer who wants none
_CPU_SHARE = 0.015  # of one core, for encoding, however many viewers there are
_QUALITY = 80


@dataclass(frozen=True)
class _Picture:
    result: FrameResult
    jpeg: str
    made_at: float
    cost: float

    @classmethod
    def of(cls, result: FrameResult) -> "_Picture":
        made_at, began = time.monotonic(), time.thread_time()
        coded = cv2.imencode(".jpg", result.frame.image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
        return cls(result, b64encode(coded.data).decode(), made_at, time.thread_time() - began)

    def message(self) -> dict[str, object]:
        age = time.perf_counter() - self.result.frame.decoded_at
        return {**self.result.line, "jpeg": self.jpeg, "age": round(age, 3)}


class _Gallery:
    """Each camera's latest picture, encoded once for all viewers."""

    def __init__(self, outlets: Outlets) -> None:
        self._latest = outlets.board.latest
        self._pictures: dict[str, _Picture] = {}
        self._encoding = asyncio.Lock()

    def wait(self, cameras: list[str]) -> float:
        cost = sum(self._pictures[name].cost for name in cameras if name in self._pictures)
        return min(max(cost / _CPU_SHARE, _SHORTEST_WAIT), _LONGEST_WAIT)

    async def pictures(self, cameras: list[str]) -> dict[str, _Picture]:
        async with self._encoding:
            latest, stale_before = self._latest.copy(), time.monotonic() - self.wait(cameras)
            kept = {name: each for name, each in self._pictures.items() if name in latest}
            due = [
                name
                for name in cameras
                if name in latest
                and (
                    name not in kept
                    or (kept[name].result is not latest[name] and kept[name].made_at < stale_before)
                )
            ]
            if due:
                kept |= await asyncio.to_thread(lambda: {n: _Picture.of(latest[n]) for n in due})
            self._pictures = kept
            return {name: kept[name] for name in cameras if name in kept}


def routes(outlets: Outlets) -> list[web.RouteDef]:
    gallery = _Gallery(outlets)

    async def now(request: web.Request) -> web.Response:
        """The reply is paced here, because browsers slow the timers of a hidden page."""
        only, wanted = request.query.get("camera"), "pictures" in request.query
        names = [name for name in outlets.health.cameras() if wanted and only in (None, name)]
        await asyncio.sleep(gallery.wait(names) if wanted else _TEXT_WAIT)
        pictures = await gallery.pictures(list(filter(outlets.health.is_up, names)))
        return web.json_response(
            outlets.health_report()
            | {
                "evidence_problem": outlets.recorder.problem if outlets.recorder else None,
                "alerts": outlets.board.notices(),
                "pictures": {name: each.message() for name, each in pictures.items()},
            }
        )

    return [web.get("/api/live", now)]
