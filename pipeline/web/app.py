"""The addresses that irwatch serves."""

import asyncio
import queue
import sqlite3
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError

from pipeline.outlets import Outlets
from pipeline.site import Site
from pipeline.web import live, pose, review, zones
from pipeline.web.guard import add_headers, guard

MAX_REQUEST_BYTES = 256 * 2**10

_STATIC = Path(__file__).with_name("static")
_BODY_SECONDS = 10


@web.middleware
async def _explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if request.body_exists:
            await asyncio.wait_for(request.read(), _BODY_SECONDS)
        return await handler(request)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        text = f"{place}: {fault['msg'].removeprefix('Value error, ')}\n"
        raise web.HTTPBadRequest(text=text.encode(errors="replace").decode()) from None
    except (sqlite3.Error, queue.Full) as error:
        raise web.HTTPServiceUnavailable(text=f"the journal is unavailable: {error}\n") from None
    except (TimeoutError, ConnectionError):
        raise web.HTTPRequestTimeout from None


def make_app(outlets: Outlets, site: Site, state: Path, token: str | None) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(outlets.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        report = outlets.health_report()
        return web.json_response(report, status=200 if report["healthy"] else 503)

    app = web.Application(middlewares=[guard(token), _explained], client_max_size=MAX_REQUEST_BYTES)
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            web.get("/", page),
            web.static("/static", _STATIC),
            web.get("/metrics", metrics),
            web.get("/healthz", health),
            *live.routes(outlets),
            *review.routes(outlets, state),
            *pose.routes(outlets),
            *zones.routes(site),
        ]
    )
    return app
