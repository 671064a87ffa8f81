"""Takes a pan-tilt head's pose."""

import time
from typing import Any

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from pipeline.bearings import Pose
from pipeline.outlets import Outlets

_MAX_SKEW_SECONDS = 5.0


class _Sent(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    heading_deg: float
    time: float | None = None


def routes(outlets: Outlets) -> list[web.RouteDef]:
    async def take(request: web.Request) -> web.Response:
        if (poses := outlets.poses.get(request.match_info["camera"])) is None:
            raise web.HTTPNotFound(text="there is no such camera\n")
        sent, now = _Sent.model_validate_json(await request.read()), time.time()
        if sent.time is not None and abs(sent.time - now) > _MAX_SKEW_SECONDS:
            raise web.HTTPBadRequest(
                text=f"time: over {_MAX_SKEW_SECONDS:g} s from this machine's; give Unix seconds\n"
            )
        known: dict[str, Any] = poses.latest.model_dump() if poses.latest else {}
        pose = Pose.model_validate(known | sent.model_dump(exclude={"time"}))
        poses.add(pose, sent.time or now)
        return web.json_response(pose.model_dump())

    return [web.put("/api/cameras/{camera}/pose", take)]
