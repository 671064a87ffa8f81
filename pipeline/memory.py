"""Keeps the process small, and the garbage collector's pauses short."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def return_freed_memory() -> None:
    """glibc would keep it, in as many arenas as threads have come and gone."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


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
