"""Helpers that tests share."""

import json
import os
import queue
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from fractions import Fraction
from http.client import HTTPConnection
from pathlib import Path

import av
import pytest
from prometheus_client.parser import text_string_to_metric_families

from pipeline.addresses import parse_endpoints
from sources.simulator import SimulatedCamera

ROOT = Path(__file__).parent.parent
IRWATCH = [sys.executable, "-m", "pipeline"]


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return available


def irwatch(*arguments, **options):
    command = [*IRWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def on_loopback_only(*command):
    """In namespaces of its own, for programs that listen on every interface or probe the network.

    Whatever it started ends with it.
    """
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    wrapped = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and subprocess.run([*wrapped, "true"]).returncode == 0
    require(works, "ip, and the right to make namespaces")
    return [*wrapped, *map(str, command)]


def complaint(result):
    """The one message that a user's mistake must get."""
    assert result.returncode == 2, result.stderr
    lines = [line for line in result.stderr.splitlines() if "detector: " not in line]
    assert len(lines) == 1, result.stderr
    return lines[0]


def readme_subscriber(site):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert len(code.splitlines()) <= 10
    return sys.executable, "-u", "-c", code.replace("tcp://127.0.0.1:5556", site.publish)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def free_ports(count):
    """The first of a run of unused ports, below those that the system hands out itself."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    start = 20_000 + (os.getppid() % 6 + 6 * worker) * 600 % 12_000 + free_ports.used
    for first in range(start, 32_700, count):
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        free_ports.used += count
        return first
    raise RuntimeError("no free ports")


free_ports.used = 0


class Site:
    """Ports and a state folder for one irwatch."""

    def __init__(self, folder):
        self.port = free_ports(3)
        self.publish, self.http = f"tcp://127.0.0.1:{self.port}", f"127.0.0.1:{self.port + 2}"
        self.endpoints = parse_endpoints(self.publish, None, "--publish")
        self.state = folder / "state"
        self.options = ["--publish", self.publish, "--http", self.http, "--state", str(self.state)]

    def get(self, path, method="GET", body=None, **headers):
        with suppress(ConnectionError), closing(HTTPConnection(self.http, timeout=10)) as http:
            http.request(method, path, body and json.dumps(body), headers)
            response = http.getresponse()
            return response.status, response.read().decode(errors="replace")
        return None, ""

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {(s.name, s.labels.get("camera")): s.value for f in families for s in f.samples}

    def camera(self, name):
        """Its health, or nothing before irwatch is listening."""
        return json.loads(self.get("/healthz")[1] or "{}").get("cameras", {}).get(name, {})


class Background:
    """A process whose output lines can be waited for."""

    def __init__(self, command):
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self._lines = queue.Queue()
        threading.Thread(target=lambda: list(map(self._lines.put, self.process.stdout))).start()

    def line(self):
        return self._lines.get(timeout=60)

    def stop(self, number=signal.SIGTERM):
        """Ask it to end, and return its exit status and standard error."""
        self.process.send_signal(number)
        return self.process.wait(timeout=20), self.process.stderr.read()


def eventually(probe, seconds=30):
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return answer


def write_video(path, images, codec="libx264", pixels="yuv420p", stamps=None, **muxing):
    with av.open(f"file:{path}", "w", options=muxing) as container:
        options = {"crf": "15", "preset": "ultrafast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=25, options=options)
        (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = images[0].shape, pixels
        for index, image in enumerate(images):
            layout = "gray" if image.itemsize == 1 else "gray16le"
            frame = av.VideoFrame.from_ndarray(image, format=layout)
            colour_range = "JPEG" if pixels.startswith(("yuvj", "gray")) else "MPEG"
            frame = frame.reformat(
                format=pixels, src_color_range="JPEG", dst_color_range=colour_range
            )
            frame.pts, frame.time_base = stamps[index] if stamps else index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_raw_video(path, array, pixels):
    """One frame whose bytes are the array's."""
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("rawvideo", rate=25)
        (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = array.shape[:2], pixels
        frame = av.VideoFrame(stream.cctx.width, stream.cctx.height, pixels)
        frame.planes[0].update(array.tobytes())
        container.mux(stream.encode(frame) + stream.encode())
    return path


def simulate(frames, first=0, **settings):
    """Images and their labels."""
    camera = SimulatedCamera(**settings)
    return tuple(zip(*(camera.render(first + index) for index in range(frames)), strict=True))


def track_record(number=1, x=100.0, y=100.0, label="drone", confidence=0.9, coasting=False):
    return {
        "id": number,
        "label": label,
        "confidence": confidence,
        "box": [x, y, 10.0, 10.0],
        "velocity": [0.0, 0.0],
        "coasting": coasting,
        "mask": None,
    }
