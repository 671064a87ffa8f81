"""Cursor-on-Target for TAK: each camera's field of view, and a bearing line for each alert."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from urllib.parse import urlparse

import pytak

from pipeline.messages import AlertMessage
from pipeline.outputs import cot_events, tcp
from pipeline.outputs.follower import Follower, is_late
from pipeline.outputs.settings import CotSettings
from pipeline.outputs.tls import tls_context
from pipeline.pointing import Poses

_SENSOR_SECONDS, _CHANGED_SENSOR_SECONDS = 5.0, 0.5
_PROOF_SECONDS = 1.0  # a refusal, by TLS or of a datagram, comes only after the first write


async def _discard(reader: asyncio.StreamReader) -> None:
    """A TAK server sends everyone's events, and drops a client that does not take them."""
    while await reader.read(2**16):
        pass
    raise ConnectionError


class Cot:
    def __init__(self, settings: CotSettings, node: str, poses: Mapping[str, Poses]) -> None:
        self._settings, self._node, self._poses = settings, node, poses
        self._tls = tls_context(settings)
        self._shown: dict[str, tuple[float, object]] = {}

    def _sensors(self, follower: Follower) -> Iterator[bytes]:
        for camera, poses in self._poses.items():
            line, now = follower.current(camera), time.monotonic()
            view = line.get("view") if line else None
            state = "watching" if view else "watching, direction unknown" if line else "DOWN"
            shown_at, shown = self._shown.get(camera, (-math.inf, None))
            wait = _SENSOR_SECONDS if shown == (view, state) else _CHANGED_SENSOR_SECONDS
            if poses.latest and now - shown_at >= wait:
                self._shown[camera] = now, (view, state)
                length = self._settings.line_m
                yield cot_events.sensor(self._node, camera, poses.latest, view, state, length)

    def _alert(self, message: AlertMessage) -> Iterator[bytes]:
        poses = self._poses.get(message["camera"])
        if not (pose := poses.latest if poses else None):
            return  # the camera is no longer in the site file
        event, late = message["event"], is_late(message)
        if event != "end" and not late and "azimuth_deg" in message["track"]:
            yield cot_events.bearing_line(message, pose, self._settings.line_m)
        elif event == "start":
            yield cot_events.notice(message, pose)
        elif event == "end" or not late:
            yield cot_events.removal(message, pose)

    async def _serve(
        self,
        follower: Follower,
        send: Callable[[bytes], Awaitable[None]],
        check: Callable[[], object],
    ) -> None:
        self._shown.clear()
        began = time.monotonic()
        async for message in follower.messages(tcp.DOUBT_SECONDS):
            for event in (*self._sensors(follower), *(self._alert(message) if message else ())):
                await send(event)
            check()
            if time.monotonic() - began > _PROOF_SECONDS:
                follower.report(None)

    async def run(self, follower: Follower) -> None:
        settings = self._settings
        if settings.parts.scheme == "udp":
            # Write-only, or pytak would also listen on the destination's address.
            url = urlparse(f"udp+wo://{settings.parts.netloc}")
            _, client = await pytak.create_udp_client(url)
            with closing(client):
                return await self._serve(follower, client.send, lambda: client.exception)
        name = (settings.server_name or settings.host) if self._tls else None
        opening = asyncio.open_connection(
            settings.host, settings.port, ssl=self._tls, server_hostname=name
        )
        reader, writer = await asyncio.wait_for(opening, tcp.TIMEOUT_SECONDS)
        async with tcp.connected(writer, _discard(reader)) as reading:
            await self._serve(
                follower, partial(tcp.send, writer), lambda: reading.done() and reading.result()
            )
