"""A real RTSP server on loopback, and cameras that publish to it."""

import base64
import hashlib
import json
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count

import av

from tests.support import eventually, free_ports, require

CODECS = {
    "h264": ("libx264", "yuv420p", {"tune": "zerolatency", "preset": "ultrafast", "crf": "18"}),
    "h265": (
        "libx265",
        "yuv420p",
        {"tune": "zerolatency", "preset": "ultrafast", "crf": "15", "x265-params": "log-level=0"},
    ),
    "mjpeg": ("mjpeg", "yuvj420p", {"huffman": "default", "force_duplicated_matrix": "1"}),
}


class Server:
    """mediamtx. With a password, readers must log in as `me`."""

    def __init__(self, folder, password=None):
        self._program = require(shutil.which("mediamtx"), "mediamtx on PATH")
        self.port, self._settings, self._process = free_ports(4), folder / "mediamtx.yml", None
        even = self.port + 2 - self.port % 2
        users = [{"user": "any", "permissions": [{"action": "publish"}]}]
        reader = {"user": "any", "permissions": [{"action": "read"}]}
        if password:  # hashed, since mediamtx refuses most punctuation in a plain one
            digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
            reader |= {"user": "me", "pass": f"sha256:{digest}"}
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "readTimeout": "60s",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtpAddress": f"127.0.0.1:{even}",
            "rtcpAddress": f"127.0.0.1:{even + 1}",
            "rtspTransports": ["tcp", "udp"],
            "authInternalUsers": [*users, reader],
            "paths": {"all_others": {}},
        }
        self._settings.write_text(json.dumps(settings))

    def url(self, path="thermal"):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        self._process = subprocess.Popen([self._program, self._settings], stdout=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def hang(self):
        self._process.send_signal(signal.SIGSTOP)

    def wake(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def lossy_path(server, every):
    """A way to the server for one UDP reader, which loses packets. Yields a URL and the losses."""
    lost, stop = [], threading.Event()

    def relay(door, media):
        with (
            door.accept()[0] as reader,
            socket.create_connection(("127.0.0.1", server.port)) as far,
        ):
            numbers, own = count(1), media.getsockname()[1]
            while not stop.is_set():
                for ready in select.select([reader, far, media], [], [], 0.1)[0]:
                    if not (data := ready.recv(65536)):
                        return
                    if ready is far:
                        reader.sendall(data)
                    elif ready is reader:
                        if ports := re.search(rb"client_port=(\d+)-\d+", data):
                            destination = "127.0.0.1", int(ports[1])
                            data = data.replace(ports[0], b"client_port=%d-%d" % (own, own + 1))
                        far.sendall(data)
                    elif (number := next(numbers)) % every:
                        media.sendto(data, destination)
                    else:
                        lost.append(number)

    port = free_ports(3)
    with (
        socket.create_server(("127.0.0.1", port)) as door,
        socket.socket(type=socket.SOCK_DGRAM) as media,
    ):
        media.bind(("127.0.0.1", port + port % 2))
        relaying = threading.Thread(target=relay, args=[door, media], daemon=True)
        relaying.start()
        try:
            yield f"rtsp://127.0.0.1:{port}/thermal", lost
        finally:
            stop.set()
            relaying.join(5)


class Clip:
    """Encoded once, so that streaming it costs almost nothing."""

    def __init__(self, folder, images, codec="h264", fps=25, keyframes=12):
        encoder, pixels, options = CODECS[codec]
        self.path, self.fps = folder / f"{codec}-{id(self)}.mkv", fps
        with av.open(str(self.path), "w") as container:
            options = options | {"g": str(keyframes), "qmax": "4" if codec == "mjpeg" else "51"}
            stream = container.add_stream(encoder, rate=fps, options=options)
            (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = images[0].shape, pixels
            # On more, MJPEG gets restart markers, which FFmpeg's RTP sender does not announce.
            stream.cctx.thread_count = 1
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
            container.mux(stream.encode())

    def _send(self, url, stop, alter):
        options = {"rtsp_transport": "tcp"}
        with av.open(str(self.path)) as source, av.open(url, "w", "rtsp", options) as sink:
            stream = sink.add_stream_from_template(source.streams.video[0])
            coded = [(bytes(each), each.is_keyframe) for each in source.demux() if each.size]
            started = time.monotonic()
            for index in count():
                if stop.wait(max(0, started + index / self.fps - time.monotonic())):
                    return
                content, is_keyframe = coded[index % len(coded)]
                if content := alter(index, content):
                    packet = av.Packet(content)
                    packet.stream, packet.is_keyframe = stream, is_keyframe
                    packet.time_base, packet.pts, packet.dts = Fraction(1, self.fps), index, index
                    sink.mux(packet)

    @contextmanager
    def streaming(self, url, alter=lambda index, content: content):
        """Loops, and reconnects as a camera would. `alter` may withhold a packet."""
        stop = threading.Event()

        def send():
            while not stop.wait(0.05):
                with suppress(av.FFmpegError):
                    self._send(url, stop, alter)

        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        try:
            yield
        finally:
            stop.set()
            sender.join(5)
