"""Serves a web application to a bounded number of viewers."""

import asyncio
import logging
import socket
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from aiohttp.http import HttpProcessingError

from pipeline.web.listener import IDLE_SECONDS

MAX_CONNECTIONS = 64

_WORKERS = 2

log = logging.getLogger(__name__)
# A malformed request is its sender's fault, and must not be able to fill the log.
log.addFilter(
    lambda line: not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))
)


class _Refusal(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


async def serve(app: web.Application, listener: socket.socket, stop: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_WORKERS, "http"))
    runner = web.AppRunner(
        app, access_log=None, logger=log, keepalive_timeout=IDLE_SECONDS, shutdown_timeout=0.05
    )
    await runner.setup()

    def admit() -> asyncio.BaseProtocol:
        assert runner.server is not None
        return runner.server() if len(runner.server.connections) < MAX_CONNECTIONS else _Refusal()

    # A backlog of 1 accepts one connection a turn, so that each is counted before the next.
    server = await loop.create_server(admit, sock=listener, backlog=1)
    listener.listen(MAX_CONNECTIONS)
    await stop.wait()
    server.close()
    await runner.cleanup()
