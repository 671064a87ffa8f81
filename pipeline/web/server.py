"""Runs a web application on a thread of its own."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from pipeline.addresses import Address, listen_error

MAX_CONNECTIONS = 64

_IDLE_SECONDS = 10  # without a request, or without the viewer taking any of a response
_WORKERS = 2

log = logging.getLogger(__name__)
# A malformed request is its sender's fault, and must not be able to fill the log.
log.addFilter(
    lambda line: not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))
)


class _Refusal(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if address.ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise listen_error(address, "--http", error.errno, error.strerror) from error
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or stalled viewers would keep their places for ever
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _IDLE_SECONDS * 1000)
    return listener


async def _serve(app: web.Application, listener: socket.socket, stop: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_WORKERS, "http"))
    runner = web.AppRunner(
        app, access_log=None, logger=log, keepalive_timeout=_IDLE_SECONDS, shutdown_timeout=0.05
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


@contextmanager
def serving(address: Address, app: web.Application) -> Iterator[None]:
    with _listen(address) as listener:
        runner, stop = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
        loop = runner.get_loop()

        def run() -> None:
            with runner:
                runner.run(_serve(app, listener, stop))

        thread = threading.Thread(target=run, name="http", daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join(0.4)
