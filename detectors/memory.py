"""Keeps the process small, and the garbage collector's pauses short."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8


def _tell_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), function, None)):
        call(*arguments)


def share_heaps() -> None:
    """Call it before threads start. glibc would give each a heap, with its own unused slack."""
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        _tell_glibc("mallopt", _M_ARENA_MAX, len(os.sched_getaffinity(0)))


def return_freed_memory() -> None:
    """glibc would keep it for later."""
    _tell_glibc("malloc_trim", 0)


@contextmanager
def lasting() -> Iterator[None]:
    """For start-up. What it makes stays, so no collection need look through it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    return_freed_memory()
