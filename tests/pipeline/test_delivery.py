import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from itertools import islice

import jsonschema
import pytest
import zmq

from pipeline import journal
from pipeline.journal import Journal
from pipeline.messages import json_schema, numbered
from pipeline.outlets import open_outlets
from pipeline.subscriber import subscribe
from sources.errors import InputError
from tests.support import Site, eventually, track_record

SCHEMA = json.loads(json_schema())


def event(kind="update", alert="a"):
    place = {"camera": "cam0", "frame": 0, "time": 0.0}
    return {"event": kind, "alert_id": alert, **place, "track": track_record()}


@contextmanager
def publishing(site, *events):
    with open_outlets([], site.endpoints, None, site.state) as outlets:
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

    def start(*sites, since=None):
        opened.append(subscribe([site.endpoints for site in sites], since, stop))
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


def fill(record, count):
    for _ in range(count):
        record.append(numbered(event(), "node", record.id, record.seq + 1, False))


def test_old_messages_expire_and_the_reply_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_MESSAGES", 5)
    with closing(Journal(tmp_path)) as record:
        fill(record, 12)
        page = record.page(2)
    assert (page["expired"], numbers(page["messages"], 99)) == (5, [8, 9, 10, 11, 12])


def test_messages_that_the_disk_refuses_are_served_and_saved_later(tmp_path):
    with closing(Journal(tmp_path)) as record:
        record._database.execute("PRAGMA max_page_count = 1")  # as full as it is now
        fill(record, 40)
        saved = record.page(0)["messages"]
        assert "full" in record.problem and len(saved) < 40
        assert numbers(saved + record.page(len(saved))["messages"], 99) == list(range(1, 41))
        record._database.execute("PRAGMA max_page_count = 1000")
    with closing(Journal(tmp_path)) as record:
        assert len(record.page(0)["messages"]) == 40


def test_a_journal_in_use_damaged_or_newer_is_refused_and_left_alone(tmp_path):
    with closing(Journal(tmp_path)) as record, pytest.raises(InputError, match="another irwatch"):
        Journal(tmp_path)
    with closing(sqlite3.connect(record.path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content in (record.path.read_bytes(), b"not a database" * 100):
        record.path.write_bytes(content)
        with pytest.raises(InputError, match=r"journal\.sqlite3"):
            Journal(tmp_path)
        assert record.path.read_bytes() == content
