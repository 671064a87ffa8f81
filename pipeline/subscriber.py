"""Receives alerts in order and once each, fetching from the journal any that it missed."""

import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import zmq

from pipeline.addresses import Address, Endpoints
from pipeline.keys import ClientKeys
from pipeline.messages import ALERT_TOPIC, STATUS_TOPIC, AlertMessage, CatchUpReply, StatusMessage
from sources.errors import InputError

_POLL_MS = 200
_REPLY_MS = 2000
_SILENCE_SECONDS = 5.0
_FETCH_ATTEMPTS = 2
_REMEMBERED_JOURNALS = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """The last message that was handled."""

    seq: int
    journal: str | None = None  # None takes it to be the publisher's present one


@dataclass(frozen=True)
class Publisher:
    endpoints: Endpoints
    keys: ClientKeys | None = None
    since: Place | None = None  # None begins with the alerts that are open now


class _Follower:
    """Keeps its place in one publisher's journal."""

    def __init__(self, context: zmq.Context[Any], publisher: Publisher) -> None:
        self._context, self._publisher = context, publisher
        self._journal: str | None = None
        self._seq = 0
        self._earlier: OrderedDict[str, int] = OrderedDict()  # places in other journals
        self._started_at = self._heard_at = time.monotonic()
        self._silent = False
        self._faults: dict[str, str] = {}
        self.socket = self._connect(zmq.SUB, publisher.endpoints.publish)
        self.socket.subscribe(ALERT_TOPIC)
        self.socket.subscribe(STATUS_TOPIC)

    def _connect(self, kind: int, address: Address) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        socket.linger, socket.ipv6 = 0, address.ipv6
        # Without pings, a publisher that lost power would leave this end waiting for ever.
        socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10_000
        if self._publisher.keys:
            self._publisher.keys.secure(socket)
        try:
            socket.connect(address.endpoint)
        except zmq.ZMQError as error:
            socket.close()
            raise InputError(f"{address.endpoint}: not an address; check its spelling") from error
        return socket

    def _warn(self, text: str) -> None:
        log.warning("%s: %s", self._publisher.endpoints.publish.endpoint, text)

    def _first_place(self, status: StatusMessage) -> int:
        if since := self._publisher.since:
            if since.seq <= status["seq"] and since.journal in (None, status["journal"]):
                return since.seq
            self._warn("its journal is a new one; reading it all")
            return 0
        if status["uptime"] <= time.monotonic() - self._started_at:
            return status["seq_at_start"]  # it started after this subscriber did
        return min([status["seq"], *(alert["seq"] - 1 for alert in status["alerts"])])

    def _change_journal(self, journal: str) -> None:
        assert self._journal is not None
        self._warn("it has changed to another journal")
        self._earlier[self._journal] = self._seq
        if len(self._earlier) > _REMEMBERED_JOURNALS:
            self._earlier.popitem(last=False)
        self._seq = self._earlier.pop(journal, 0)

    def _fetch(self) -> CatchUpReply | None:
        with self._connect(zmq.REQ, self._publisher.endpoints.catch_up) as request:
            request.send_json({"since": self._seq})
            return json.loads(request.recv()) if request.poll(_REPLY_MS) else None

    def _has_run_since(self, moment: float) -> bool:
        """Asks afresh: what waits on the socket may be from a publisher that has since died."""
        with self._connect(zmq.SUB, self._publisher.endpoints.publish) as probe:
            probe.subscribe(STATUS_TOPIC)
            if not probe.poll(_REPLY_MS):
                return False
            return bool(json.loads(probe.recv_multipart()[1])["uptime"] > time.monotonic() - moment)

    def _catch_up(self, last: int) -> Iterator[AlertMessage]:
        """Leaves its place short of `last` only if the publisher is away, to go on later."""
        failures = 0
        while self._seq < last:
            asked_at, page = time.monotonic(), self._fetch()
            if page and page["journal"] == self._journal and page["seq"] >= last:
                if page["expired"]:
                    self._warn(f"{page['expired']} messages after {self._seq} are no longer kept")
                yield from page["messages"]
                self._seq += page["expired"] + len(page["messages"])
            elif not self._has_run_since(asked_at):
                while self.socket.poll(0):  # these are in its journal too
                    self.socket.recv_multipart()
                return
            elif (failures := failures + 1) == _FETCH_ATTEMPTS:
                # New alerts are not held back for ever by a port that a firewall blocks.
                port = self._publisher.endpoints.catch_up.port
                self._warn(f"missed messages {self._seq + 1} to {last}: no answer on port {port}")
                self._seq = last

    def _report_faults(self, status: StatusMessage) -> None:
        faults = {
            f"camera {name}": camera["problem"]
            for name, camera in status["cameras"].items()
            if camera["problem"] and status["uptime"] > _SILENCE_SECONDS
        }
        if status["journal_problem"]:
            faults["the journal"] = status["journal_problem"]
        for part in sorted(faults.keys() - self._faults.keys()):
            self._warn(f"{part!a} is down: {faults[part]!a}".replace("'", ""))
        for part in sorted(self._faults.keys() - faults.keys()):
            self._warn(f"{part!a} is back".replace("'", ""))
        self._faults = faults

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
            self._change_journal(message["journal"])
        self._journal = message["journal"]
        yield from self._catch_up(message["seq"] if is_status else message["seq"] - 1)
        if is_status:
            self._report_faults(message)
        elif message["seq"] == self._seq + 1:
            yield message
            self._seq += 1
        self._heard_at, self._silent = time.monotonic(), False

    def check_silence(self) -> None:
        if not self._silent and time.monotonic() - self._heard_at > _SILENCE_SECONDS:
            advice = "still listening" if self._journal else "check the address and --keys"
            self._warn(f"no heartbeat, so silence does not mean a clear sky; {advice}")
            self._silent = True


def subscribe(publishers: Sequence[Publisher], stop: threading.Event) -> Iterator[AlertMessage]:
    context: zmq.Context[Any] = zmq.Context()
    try:
        followers = [_Follower(context, each) for each in dict.fromkeys(publishers)]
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
