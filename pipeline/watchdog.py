"""Tells systemd that irwatch is ready, and that its loop is still turning."""

import math
import os
import socket
import time
from contextlib import suppress

_BEAT_SECONDS = 1.0


class Watchdog:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._beat_at = -math.inf

    def beat(self) -> None:
        if self._address and time.monotonic() - self._beat_at >= _BEAT_SECONDS:
            self._beat_at = time.monotonic()
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
