"""Alerts, availability and Home Assistant discovery on an MQTT 5 broker."""

import asyncio
import hashlib
import json
from collections.abc import Iterator
from importlib.metadata import version

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from pipeline.outputs.follower import Follower, OutputFailed, is_late
from pipeline.outputs.settings import MqttSettings
from pipeline.outputs.tls import tls_context

_KEEPALIVE_SECONDS = 10
_TIMEOUT_SECONDS = 10


def _digest(*names: str) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


class _Connection:
    """One message at a time, so that each answer from the broker is to the latest."""

    def __init__(self, client: Client) -> None:
        self._client, loop = client, asyncio.get_running_loop()
        self._answers: asyncio.Queue[ReasonCode | None] = asyncio.Queue()

        def answered(reason: ReasonCode | None) -> None:
            loop.call_soon_threadsafe(self._answers.put_nowait, reason)

        client.on_connect = client.on_publish = lambda *arguments: answered(arguments[3])
        client.on_disconnect = lambda *_: answered(None)

    async def answer(self) -> ReasonCode:
        reason = await asyncio.wait_for(self._answers.get(), _TIMEOUT_SECONDS)
        if reason is None:
            raise ConnectionError
        return reason

    def check(self) -> None:
        if not self._answers.empty():
            raise ConnectionError

    async def publish(self, topic: str, payload: str, retain: bool) -> ReasonCode:
        self._client.publish(topic, payload, qos=1, retain=retain)
        return await self.answer()


class Mqtt:
    def __init__(self, settings: MqttSettings, node: str, cameras: list[str]) -> None:
        self._settings, self._node, self._cameras = settings, node, cameras
        self._tls = tls_context(settings)
        self._root = f"{settings.topic}/{node}"
        self._status = f"{self._root}/status"

    def _discovery(self, camera: str) -> tuple[str, str]:
        identity = f"irwatch_{_digest(self._root, camera)}"
        sensor = {
            "name": f"{camera} alert",
            "unique_id": identity,
            "device_class": "occupancy",
            "state_topic": f"{self._root}/{camera}/state",
            "json_attributes_topic": f"{self._root}/{camera}/alert",
            "availability": [{"topic": self._status}, {"topic": f"{self._root}/{camera}/status"}],
            "availability_mode": "all",
            "device": {
                "identifiers": [f"irwatch_{_digest(self._root)}"],
                "name": f"irwatch {self._node}",
                "sw_version": version("irwatch"),
            },
        }
        return f"homeassistant/binary_sensor/{identity}/config", json.dumps(sensor)

    def _states(self, follower: Follower) -> Iterator[tuple[str, str]]:
        """From the present, never from a backlog. The node is online only once they are fresh."""
        for camera in self._cameras:
            yield f"{self._root}/{camera}/state", "ON" if follower.open_alerts(camera) else "OFF"
            yield (
                f"{self._root}/{camera}/status",
                "online" if follower.health.is_up(camera) else "offline",
            )
        yield self._status, "online"

    def _client(self) -> Client:
        settings = self._settings
        client = Client(
            CallbackAPIVersion.VERSION2,
            f"irwatch{_digest(self._root, *self._cameras)}",
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,  # the journal, not paho, holds what is unsent
        )
        if settings.username:
            password = settings.password.get_secret_value() if settings.password else None
            client.username_pw_set(settings.username.get_secret_value(), password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.will_set(self._status, "offline", qos=1, retain=True)
        return client

    async def _serve(self, connection: _Connection, follower: Follower) -> None:
        if (reason := await connection.answer()).is_failure:
            raise OutputFailed(f"the broker refuses the connection: {reason}")
        for camera in self._cameras if self._settings.home_assistant else ():
            await connection.publish(*self._discovery(camera), retain=True)
        published: dict[str, str] = {}

        async def publish(topic: str, payload: str, retain: bool) -> None:
            if (reason := await connection.publish(topic, payload, retain)).is_failure:
                raise OutputFailed(f"the broker refuses {topic}: {reason}")

        async for message in follower.messages():
            connection.check()
            if message:
                body = json.dumps({**message, "late": is_late(message)})
                await publish(f"{self._root}/{message['camera']}/alert", body, retain=False)
            for topic, state in self._states(follower):
                if published.get(topic) != state:
                    await publish(topic, state, retain=True)
                    published[topic] = state
            if message or not follower.behind:
                follower.report(None)
        await publish(self._status, "offline", retain=True)

    async def run(self, follower: Follower) -> None:
        client = self._client()
        connection = _Connection(client)
        client.connect(self._settings.host, self._settings.port, _KEEPALIVE_SECONDS)
        client.loop_start()
        try:
            await self._serve(connection, follower)
        finally:
            client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
            client.loop_stop()
