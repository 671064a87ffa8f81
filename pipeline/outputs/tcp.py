"""What the outputs on plain TCP share."""

import asyncio
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

TIMEOUT_SECONDS = 10.0
DOUBT_SECONDS = TIMEOUT_SECONDS + 5  # by then a connection that has died is known to have


async def send(writer: asyncio.StreamWriter, data: bytes) -> None:
    writer.write(data)
    await asyncio.wait_for(writer.drain(), TIMEOUT_SECONDS)


@asynccontextmanager
async def connected(
    writer: asyncio.StreamWriter, listening: Coroutine[Any, Any, None]
) -> AsyncIterator[asyncio.Task[None]]:
    """Reads in the background. The task ends, with an error, when the connection does."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a dead link would swallow data for many minutes
        option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(TIMEOUT_SECONDS * 1000)
        writer.get_extra_info("socket").setsockopt(*option)
    task = asyncio.create_task(listening)
    try:
        yield task
    finally:
        task.cancel()
        writer.close()
        await asyncio.gather(task, return_exceptions=True)
