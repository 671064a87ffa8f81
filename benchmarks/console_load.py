"""What evidence and viewers cost the pipeline, and how fast a long history opens.

See docs/performance.md. Run it from the repository's root: python -m benchmarks.console_load VIDEO
"""

import json
import socket
import sqlite3
import threading
import time
import timeit
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from benchmarks.rig import print_table, scrape, watching
from pipeline import history
from pipeline.journal import Journal
from tests.support import Site, track_record

ALERTS = 100_000
ROUNDS = 3
REQUESTS = (
    "/api/alerts",
    "/api/alerts?camera=cam3&until=1700100000",
    "/api/alerts?verdict=bird",
    "/api/cameras",
    "/api/alerts.csv",
)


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
        stack.enter_context(watching(site, *[source] * cameras, "--loop", "-c", settings))
        stack.callback(stop.set)
        for viewer in (watch_live, watch_live, stall) * loaded:
            threading.Thread(target=viewer, args=(site, stop)).start()
        time.sleep(10)
        before = scrape(site)
        time.sleep(seconds)
        after = scrape(site)
        assert not loaded or list(site.state.glob("evidence/*.mp4")), "nothing was recorded"
    gained = after - before
    done, dropped = gained["irwatch_frames_total"], gained["irwatch_frames_dropped_total"]
    memory = (each["process_resident_memory_bytes"] / 1e6 for each in (before, after))
    return done / seconds, dropped / (done + dropped), *memory


def fill_history(state: Path) -> None:
    with closing(Journal(state)) as journal:
        path = journal.path
    with closing(sqlite3.connect(path)) as database, database:
        for n in range(ALERTS):
            stamp = {"alert_id": f"a{n}", "camera": f"cam{n % 8}", "time": 1.7e9 + 60 * n}
            history.note(database, stamp | {"track": track_record(), "replay": False})


def slowest_answer(site: Site, path: str) -> str:
    def ask() -> None:
        assert site.get(path)[0] == 200

    return f"{1000 * max(timeit.repeat(ask, number=1, repeat=5)):.0f} ms"


def time_history() -> None:
    with TemporaryDirectory() as scratch:
        fill_history((site := Site(Path(scratch))).state)
        with watching(site, "sim"):
            rows = ([path, slowest_answer(site, path)] for path in REQUESTS)
            print_table(["Request", "Slowest of 5"], rows)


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
