"""Takes the HTTP port at once, and starts its server on a thread of its own a moment later."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from pipeline.addresses import Address, listen_error

IDLE_SECONDS = 10  # without a request, or without the viewer taking any of a response

_HEAD_START_SECONDS = 2.0  # for the cameras, unless a request comes sooner

Serve = Callable[[socket.socket, asyncio.Event], Awaitable[None]]


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if address.ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise listen_error(address, "--http", error.errno, error.strerror) from error
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or stalled viewers would keep their places for ever
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, IDLE_SECONDS * 1000)
    return listener


async def _serve_when_due(serve: Serve, listener: socket.socket, stop: asyncio.Event) -> None:
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, called.set)
    waits = [asyncio.create_task(each.wait()) for each in (called, stop)]
    await asyncio.wait(waits, timeout=_HEAD_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    loop.remove_reader(listener)
    if not stop.is_set():
        await serve(listener, stop)


@contextmanager
def serving(address: Address, serve: Serve) -> Iterator[None]:
    """`serve` is given the socket, and the event at which it must return."""
    with _listen(address) as listener:
        runner, stop = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
        loop = runner.get_loop()

        def run() -> None:
            with runner:
                runner.run(_serve_when_due(serve, listener, stop))

        thread = threading.Thread(target=run, name="http", daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join(0.4)
