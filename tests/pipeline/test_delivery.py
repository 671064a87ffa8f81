import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import jsonschema
import pytest
import zmq

from pipeline import journal, subscriber
from pipeline import site as site_file
from pipeline.access import Access
from pipeline.addresses import parse_endpoints
from pipeline.delivery import DeliveryFailed
from pipeline.messages import json_schema
from pipeline.outlets import open_outlets
from pipeline.subscriber import Place, Publisher, subscribe
from tests.endurance import kills
from tests.support import IRWATCH, Site, eventually, track_record

SCHEMA = json.loads(json_schema())


def event(kind="update", alert="a"):
    place = {"camera": "cam0", "frame": 0, "time": 0.0}
    return {"event": kind, "alert_id": alert, **place, "track": track_record()}


@contextmanager
def publishing(site, *events):
    with open_outlets(site_file.Site(), Access(site.endpoints), site.state) as outlets:
        for each in events:
            outlets.delivery.send_alert(each)
        eventually(lambda: ask(site, b'{"since": 0}')["seq"] >= len(events))
        yield outlets.delivery


def ask(site, request):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 10_000
        socket.connect(site.endpoints.catch_up.endpoint)
        socket.send(request)
        return socket.recv_json()


@pytest.fixture
def follow():
    stop = threading.Event()
    deadline = threading.Timer(20, stop.set)
    deadline.start()
    opened = []

    def start(*sites, since=None, journal=None):
        place = None if since is None else Place(since, journal)
        opened.append(subscribe([Publisher(site.endpoints, since=place) for site in sites], stop))
        return opened[-1]

    yield start
    deadline.cancel()
    for each in opened:
        each.close()


def numbers(messages, count):
    return [message["seq"] for message in islice(messages, count)]


def test_since_pages_through_the_journal_then_goes_live(site, follow, monkeypatch):
    monkeypatch.setattr(journal, "PAGE", 7)
    with publishing(site, *[event()] * 30) as delivery:
        messages = follow(site, since=4)
        assert numbers(messages, 26) == list(range(5, 31))
        delivery.send_alert(event())
        assert numbers(messages, 1) == [31]
        jsonschema.validate(ask(site, b'{"since": 0}'), SCHEMA)


def test_a_late_subscriber_learns_of_open_alerts_and_not_of_old_ones(site, follow):
    with publishing(site, event("start"), event("end"), event("start", "b"), event("update", "b")):
        assert numbers(follow(site), 2) == [3, 4]


def test_numbering_survives_a_restart_and_open_alerts_are_ended(site, follow):
    with publishing(site, event("start")):
        messages = follow(site, since=0)
        first = next(messages)
    with publishing(site):
        second = next(messages)
    assert (second["seq"], second["event"], second["reason"]) == (2, "end", "restart")
    assert (second["journal"], second["alert_id"]) == (first["journal"], "a")


def test_a_wiped_state_folder_does_not_hide_new_alerts(site, follow):
    with publishing(site, *[event()] * 3):
        messages = follow(site, since=0)
        assert numbers(messages, 3) == [1, 2, 3]
    site.state = site.state / "new"
    with publishing(site, event()):
        assert numbers(messages, 1) == [1]
        assert numbers(follow(site, since=3), 1) == [1]
        assert numbers(follow(site, since=1, journal="the old one"), 1) == [1]


def test_a_slow_subscriber_fills_what_its_socket_dropped(site, follow):
    bulky = event() | {"padding": "x" * 10_000}
    with publishing(site, event()) as delivery:
        messages = follow(site, since=0)
        next(messages)
        delivery._journal._database.execute("PRAGMA synchronous = OFF")
        for _ in range(4000):  # more than both sockets' queues and the kernel's hold
            delivery.send_alert(bulky)
        assert numbers(messages, 4000) == list(range(2, 4002))


def test_a_gap_outlives_the_publisher_and_is_filled_when_it_returns(site, follow, monkeypatch):
    monkeypatch.setattr(subscriber, "_REPLY_MS", 200)
    with publishing(site, event()) as delivery:
        messages = follow(site, since=0)
        next(messages)
        publish = delivery._publish
        delivery._publish = lambda topic, body: body["seq"] == 2 or publish(topic, body)
        delivery.send_alert(event())
        delivery.send_alert(event())
    with ThreadPoolExecutor() as background:
        received = background.submit(numbers, messages, 2)
        time.sleep(1)
        with publishing(site):
            assert received.result() == [2, 3]


def test_a_blocked_catch_up_port_is_named_and_holds_no_new_alert_back(
    site, follow, monkeypatch, caplog
):
    monkeypatch.setattr(subscriber, "_REPLY_MS", 300)
    blocked = SimpleNamespace(endpoints=parse_endpoints(site.publish, site.port + 2, ""))
    with publishing(site, event()) as delivery, ThreadPoolExecutor() as background:
        received = background.submit(numbers, follow(blocked, since=0), 1)
        eventually(lambda: "missed messages 1 to 1" in caplog.text)
        delivery.send_alert(event())
        assert received.result() == [2]


def test_silence_and_faults_are_told(site, follow, monkeypatch, caplog):
    monkeypatch.setattr(subscriber, "_SILENCE_SECONDS", 1.2)
    with ThreadPoolExecutor() as background:
        with publishing(site) as delivery:
            received = background.submit(next, follow(site))
            delivery._health.failed("north", "unplugged")
            eventually(lambda: "camera north is down: unplugged" in caplog.text)
            assert "no heartbeat" not in caplog.text
        eventually(lambda: "no heartbeat" in caplog.text)
        with publishing(site, event()):
            assert received.result()["seq"] == 1


def test_a_dead_delivery_thread_shows_and_stops_the_run(site, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda _: None)
    with open_outlets(site_file.Site(), Access(site.endpoints), site.state) as outlets:
        outlets.delivery._publish = None
        outlets.delivery.send_alert(event())
        eventually(lambda: not outlets.health_report()["healthy"])
        assert outlets.metrics.registry.get_sample_value("irwatch_delivery_up") == 0
        with pytest.raises(DeliveryFailed):
            outlets.delivery.send_alert(event())


def test_every_journalled_message_is_printed_once_through_kills(tmp_path):
    kills.check(*kills.play(tmp_path, rounds=6, seed=1))


def test_several_publishers_are_merged(site, follow, tmp_path):
    other = Site(tmp_path / "other")
    with publishing(site, event()), publishing(other, event()):
        assert len({each["journal"] for each in islice(follow(site, other, since=0), 2)}) == 2


def test_bad_requests_get_an_error_and_do_no_harm(site):
    with publishing(site, event()):
        for request in (b"", b"\xff", b"[]", b"[" * 3000, b'{"since": -1}', b'{"since": "1"}'):
            assert "error" in ask(site, request)
        assert ask(site, b'{"since": 1' + b"0" * 30 + b"}")["messages"] == []
        assert len(ask(site, b'{"since": 0}')["messages"]) == 1


def test_the_command_resumes_each_mast_from_its_own_place(site, spawn, tmp_path):
    other = Site(tmp_path / "other")
    with publishing(site, *[event()] * 4), publishing(other, *[event()] * 9):
        merged = spawn(
            *IRWATCH, "subscribe", site.publish, other.publish, "--since", 2, "--since", 8
        )
        assert sorted(json.loads(merged.line())["seq"] for _ in range(3)) == [3, 4, 9]


def test_a_queue_that_never_empties_holds_up_no_request(site):
    with publishing(site, event()) as delivery:
        done = threading.Event()

        def again():
            if not done.is_set():
                delivery._queue.put(again)

        again()
        try:
            assert ask(site, b'{"since": 0}')["seq"] == 1
        finally:
            done.set()
