import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import av
import jsonschema
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from pipeline.messages import json_schema
from sources.simulator import SimulatedCamera
from tests.support import IRWATCH, ROOT, complaint, eventually, free_ports, irwatch, require


def get(site, path):
    with suppress(ConnectionError):
        connection = HTTPConnection(site.http, timeout=10)
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    return None, ""


def metrics(site):
    families = text_string_to_metric_families(get(site, "/metrics")[1])
    return {(s.name, s.labels.get("camera")): s.value for f in families for s in f.samples}


def readme_subscriber(site):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert len(code.splitlines()) <= 10
    return sys.executable, "-u", "-c", code.replace("tcp://127.0.0.1:5556", site.publish)


def test_a_file_alerts_both_subscribers_and_the_run_ends(sequence, site, spawn):
    ours, plain = spawn(*IRWATCH, "subscribe", site.publish), spawn(*readme_subscriber(site))
    done = irwatch("run", sequence / "infrared.mp4", *site.options)
    assert done.returncode == 0, done.stderr
    start = json.loads(ours.line())
    assert (start["event"], start["seq"], start["camera"]) == ("start", 1, "cam0")
    assert start["replay"] is False and abs(start["time"] - time.time()) < 60
    assert "start" in plain.line()
    assert eventually(lambda: json.loads(ours.line()).get("reason")) == "source_ended"
    assert ours.stop()[0] == 0


def test_topics_metrics_health_and_a_clean_stop(sequence, site, spawn):
    running = spawn(*IRWATCH, "run", sequence, "sim", "--loop", *site.options)
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo = 60_000
        subscriber.connect(site.publish)
        subscriber.subscribe("")
        latest = {}
        while not {b"status", b"tracks.cam0", b"alert.cam0", b"alert.cam1"} <= latest.keys():
            topic, body = subscriber.recv_multipart()
            latest[topic] = json.loads(body)
    for message in latest.values():
        jsonschema.validate(message, json.loads(json_schema()))
    assert latest[b"status"]["cameras"]["cam1"]["up"] and get(site, "/healthz")[0] == 200
    values = metrics(site)
    for name in ("frames_total", "camera_up", "alerts_total", "frame_latency_seconds_sum"):
        assert values[f"irwatch_{name}", "cam0"] > 0
    for name in ("frames_dropped_total", "reconnects_total", "tracks", "stage_seconds_sum"):
        assert (f"irwatch_{name}", "cam1") in values
    status, errors = running.stop()
    assert status == 0 and "Traceback" not in errors


@pytest.mark.parametrize("offset", [0, 1, 2], ids=["publish", "catch-up", "http"])
def test_a_busy_port_is_named(site, offset):
    with socket.create_server(("127.0.0.1", site.port + offset)):
        message = complaint(irwatch("run", "sim", *site.options))
    assert f"{site.port + offset}: the port is in use" in message


@pytest.mark.parametrize(
    "arguments", [["gone.mp4"], ["sim", "--publish", "5556"], ["sim", "--http", "127.0.0.1:http"]]
)
def test_mistakes_are_named(site, arguments):
    assert arguments[-1] in complaint(irwatch("run", *site.options, *arguments))


@contextmanager
def streaming(url):
    """Publish the simulated camera, with a keyframe twice a second."""
    stop = threading.Event()

    def send():
        camera, started = SimulatedCamera(1, 320, 256), time.monotonic()
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            options = {"g": "12", "tune": "zerolatency", "preset": "ultrafast", "crf": "15"}
            stream = container.add_stream("libx264", rate=25, options=options)
            stream.width, stream.height = 320, 256
            index = 0
            while not stop.wait(started + index / 25 - time.monotonic()):
                image = camera.render(50 + index % 80)[0]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
                index += 1

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def test_rtsp_alerts_reconnects_and_keeps_its_password(site, spawn, tmp_path):
    mediamtx, port = require(shutil.which("mediamtx"), "mediamtx on PATH"), free_ports(1)
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "me", "pass": "hush-hush", "permissions": rights}],
        "paths": {"all_others": {}},
    }
    (tmp_path / "server.yml").write_text(json.dumps(settings))
    url = f"rtsp://me:hush-hush@127.0.0.1:{port}/thermal"
    running = spawn(*IRWATCH, "run", url, *site.options)
    ours, plain = spawn(*IRWATCH, "subscribe", site.publish), spawn(*readme_subscriber(site))
    eventually(lambda: "refused" in get(site, "/healthz")[1])
    spawn(mediamtx, tmp_path / "server.yml")
    eventually(lambda: "404" in get(site, "/healthz")[1])
    for _ in range(2):
        with streaming(url):
            eventually(lambda: json.loads(ours.line())["event"] == "start")
            assert get(site, "/healthz")[0] == 200
        eventually(lambda: json.loads(ours.line()).get("reason") == "camera_down")
        assert get(site, "/healthz")[0] == 503
    assert "start" in plain.line()
    assert metrics(site)["irwatch_reconnects_total", "cam0"] >= 2
    assert "hush" not in get(site, "/healthz")[1] + get(site, "/metrics")[1] + running.stop()[1]


@pytest.mark.parametrize("command", ["run", "replay", "demo"])
def test_nothing_is_contacted_that_the_user_did_not_name(command, sequence, site, tmp_path):
    strace, trace = require(shutil.which("strace"), "strace"), tmp_path / "trace"
    home = tmp_path / "home"
    home.mkdir()
    # Without CI and the like in the environment, which would switch usage reports off anyway.
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPROFILEIMPORTTIME": "1"}
    arguments = {
        "run": [sequence, *site.options],
        "replay": [sequence, "--out", tmp_path / "out"],
        "demo": site.options,
    }[command]
    tracing = [
        strace,
        "-f",
        "--seccomp-bpf",
        "-o",
        trace,
        "-e",
        "bind,connect,sendto,sendmsg,sendmmsg",
    ]
    done = subprocess.run(
        [*tracing, *IRWATCH, command, *arguments, "--device", "cpu"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    calls = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    used = {(re.search(r"(\w+)\(", c)[1], int(re.search(r"htons\((\d+)", c)[1])) for c in calls}
    own = {("bind", site.port + offset) for offset in range(3)}
    subscribing = {("connect", site.port), ("connect", site.port + 1)}
    assert all('"127.0.0.1"' in call for call in calls)
    if command == "demo":
        assert ("connect", site.port) in used  # so the trace does see connections
        used -= subscribing
    assert used == (set() if command == "replay" else own)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "openvino" in imported and not imported & {"torch", "openvino_telemetry"}
    assert list(home.iterdir()) == []
