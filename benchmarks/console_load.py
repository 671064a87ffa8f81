"""What evidence and viewers cost the pipeline, and how fast a long history opens.

See docs/performance.md. Run it from the repository's root: python -m benchmarks.console_load VIDEO
"""

import json
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from pipeline import history
from pipeline.journal import Journal
from tests.support import IRWATCH, Site, eventually, track_record

ALERTS = 100_000
ROUNDS = 3


def watch_live(site: Site, stop: threading.Event) -> None:
    """Asks as the page does. A browser's own work would be on another machine."""
    while not stop.is_set():
        site.get("/api/live?pictures=1")


def stall(site: Site, stop: threading.Event) -> None:
    """Asks for pictures and reads none, again whenever irwatch may have given up on it."""
    while not stop.is_set():
        with socket.socket() as viewer:
            viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            viewer.connect(("127.0.0.1", site.port + 2))
            viewer.sendall(b"GET /api/live?pictures=1 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
            stop.wait(15)


def throughput(source: str, cameras: int, seconds: float, loaded: bool) -> tuple[float, ...]:
    """Frames a second, the share dropped, and the memory in MB at the start and the end."""
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        site, settings, stop = Site(Path(scratch)), Path(scratch) / "site.yaml", threading.Event()
        settings.write_text(f"evidence_gb: {5 * loaded}")
        command = [*IRWATCH, "run", *[source] * cameras, "--loop", "-c", settings, *site.options]
        running = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(running.terminate)
        stack.callback(stop.set)
        eventually(lambda: site.get("/healthz")[0] == 200, 120)
        for viewer in (watch_live, watch_live, stall) * loaded:
            threading.Thread(target=viewer, args=(site, stop)).start()

        def reading() -> list[float]:
            names = (
                "irwatch_frames_total",
                "irwatch_frames_dropped_total",
                "process_resident_memory_bytes",
            )
            values = site.metrics()
            return [sum(v for (key, _), v in values.items() if key == name) for name in names]

        time.sleep(10)
        before = reading()
        time.sleep(seconds)
        after = reading()
        assert not loaded or list(site.state.glob("evidence/*.mp4")), "nothing was recorded"
    done, dropped = after[0] - before[0], after[1] - before[1]
    return done / seconds, dropped / (done + dropped), before[2] / 1e6, after[2] / 1e6


def fill_history(state: Path) -> None:
    with closing(Journal(state)) as journal:
        path = journal.path
    with closing(sqlite3.connect(path)) as database, database:
        for n in range(ALERTS):
            stamp = {"alert_id": f"a{n}", "camera": f"cam{n % 8}", "time": 1.7e9 + 60 * n}
            history.note(database, stamp | {"track": track_record(), "replay": False})


def time_history() -> None:
    with TemporaryDirectory() as scratch:
        fill_history((site := Site(Path(scratch))).state)
        with subprocess.Popen(
            [*IRWATCH, "run", "sim", *site.options], stderr=subprocess.DEVNULL
        ) as running:
            try:
                eventually(lambda: site.get("/healthz")[0] == 200, 120)
                print("| Request | Slowest of 5 |\n|---|---|")
                for path in (
                    "alerts",
                    "alerts?camera=cam3&until=1700100000",
                    "alerts?verdict=bird",
                    "cameras",
                    "alerts.csv",
                ):
                    slowest = 0.0
                    for _ in range(5):
                        started = time.perf_counter()
                        assert site.get(f"/api/{path}")[0] == 200
                        slowest = max(slowest, time.perf_counter() - started)
                    print(f"| /api/{path} | {1000 * slowest:.0f} ms |", flush=True)
            finally:
                running.terminate()


def main(source: str, cameras: int = 16, seconds: float = 20) -> None:
    """Give more cameras than the machine can keep up with, so that any cost shows."""
    time_history()
    runs = [
        [throughput(source, cameras, seconds, loaded) for loaded in (False, True)]
        for _ in range(ROUNDS)
    ]
    print("\n| | Frames a second | Dropped | Memory |\n|---|---|---|---|")
    for name, column in zip(
        ("Alone", "Evidence and viewers"), zip(*runs, strict=True), strict=True
    ):
        rate, dropped, first, last = map(median, zip(*column, strict=True))
        print(f"| {name} | {rate:.0f} | {dropped:.0%} | {first:.0f} to {last:.0f} MB |")
    print("Ratios:", json.dumps([round(loaded[0] / alone[0], 2) for alone, loaded in runs]))


if __name__ == "__main__":
    typer.run(main)
