"""Kills the publisher or the subscriber at random moments, then compares what each one has.

python -m tests.endurance.kills --rounds 100
"""

import json
import random
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from tests.support import IRWATCH, Site, eventually, read_lines, simulate, write_video


def journalled(site):
    with closing(sqlite3.connect(site.state / "journal.sqlite3")) as database:
        rows = database.execute("SELECT body FROM messages ORDER BY seq")
        return [json.loads(body) for (body,) in rows]


def play(folder, rounds, seed):
    """Returns the journal's messages, and those that the subscriber printed."""
    site, rng, printed = Site(folder), random.Random(seed), folder / "printed.jsonl"
    images = simulate(30, first=20, fps=10, width=320, height=256, drones=4, birds=0)[0]
    clip = write_video(folder / "drones.mkv", images, stamps=range(0, 60, 2))
    printed.touch()

    def publish():
        command = [*IRWATCH, "run", clip, "--loop", *site.options]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def subscribe():
        since = max((message["seq"] for message in read_lines(printed)), default=0)
        with printed.open("a") as out:
            command = [*IRWATCH, "subscribe", site.publish, "--since", str(since)]
            return subprocess.Popen(command, stdout=out)

    def progress():
        with suppress(sqlite3.Error):
            return len(journalled(site))
        return 0

    running = {publish: publish(), subscribe: subscribe()}
    try:
        eventually(progress, 60)
        for _ in range(rounds):
            if rng.random() < 0.7:  # mostly in mid-alert, otherwise perhaps while starting
                before = progress()
                eventually(lambda: progress() > before, 60)  # noqa: B023
            time.sleep(rng.uniform(0, 1.5))
            victim = rng.choice([publish, subscribe])
            running[victim].kill()
            running[victim].wait()
            time.sleep(rng.uniform(0, 1))
            running[victim] = victim()
        before = progress()
        eventually(lambda: len(read_lines(printed)) > before + 8, 60)
        running[publish].terminate()
        running[publish].wait()
        with suppress(AssertionError):
            eventually(lambda: len(read_lines(printed)) >= progress(), 10)
    finally:
        for process in running.values():
            process.kill()
            process.wait()
    return journalled(site), read_lines(printed)


def check(journal, printed):
    assert printed == journal
    assert [message["seq"] for message in journal] == list(range(1, len(journal) + 1))
    starts, ends = (
        sorted(each["alert_id"] for each in journal if each["event"] == event)
        for event in ("start", "end")
    )
    assert starts and starts == ends


def main(rounds: int = 100, seed: int = 0):
    with TemporaryDirectory() as folder:
        journal, printed = play(Path(folder), rounds, seed)
    crashed = sum(message.get("reason") == "restart" for message in journal)
    print(f"{len(journal)} journalled, {len(printed)} printed, {crashed} ended after a crash")
    check(journal, printed)


if __name__ == "__main__":
    typer.run(main)
