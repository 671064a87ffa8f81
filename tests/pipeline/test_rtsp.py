"""Cameras behind a real RTSP server."""

import base64
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from urllib.parse import quote

import numpy as np
import pytest

from pipeline.site import MAX_CAMERAS
from sources.rtsp import full_url, read_rtsp
from sources.stream import StreamLost
from tests.rtsp import Clip, Server, lossy_path
from tests.support import IRWATCH, eventually, irwatch, readme_subscriber, simulate

PASSWORD = "hush@#/?%41+ '\"é"


@pytest.fixture(scope="module")
def images():
    return simulate(84, first=50, seed=1, width=320, height=256)[0]


@pytest.fixture(scope="module")
def clip(images, tmp_path_factory):
    return Clip(tmp_path_factory.mktemp("clip"), images)


@pytest.fixture
def serve(tmp_path):
    made = []

    def make(password=None):
        made.append(Server(tmp_path, password))
        return made[-1]

    yield make
    for server in made:
        server.kill()


def receive(url, count, transport="tcp"):
    def attempt():
        try:
            with closing(read_rtsp(url, transport)) as frames:
                return list(islice(frames, count))
        except StreamLost:
            return None

    return eventually(attempt)


def worst_error(frames, images):
    """Over frames, the mean difference from the likest picture that was sent."""
    sent = np.array(images)[:, ::4, ::4].astype(np.int16)
    return max(np.abs(sent - frame.image[::4, ::4]).mean((1, 2)).min() for frame in frames)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize("codec", ["h264", "h265", "mjpeg"])
def test_each_codec_arrives_true_and_on_time(serve, images, tmp_path, codec, transport):
    url = serve().start().url()
    with Clip(tmp_path, images[:24], codec).streaming(url):
        frames = receive(url, 20, transport)
    assert worst_error(frames, images) < 2
    assert np.median(np.diff([frame.time for frame in frames])) == pytest.approx(0.04, abs=0.015)


@pytest.mark.parametrize("codec", ["h264", "h265", "mjpeg"])
def test_frames_that_lost_packets_are_skipped_on_the_same_connection(
    serve, images, tmp_path, codec
):
    server = serve().start()
    with Clip(tmp_path, images[:48], codec, keyframes=6).streaming(server.url()):
        receive(server.url(), 1)
        with (
            lossy_path(server, every=60 if codec != "mjpeg" else 25) as (url, lost),
            closing(read_rtsp(url, "udp")) as stream,
        ):
            frames = list(islice(stream, 40))
    assert len(lost) >= 3 and worst_error(frames, images) < 2


def test_a_colon_in_a_password_reaches_the_camera():
    """On a socket of its own, since mediamtx splits a password at its colon."""
    challenge = b'RTSP/1.0 401 No\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n'
    with socket.create_server(("127.0.0.1", 0)) as camera, ThreadPoolExecutor() as pool:
        url = full_url(f"rtsp://127.0.0.1:{camera.getsockname()[1]}/a", "me", f"a:{PASSWORD}")
        pool.submit(list, read_rtsp(url, "tcp"))
        with camera.accept()[0] as client:
            client.recv(4096)
            client.sendall(challenge)
            assert base64.b64encode(f"me:a:{PASSWORD}".encode()) in client.recv(4096)


def test_a_camera_that_accepts_and_says_nothing_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(StreamLost, match="nothing"):
        next(read_rtsp(f"rtsp://127.0.0.1:{mute.getsockname()[1]}/a", "tcp"))


def test_a_sender_that_stops_without_closing_is_given_up_on(serve, clip):
    url, sending = serve().start().url(), [True]
    with clip.streaming(url, lambda _, content: sending and content):
        receive(url, 1)
        frames = read_rtsp(url, "tcp")
        next(frames)
        sending.clear()
        with pytest.raises(StreamLost, match="nothing"):
            list(frames)


def test_alerts_come_with_any_password_which_is_never_shown(
    serve, clip, site, spawn, tmp_path, monkeypatch
):
    server = serve(PASSWORD).start()
    monkeypatch.setenv("SECRET", PASSWORD)
    (tmp_path / "site.yaml").write_text(
        f"cameras:\n  north:\n    source: {server.url()}\n"
        "    username: me\n    password: ${SECRET}\n"
    )
    wrong = server.url().replace("//", f"//me:{quote(PASSWORD, safe='')}x@")
    arguments = "-c", tmp_path / "site.yaml", wrong
    ours, plain = spawn(*IRWATCH, "subscribe", site.publish), spawn(*readme_subscriber(site))
    running = spawn(*IRWATCH, "run", *arguments, *site.options)
    with clip.streaming(server.url()):
        assert json.loads(ours.line())["camera"] == "north" and "start" in plain.line()
        eventually(lambda: "401" in site.camera("cam0")["problem"])
        shown = site.get("/healthz")[1] + site.get("/metrics")[1] + running.stop()[1]
        checked = irwatch("check", *arguments)
    good, bad = checked.stdout.splitlines()
    assert checked.returncode == 1 and bad.startswith("FAILED: cam0") and "401" in bad
    assert good.startswith("ok: north") and "320x256, 8-bit, 2" in good
    assert "hush" not in shown + checked.stdout + checked.stderr + ours.stop()[1]


def test_outages_are_reported_and_survived_while_another_camera_goes_on(
    serve, clip, site, spawn, images, tmp_path
):
    server = serve()
    running = spawn(*IRWATCH, "run", server.url(), clip.path, "--loop", *site.options)
    subscriber = spawn(*IRWATCH, "subscribe", site.publish)

    def becomes(up, seconds):
        def probe():
            assert site.camera("cam1")["up"]
            return site.camera("cam0")["up"] == up

        eventually(probe, seconds)
        assert site.metrics()["irwatch_camera_up", "cam0"] == up
        assert site.get("/healthz")[0] == (200 if up else 503)

    def tells(**wanted):
        wanted["camera"] = "cam0"
        eventually(lambda: wanted.items() <= json.loads(subscriber.line()).items())

    eventually(lambda: site.camera("cam1").get("up"))
    assert "refused" in site.camera("cam0")["problem"]
    with clip.streaming(server.url()):
        server.start()
        for fail, mend in ((server.kill, server.start), (server.hang, server.wake)):
            becomes(True, 5.5)  # keyframes are half a second apart
            tells(event="start")
            fail()
            becomes(False, 6)
            tells(reason="camera_down")
            mend()
        becomes(True, 5.5)
    becomes(False, 6)
    with Clip(tmp_path, [image[:200, :280].copy() for image in images]).streaming(server.url()):
        becomes(True, 5.5)
        server.hang()
        asked = time.monotonic()
        status, errors = running.stop(signal.SIGINT)
        assert status == 0 and time.monotonic() - asked < 2, errors
        server.wake()
    assert "Traceback" not in errors


def test_a_frozen_picture_is_reported_until_it_moves(serve, clip, site, spawn, images, tmp_path):
    server = serve().start()
    spawn(*IRWATCH, "run", server.url(), *site.options)
    with Clip(tmp_path, images[:1] * 12).streaming(server.url()):
        eventually(lambda: "frozen" in (site.camera("cam0").get("problem") or ""))
        assert site.metrics()["irwatch_camera_up", "cam0"] == 0
    with clip.streaming(server.url()):
        eventually(lambda: site.camera("cam0")["up"])


def test_the_most_cameras_allowed_are_all_read_at_once(serve, clip):
    server = serve().start()
    with clip.streaming(server.url()), ThreadPoolExecutor(MAX_CAMERAS) as pool:
        for frames in pool.map(receive, [server.url()] * MAX_CAMERAS, [30] * MAX_CAMERAS):
            assert len({frame.image.tobytes() for frame in frames}) == 30
