"""One camera as a SAPIENT edge node."""

import asyncio
import hashlib
import logging
import math
import time
import uuid

from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from sapient_msg.bsi_flex_335_v2_0.task_pb2 import Task
from ulid import ULID

from pipeline.outputs import sapient_messages as contents
from pipeline.outputs import tcp
from pipeline.outputs.follower import Follower, OutputFailed, is_late
from pipeline.outputs.sapient_messages import Content
from pipeline.outputs.settings import SapientSettings
from pipeline.pointing import Poses

MAX_MESSAGE_BYTES = 2**20
DETECTION_SECONDS = 0.1

_CHANGED_STATUS_SECONDS = 0.5
_REJECTION = "irwatch only watches; it takes the requests Registration and Status, without regions"

log = logging.getLogger(__name__)


async def _receive(reader: asyncio.StreamReader) -> SapientMessage:
    length = int.from_bytes(await reader.readexactly(4), "little")
    try:
        if length <= MAX_MESSAGE_BYTES:
            return SapientMessage.FromString(await reader.readexactly(length))
    except DecodeError:
        pass
    raise OutputFailed("it sends something other than SAPIENT messages of at most 1 MiB")


class _Session:
    """One connection. Each begins with a registration."""

    def __init__(self, node: "Sapient", follower: Follower, writer: asyncio.StreamWriter) -> None:
        self._node, self._follower, self._writer = node, follower, writer
        self.registered = asyncio.Event()
        self._status: Content | None = None
        self._status_at = self._detected_at = self._frame_time = -math.inf
        self._complaint = ""

    async def send(self, when: float | None = None, **content: Content | str) -> None:
        message = ParseDict({"node_id": self._node.id, **content}, SapientMessage())
        message.timestamp.FromMicroseconds(round((when or time.time()) * 1e6))
        body = message.SerializeToString()
        await tcp.send(self._writer, len(body).to_bytes(4, "little") + body)

    async def _answer(self, task: Task, sender: str) -> None:
        request = task.command.request.casefold()
        possible = (
            request in contents.REQUESTS and task.control == Task.CONTROL_START and not task.region
        )
        verdict: Content = {"task_status": "TASK_STATUS_ACCEPTED"}
        if not possible:
            verdict = {"task_status": "TASK_STATUS_REJECTED", "reason": [_REJECTION]}
        await self.send(task_ack={"task_id": task.task_id, **verdict}, destination_id=sender)
        if possible and request == "registration":
            await self.send(registration=self._node.registration)
        elif possible:
            self._status_at = -math.inf

    async def listen(self, reader: asyncio.StreamReader) -> None:
        while True:
            message = await _receive(reader)
            kind = message.WhichOneof("content")
            if message.destination_id.lower() not in ("", self._node.id):
                continue
            if kind == "registration_ack":
                if not message.registration_ack.acceptance:
                    reasons = list(message.registration_ack.ack_response_reason)
                    raise OutputFailed(f"it refuses the registration: {reasons!a:.200}")
                self.registered.set()
            elif kind == "task":
                await self._answer(message.task, message.node_id)
            elif (
                kind == "error"
                and (text := f"{list(message.error.error_message)!a:.200}") != self._complaint
            ):
                log.warning("output %s: it reports an error: %s", self._follower.name, text)
                self._complaint = text

    async def report_status(self, farewell: bool = False) -> None:
        camera, pose = self._node.camera, self._node.poses.latest
        assert pose is not None
        line = self._follower.current(camera)
        view = line.get("view") if line else None
        status = contents.status(pose, view, self._follower.health.status(camera))
        status |= {"system": "SYSTEM_GOODBYE"} if farewell else {}
        changed, waited = status != self._status, time.monotonic() - self._status_at
        if farewell or waited >= (
            _CHANGED_STATUS_SECONDS if changed else contents.STATUS_SECONDS - 0.1
        ):
            self._status, self._status_at = status, time.monotonic()
            marks = {"report_id": str(ULID()), "info": "INFO_NEW" if changed else "INFO_UNCHANGED"}
            await self.send(status_report=status | marks)

    async def report_detections(self) -> None:
        """Of the latest frame only: positions from a backlog are never sent."""
        line, now = self._follower.current(self._node.camera), time.monotonic()
        if (
            not line
            or min(now - self._detected_at, abs(line["time"] - self._frame_time))
            < DETECTION_SECONDS
        ):
            return
        self._detected_at, self._frame_time = now, line["time"]
        seen = {
            each["id"]: each
            for each in line["tracks"]
            if not each["coasting"] and "azimuth_deg" in each
        }
        for alert in self._follower.open_alerts(self._node.camera):
            if track := seen.get(alert["track_id"]):
                await self.send(line["time"], detection_report=contents.detection(alert, track))


class Sapient:
    def __init__(self, settings: SapientSettings, node: str, camera: str, poses: Poses) -> None:
        self._settings, self.camera, self.poses = settings, camera, poses
        digest = hashlib.sha256(ascii(["irwatch", node, camera]).encode()).digest()
        self.id = str(uuid.UUID(bytes=digest[:16], version=4))
        self.registration = contents.registration(node, camera)

    async def run(self, follower: Follower) -> None:
        opening = asyncio.open_connection(self._settings.host, self._settings.port)
        reader, writer = await asyncio.wait_for(opening, tcp.TIMEOUT_SECONDS)
        session = _Session(self, follower, writer)
        async with tcp.connected(writer, session.listen(reader)) as listening:
            await session.send(registration=self.registration)
            answers = listening, asyncio.create_task(session.registered.wait())
            await asyncio.wait(
                answers, timeout=tcp.TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if not (listening.done() or session.registered.is_set()):
                raise OutputFailed("it does not acknowledge the registration")
            async for message in follower.messages(tcp.DOUBT_SECONDS):
                if listening.done():
                    listening.result()
                follower.report(None)
                await session.report_status()
                await session.report_detections()
                if message and message["event"] != "update":
                    await session.send(alert=contents.alert(message, self.id, not is_late(message)))
            await session.report_status(farewell=True)
