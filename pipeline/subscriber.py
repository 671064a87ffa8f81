"""Receives alerts in order and once each, fetching from the journal any that it missed."""

import json
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import zmq

from pipeline.addresses import Address, Endpoints
from pipeline.messages import ALERT_TOPIC, STATUS_TOPIC, AlertMessage, CatchUpReply, StatusMessage
from sources.errors import InputError

_POLL_MS = 200
_REPLY_MS = 2000
_SILENCE_SECONDS = 5.0

log = logging.getLogger(__name__)


def _connect(context: zmq.Context[Any], kind: int, address: Address) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = context.socket(kind)
    socket.linger, socket.ipv6 = 0, address.ipv6
    # Without pings, a publisher that lost power would leave this end waiting for ever.
    socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10_000
    try:
        socket.connect(address.endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"{address.endpoint}: not an address; check its spelling") from error
    return socket


class _Follower:
    """Keeps its place in one publisher's journal."""

    def __init__(self, context: zmq.Context[Any], endpoints: Endpoints, since: int | None) -> None:
        self._context, self._endpoints = context, endpoints
        self._journal: str | None = None
        self._since, self._seq = since, 0
        self._started_at = self._heard_at = time.monotonic()
        self._silent = False
        self.socket = _connect(context, zmq.SUB, endpoints.publish)
        self.socket.subscribe(ALERT_TOPIC)
        self.socket.subscribe(STATUS_TOPIC)

    def _warn(self, text: str) -> None:
        log.warning("%s: %s", self._endpoints.publish.endpoint, text)

    def _first_place(self, status: StatusMessage) -> int:
        if self._since is not None:
            if self._since <= status["seq"]:
                return self._since
            self._warn(f"its journal ends before {self._since}, so it is a new one; reading it all")
            return 0
        if status["uptime"] <= time.monotonic() - self._started_at:
            return status["seq_at_start"]  # it started after this subscriber did
        return min([status["seq"], *(alert["seq"] - 1 for alert in status["alerts"])])

    def _fetch(self) -> CatchUpReply | None:
        with _connect(self._context, zmq.REQ, self._endpoints.catch_up) as request:
            request.send_json({"since": self._seq})
            return json.loads(request.recv()) if request.poll(_REPLY_MS) else None

    def _catch_up(self, last: int) -> Iterator[AlertMessage]:
        while self._seq < last:
            page = self._fetch()
            if page is None or page["journal"] != self._journal or not page["messages"]:
                self._warn(
                    f"cannot fetch messages {self._seq + 1} to {last} from its catch-up port"
                )
                return
            if page["expired"]:
                self._warn(f"{page['expired']} messages after {self._seq} have expired")
            yield from page["messages"]
            self._seq = page["messages"][-1]["seq"]

    def receive(self) -> Iterator[AlertMessage]:
        topic, body = self.socket.recv_multipart()
        message, is_status = json.loads(body), topic == STATUS_TOPIC.encode()
        if self._silent:
            self._warn("heartbeats are arriving")
        if self._journal is None:
            if not is_status:
                return  # a new subscriber is greeted with a status, which leads back to this alert
            self._seq = self._first_place(message)
        elif self._journal != message["journal"]:
            self._warn("its numbering has started again")
            self._seq = 0
        self._journal = message["journal"]
        yield from self._catch_up(message["seq"] if is_status else message["seq"] - 1)
        # A live alert is not held back for a gap that could not be filled.
        if not is_status and message["seq"] > self._seq:
            yield message
            self._seq = message["seq"]
        self._heard_at, self._silent = time.monotonic(), False

    def check_silence(self) -> None:
        if not self._silent and time.monotonic() - self._heard_at > _SILENCE_SECONDS:
            self._warn("no heartbeat, so silence does not mean a clear sky; still listening")
            self._silent = True


def subscribe(
    publishers: Sequence[Endpoints], since: int | None, stop: threading.Event
) -> Iterator[AlertMessage]:
    """Without `since`, begins with the alerts that are open now."""
    context: zmq.Context[Any] = zmq.Context()
    try:
        followers = [_Follower(context, each, since) for each in dict.fromkeys(publishers)]
        poller = zmq.Poller()
        for follower in followers:
            poller.register(follower.socket, zmq.POLLIN)
        while (ready := dict(poller.poll(_POLL_MS))) or not stop.is_set():
            for follower in followers:
                if follower.socket in ready:
                    yield from follower.receive()
                else:
                    follower.check_silence()
    finally:
        context.destroy()
