"""Four RTSP cameras whose server is killed and hung in turn. Prints what irwatch holds on to.

python -m tests.endurance.soak --minutes 30
"""

import subprocess
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from tests.rtsp import Clip, Server
from tests.support import IRWATCH, Site, eventually, simulate

CAMERAS = (
    ("h264", "tcp", 320, 256),
    ("h265", "tcp", 320, 256),
    ("mjpeg", "tcp", 256, 192),
    ("h264", "udp", 160, 128),
)
FPS = 9
WARM_UP_SHARE = 1 / 6


def holdings(pid):
    """MiB, threads and descriptors."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), descriptors


def soak(folder, minutes):
    """Returns the holdings before each outage, after warm-up, and the final metrics."""
    site, server, samples = Site(folder), Server(folder).start(), []
    lines = ["cameras:"]
    with ExitStack() as stack:
        stack.callback(server.kill)
        for n, (codec, transport, width, height) in enumerate(CAMERAS):
            images = simulate(12 * FPS, seed=n, fps=FPS, width=width, height=height)[0]
            stack.enter_context(Clip(folder, images, codec, FPS, FPS).streaming(server.url(n)))
            lines.append(f"  c{n}: {{source: '{server.url(n)}', transport: {transport}}}")
        (folder / "site.yaml").write_text("\n".join(lines))
        command = [*IRWATCH, "run", "-c", folder / "site.yaml", *site.options]
        running = subprocess.Popen(command)
        stack.callback(running.kill)
        started = time.monotonic()
        for outage in count():
            eventually(lambda: site.get("/healthz")[0] == 200, 60)
            time.sleep(15)
            elapsed, held = (time.monotonic() - started) / 60, holdings(running.pid)
            print(
                f"{elapsed:5.1f} min: {held[0]:.1f} MiB, {held[1]} threads, {held[2]} descriptors",
                flush=True,
            )
            if elapsed > minutes * WARM_UP_SHARE:
                samples.append(held)
            if elapsed > minutes:
                return samples, outage, site.metrics()
            fail, mend = (server.hang, server.wake) if outage % 2 else (server.kill, server.start)
            fail()
            time.sleep(12)
            mend()


def main(minutes: float = 30):
    with TemporaryDirectory() as folder:
        samples, outages, metrics = soak(Path(folder), minutes)
    for name in ("frames", "frames_dropped", "reconnects", "alerts"):
        print(name, sum(v for (key, _), v in metrics.items() if key == f"irwatch_{name}_total"))
    first, last = (
        [median(column) for column in zip(*part, strict=True)]
        for part in (samples[:3], samples[-3:])
    )
    print(f"{outages} outages; MiB, threads and descriptors went from {first} to {last}")
    assert last[0] < 1.05 * first[0]
    # A camera that is recording a clip holds one more of each.
    assert last[1] <= first[1] + len(CAMERAS) and last[2] <= first[2] + len(CAMERAS)


if __name__ == "__main__":
    typer.run(main)
