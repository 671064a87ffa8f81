"""Keeps each output connected, on a thread of its own, so that none can hold up another."""

import asyncio
import os
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.outputs.follower import Follower, Output, OutputFailed

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 5.0
_FAREWELL_SECONDS = 0.5  # for all of them together; what is left is sent after the next start


def explain(error: BaseException) -> str:
    """Libraries quote the address in their messages, and an address can hold a token."""
    if isinstance(error, OutputFailed):
        return str(error)
    if isinstance(error.__cause__, OSError):
        return explain(error.__cause__)
    if fault := getattr(error, "verify_message", None):
        return f"its certificate is not trusted: {fault}"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'reason', None) or type(error).__name__}"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else "its name cannot be looked up"
    lost = isinstance(error, EOFError | ConnectionError)
    return "the connection was closed" if lost else f"failed with {type(error).__name__}"


def _keep_running(output: Output, follower: Follower) -> None:
    wait = _FIRST_RETRY_SECONDS
    while True:
        began = time.monotonic()
        try:
            asyncio.run(output.run(follower))
            follower.settle(0)
        except Exception as error:
            follower.report(explain(error))
        follower.rewind()
        lasted = time.monotonic() - began > _LONGEST_RETRY_SECONDS
        wait = _FIRST_RETRY_SECONDS if lasted else min(2 * wait, _LONGEST_RETRY_SECONDS)
        if follower.closing.wait(wait):
            return


@contextmanager
def running(outputs: Sequence[tuple[Output, Follower]]) -> Iterator[None]:
    threads = [
        threading.Thread(target=_keep_running, args=each, name="output", daemon=True)
        for each in outputs
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        for _, follower in outputs:
            follower.closing.set()
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
