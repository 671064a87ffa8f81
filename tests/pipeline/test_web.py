import csv
import io
import json
import socket
import threading
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack, contextmanager
from unittest.mock import Mock
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from pipeline import history
from pipeline.access import Access
from pipeline.addresses import parse_address
from pipeline.camera import FrameResult
from pipeline.evidence.store import evidence_key
from pipeline.outlets import open_outlets
from pipeline.site import Site, load_site
from pipeline.web import listener, review, server
from sources.frame import Frame
from tests.support import eventually, track_record

READABLE = "/ /metrics /healthz /api/live /api/alerts /api/alerts.csv /api/zones /static/main.js"
TRIANGLE = [[0, 0], [1, 0], [0.5, 1e-7]]


@contextmanager
def serving(site, token=None):
    access = Access(site.endpoints, parse_address(site.http, "http", ""), token=token)
    with open_outlets(Site(), access, site.state) as outlets:
        yield outlets


def event(kind, name="x", camera="a", when=1e9, **track):
    stamp = {"alert_id": name, "camera": camera, "frame": 0, "time": when}
    ending = {"reason": "lost"} if kind == "end" else {}
    return {"event": kind, "track": track_record(**track), **stamp, **ending}


def journalled(site, outlets, events):
    for each in events:
        outlets.delivery.send_alert(each)
    outlets.delivery.set_verdict("none such", None).result(30)


def listed(site, **query):
    return json.loads(site.get(f"/api/alerts?{urlencode(query)}")[1])


def judge(site, name, verdict, **headers):
    return site.get("/api/verdict", "PUT", {"alert_id": name, "verdict": verdict}, **headers)[0]


def test_an_alert_is_one_row_and_its_verdict_outlives_a_restart(site):
    with serving(site) as outlets:
        rest = [
            event("update", confidence=0.95),
            event("end", when=1e9 + 4, label="bird", confidence=1),
        ]
        journalled(site, outlets, [event("start"), *rest, event("start", "y", when=2e9)])
        assert [judge(site, *each) for each in [("x", "bird"), ("x", "ufo"), ("z", None)]] == [
            200,
            400,
            404,
        ]
    with serving(site):
        crashed, row = listed(site)["alerts"]
    assert (row["verdict"], row["label"], row["confidence"]) == ("bird", "drone", 0.95)
    assert (row["ended"] - row["started"], crashed["reason"]) == (4, "restart")


def test_pages_filters_and_the_export_agree(site, monkeypatch):
    monkeypatch.setattr(review, "PAGE", 7)
    monkeypatch.setattr(review, "_EXPORT_PAGE", 5)
    monkeypatch.setattr(history, "KEPT_ALERTS", 50)
    rng = np.random.default_rng(0)
    starts = [event("start", f"n{n}", "ab"[n % 2], float(rng.integers(20))) for n in range(60)]
    with serving(site) as outlets:
        journalled(site, outlets, starts)
        judge(site, "n58", "clutter")
        for query, wanted in [
            ({}, lambda each: True),
            (
                {"camera": "b", "since": 5, "until": 15},
                lambda e: e["camera"] == "b" and 5 <= e["time"] < 15,
            ),
            ({"verdict": "none"}, lambda each: each["alert_id"] != "n58"),
            ({"camera": "a' OR '1'='1"}, lambda each: False),
        ]:
            rows = (page := listed(site, **query))["alerts"]
            while page["more"]:
                rows += (page := listed(site, **query, after=rows[-1]["number"]))["alerts"]
            expected = sorted(filter(wanted, starts[10:]), key=lambda each: each["time"])[::-1]
            exported = site.get(f"/api/alerts.csv?{urlencode(query)}")[1].splitlines()[1:]
            assert [each["alert_id"] for each in rows] == [each["alert_id"] for each in expected]
            assert [each["alert_id"] for each in rows] == [line.split(",")[0] for line in exported]
        for bad in ("since=nan", "after=1e99", f"after={2**64}", "order=1", "verdict=x"):
            assert site.get(f"/api/alerts?{bad}")[0] == 400


@pytest.mark.parametrize("name", ["<b>=1+1", "=1+1", "@x", '-a,"b"\n', "Süd"])
def test_names_stay_text_in_the_export(site, name):
    with serving(site) as outlets:
        journalled(site, outlets, [event("start", name, name)])
        (row,) = csv.DictReader(io.StringIO(site.get("/api/alerts.csv")[1][1:]))
    assert row["camera"] == row["alert_id"] == ("'" + name if name[0] in "=@-" else name)
    assert row["started"] == "2001-09-09T01:46:40.000+00:00"


def test_another_website_can_neither_read_nor_change_anything(site):
    strangers = [
        {"Host": f"rebound.example:{site.port + 2}"},
        {"Host": "127.0.0.1.rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    with serving(site) as outlets:
        journalled(site, outlets, [event("start")])
        for headers in strangers:
            assert {site.get(path, **headers)[0] for path in READABLE.split()} == {403}, headers
            assert judge(site, "x", "bird", **headers) == 403
        assert listed(site)["alerts"][0]["verdict"] is None
        assert (
            site.get("/", **{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})[0]
            == 200
        )
        assert judge(site, "x", "bird", Host="localhost:80", Origin="http://localhost:80") == 200


def test_a_browser_gives_the_token_as_a_password(site):
    right, wrong = (f"Basic {b64encode(each).decode()}" for each in (b"me:secret", b"secret:"))
    with serving(site, "secret"):
        for path in READABLE.split():
            assert site.get(path, Authorization=right, Host="mast.example")[0] == 200
            assert site.get(path, Authorization=wrong)[0] == 401
            assert site.get(path, Authorization=right, Origin="http://other.example")[0] == 403


def test_no_path_leaves_its_folder(site):
    kept, link = (f"{evidence_key(name, 0)}.mp4" for name in "ab")
    with serving(site):
        (site.state / "evidence").mkdir()
        (site.state / "evidence" / kept).write_text("clip")
        (site.state / "evidence" / link).symlink_to(site.state / "journal.sqlite3")
        assert site.get(f"/evidence/{kept}", Range="bytes=1-2") == (206, "li")
        for up in ("../", "..%2f", "%2e%2e/", "..%5c", "%00", f"{site.state}/"):
            assert site.get(f"/evidence/{up}journal.sqlite3")[0] in (403, 404)
            assert site.get(f"/static/{up}app.py")[0] in (403, 404)
        assert site.get(f"/evidence/{link}")[0] == site.get(f"/evidence/{kept}%0a")[0] == 404


def test_a_picture_is_encoded_only_for_a_viewer_and_only_while_it_is_live(site, monkeypatch):
    monkeypatch.setattr(cv2, "imencode", encode := Mock(wraps=cv2.imencode))
    frame = Frame(0, 0.0, np.full((8, 12), 99, np.uint8))
    with serving(site) as outlets:
        outlets.report(FrameResult(frame, {"camera": "a", "tracks": []}, [], {}, 0, []))
        assert json.loads(site.get("/api/live")[1])["pictures"] == {} and not encode.called
        for _ in range(3):
            jpeg = json.loads(site.get("/api/live?pictures")[1])["pictures"]["a"]["jpeg"]
        assert encode.call_count == 1
        assert np.array_equal(
            cv2.imdecode(np.frombuffer(b64decode(jpeg), np.uint8), 0), frame.image
        )
        outlets.health.failed("a", "unplugged")
        assert json.loads(site.get("/api/live?pictures")[1])["pictures"] == {}


@pytest.mark.parametrize("name", ["north", "no", "1", "1e3", "1.5", "null", "Süd 2", "2027-01-04"])
def test_drawn_polygons_load_from_a_site_file(site, tmp_path, name):
    with serving(site):
        answer = site.get("/api/zones/yaml", "POST", {"camera": name, "ignore": {name: TRIANGLE}})
        flat = site.get("/api/zones/yaml", "POST", {"camera": "a", "zones": {"z": [[0, 0]] * 3}})
    (tmp_path / "site.yaml").write_text(json.loads(answer[1])["yaml"] + "    source: sim\n")
    assert load_site(tmp_path / "site.yaml").cameras[name].ignore == {
        name: list(map(tuple, TRIANGLE))
    }
    assert flat[0] == 400 and "zones.z: its corners lie on one line" in flat[1]


def test_oversized_malformed_and_idle_clients_cost_nothing_lasting(site, monkeypatch, caplog):
    monkeypatch.setattr(server, "IDLE_SECONDS", 2)
    with serving(site), ExitStack() as stack:
        assert site.get("/api/verdict", "PUT", ["x" * 300_000])[0] in (413, None)
        assert site.get("/api/verdict", "PUT", ["\ud800"])[0] == 400
        with socket.create_connection(("127.0.0.1", site.port + 2)) as rude:
            rude.sendall(b"\x16\x03 not HTTP\r\n\r\n")
            assert b" 400 " in rude.recv(100)
        time.sleep(0.1)
        for _ in range(server.MAX_CONNECTIONS + 5):
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port + 2)))
        assert site.get("/healthz")[0] is None
        eventually(lambda: site.get("/healthz")[0] == 200, 10)
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("cause", ["request", "time", None])
def test_the_server_starts_at_a_request_or_after_the_head_start(site, monkeypatch, cause):
    monkeypatch.setattr(listener, "_HEAD_START_SECONDS", 0 if cause == "time" else 600)
    started = []

    async def serve(listening, stop):
        started.append(listening)
        await stop.wait()

    with listener.serving(parse_address(site.http, "http", ""), serve):
        if cause == "request":
            socket.create_connection(("127.0.0.1", site.port + 2)).close()
        eventually(lambda: started or not cause)
    eventually(lambda: "http" not in [each.name for each in threading.enumerate()])
    assert len(started) == bool(cause)
