"""The one thread that numbers each alert message, commits it to the journal, then publishes it."""

import json
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

import zmq

from pipeline.access import Access
from pipeline.addresses import Address, listen_error
from pipeline.health import Health, is_healthy
from pipeline.history import Verdict
from pipeline.journal import Journal
from pipeline.messages import (
    ALERT_TOPIC,
    STATUS_TOPIC,
    TRACKS_TOPIC,
    AlertEvent,
    CatchUpReply,
    OpenAlert,
    StatusMessage,
    TracksMessage,
    ending,
    numbered,
)
from pipeline.metrics import Metrics

if TYPE_CHECKING:
    from pipeline.camera import FrameResult

HEARTBEAT_SECONDS = 1.0

_QUEUE_LENGTH = 256
_POLL_SECONDS = 0.02  # between looks at the sockets and at the cameras' health
_PAGING_POLL_SECONDS, _PAGING_SECONDS = 0.002, 0.2  # after a request, the next is likely soon
_FAREWELL_SECONDS = 0.3  # for subscribers to catch up before the sockets close
_LINGER_MS = 300
_MAX_REQUEST_BYTES = 4096
_REQUESTS_PER_TURN = 16
_READABLE = int(zmq.POLLIN)

Answer = TypeVar("Answer")


class DeliveryFailed(Exception):
    """Alerts can no longer be published, so running on would only look like watching."""


class _Tracks(NamedTuple):
    """Without its picture, of which a full queue would hold hundreds."""

    line: TracksMessage
    decoded_at: float


class Delivery:
    def __init__(
        self, access: Access, state: Path, replay: bool, health: Health, metrics: Metrics
    ) -> None:
        endpoints = access.endpoints
        assert endpoints is not None
        self._access, self._replay, self._health, self._metrics = access, replay, health, metrics
        self._queue: queue.Queue[AlertEvent | _Tracks | Callable[[], None]]
        self._queue = queue.Queue(_QUEUE_LENGTH)
        self._open: dict[str, OpenAlert] = {}
        self._started_at = time.monotonic()
        self._closing = threading.Event()
        with ExitStack() as resources:
            self._context = resources.enter_context(zmq.Context())
            if access.keys:
                from zmq.auth.thread import ThreadAuthenticator

                doorkeeper = ThreadAuthenticator(self._context)
                doorkeeper.configure_curve_callback(credentials_provider=access.keys)
                doorkeeper.start()
                resources.callback(doorkeeper.stop)
            self._publisher = resources.enter_context(self._context.socket(zmq.XPUB))
            self._publisher.xpub_verbose = True  # report every new subscriber, to greet it
            self._bind(self._publisher, endpoints.publish, "--publish")
            self._catch_up = resources.enter_context(self._context.socket(zmq.ROUTER))
            self._catch_up.sndhwm = _REQUESTS_PER_TURN
            self._bind(self._catch_up, endpoints.catch_up, "--publish or --catch-up-port")
            self._journal = Journal(state)
            resources.callback(self._journal.close)
            self.seq_at_start = self._journal.seq
            for message in self._journal.left_open():
                self._announce(ending(message, "restart"), message["replay"])
            self._resources = resources.pop_all()
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)
        self._thread.start()
        metrics.delivering.set_function(lambda: self.problem is None)

    def _bind(self, socket: zmq.Socket[bytes], address: Address, option: str) -> None:
        socket.linger, socket.maxmsgsize, socket.ipv6 = _LINGER_MS, _MAX_REQUEST_BYTES, address.ipv6
        socket.tcp_keepalive = 1  # or a subscriber that lost power would be kept for ever
        if self._access.keys:
            self._access.keys.secure(socket)
        try:
            socket.bind(address.endpoint)
        except zmq.ZMQError as error:
            raise listen_error(address, option, error.errno, error.strerror) from error

    @property
    def problem(self) -> str | None:
        return self._journal.problem if self._thread.is_alive() else "delivery has stopped"

    @property
    def journal(self) -> str:
        return self._journal.id

    @property
    def seq(self) -> int:
        return self._journal.seq

    def send_alert(self, event: AlertEvent) -> None:
        """Waits for room in the queue: an alert is never dropped."""
        while self._thread.is_alive():
            try:
                return self._queue.put(event, timeout=1)
            except queue.Full:
                continue
        raise DeliveryFailed("alert delivery has stopped")

    def send_tracks(self, result: "FrameResult") -> None:
        if not self._thread.is_alive():
            raise DeliveryFailed("alert delivery has stopped")
        try:
            tracks = _Tracks(result.line, result.frame.decoded_at)
            self._queue.put(tracks, timeout=1 if self._replay else 0)
        except queue.Full:
            self._metrics.unsent.labels(result.line["camera"]).inc()

    def _ask(self, work: Callable[[], Answer]) -> Future[Answer]:
        """After everything queued so far. Raises `queue.Full` rather than wait."""
        answer: Future[Answer] = Future()

        def run() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(work())
                except sqlite3.Error as error:
                    answer.set_exception(error)

        self._queue.put_nowait(run)
        return answer

    def set_verdict(self, alert_id: str, verdict: Verdict | None) -> Future[bool]:
        """Written on this thread, since a second writer's lock could keep an alert waiting."""
        return self._ask(partial(self._journal.set_verdict, alert_id, verdict))

    def page(self, since: int) -> Future[CatchUpReply]:
        return self._ask(partial(self._journal.page, since))

    def close(self) -> None:
        """Returns once everything queued has been published."""
        self._closing.set()
        self._thread.join()
        self._resources.close()

    def _publish(self, topic: str, message: object) -> None:
        name = topic.encode(errors="replace")
        self._publisher.send_multipart([name, json.dumps(message).encode()])

    def _announce(self, event: AlertEvent, replay: bool) -> None:
        message = self._journal.append(partial(numbered, event, self._access.node, replay=replay))
        self._publish(ALERT_TOPIC + event["camera"], message)
        alert = event["alert_id"]
        if event["event"] == "start":
            self._open[alert] = {
                "alert_id": alert,
                "camera": event["camera"],
                "seq": message["seq"],
            }
        elif event["event"] == "end":
            self._open.pop(alert, None)

    def _deliver_until(self, deadline: float) -> None:
        while (left := deadline - time.monotonic()) > 0:
            try:
                item = self._queue.get(timeout=left)
            except queue.Empty:
                return
            if isinstance(item, _Tracks):
                camera = item.line["camera"]
                self._publish(TRACKS_TOPIC + camera, item.line)
                self._metrics.latency.labels(camera).observe(time.perf_counter() - item.decoded_at)
            elif callable(item):
                item()
            else:
                self._announce(item, self._replay)

    @staticmethod
    def _requests(socket: zmq.Socket[bytes]) -> list[list[bytes]]:
        """A bounded number, so that a flood of them cannot hold up an alert."""
        waiting: list[list[bytes]] = []
        while len(waiting) < _REQUESTS_PER_TURN and cast(int, socket.events) & _READABLE:
            waiting.append(socket.recv_multipart())
        return waiting

    def _answer(self, request: bytes) -> str:
        try:
            since = json.loads(request)["since"]
        except (ValueError, TypeError, KeyError, RecursionError):
            since = None
        if type(since) is not int or since < 0:
            return json.dumps({"error": 'send {"since": SEQ}, where SEQ is a whole number from 0'})
        return self._journal.page_as_json(since)

    def _status(self) -> StatusMessage:
        cameras = self._health.cameras()
        return {
            "schema": 1,
            "node": self._access.node,
            "journal": self._journal.id,
            "seq": self._journal.seq,
            "seq_at_start": self.seq_at_start,
            "time": time.time(),
            "uptime": round(time.monotonic() - self._started_at, 3),
            "healthy": is_healthy(cameras, self._journal.problem),
            "journal_problem": self._journal.problem,
            "cameras": cameras,
            "alerts": list(self._open.values()),
        }

    def _run(self) -> None:
        beat_at, retried_at, asked_at, reported = 0.0, 0.0, 0.0, None
        busy_at = time.monotonic()
        while time.monotonic() - busy_at < _FAREWELL_SECONDS or not self._closing.is_set():
            now = time.monotonic()
            paging = now - asked_at < _PAGING_SECONDS
            self._deliver_until(now + (_PAGING_POLL_SECONDS if paging else _POLL_SECONDS))
            for *route, request in self._requests(self._catch_up):
                self._catch_up.send_multipart([*route, self._answer(request).encode()])
                asked_at = time.monotonic()
            joined = self._requests(self._publisher)
            status, now = self._status(), time.monotonic()
            summary = status["cameras"], status["alerts"], status["journal_problem"]
            if joined or summary != reported or now - beat_at >= HEARTBEAT_SECONDS:
                self._publish(STATUS_TOPIC, status)
                self._metrics.heartbeats.inc()
                beat_at, reported = now, summary
            if now - retried_at >= HEARTBEAT_SECONDS:
                self._journal.flush()
                retried_at = now
            if not (self._closing.is_set() and self._queue.empty()):
                busy_at = now
