import json
import os
import re
import shutil
import socket
import subprocess
import time

import jsonschema
import pytest
import zmq

from pipeline.messages import json_schema
from tests.support import (
    IRWATCH,
    complaint,
    eventually,
    irwatch,
    readme_subscriber,
    require,
)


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
    assert latest[b"status"]["cameras"]["cam1"]["up"] and site.get("/healthz")[0] == 200
    values = site.metrics()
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
    own_cache = home / ".cache" / "irwatch"
    assert {each for each in home.rglob("*") if own_cache not in each.parents} <= {
        own_cache,
        own_cache.parent,
    }
