"""How fast a subscriber catches up on a journal, while irwatch goes on watching."""

import json
import sqlite3
import time
from contextlib import closing
from functools import partial

from benchmarks.rig import Figures, Rig, line_with, print_table, running, timed, watching
from pipeline.journal import KEPT_MESSAGES, Journal
from tests.support import IRWATCH, Site, read_lines

MESSAGES_A_SECOND = 10_000  # of --seconds


def _fill(rig: Rig, site: Site, count: int) -> None:
    """With copies of a real message, mask and all."""
    out = rig.folder()
    timed(*IRWATCH, "replay", rig.opening(rig.large_clips[1], 100), "--out", out)
    message = read_lines(out / "clip.alerts.jsonl")[0]
    with closing(Journal(site.state)) as journal:
        path, message["journal"] = journal.path, journal.id
    rows = ((seq, json.dumps(message | {"seq": seq})) for seq in range(1, count + 1))
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO messages VALUES (?, ?)", rows)


def _read_all(site: Site, count: int) -> Figures:
    """Seconds from the first message to the last."""
    with running(*IRWATCH, "subscribe", site.publish, "--since", 0) as subscriber:
        line_with(subscriber, '"seq": 1,')
        started = time.perf_counter()
        line_with(subscriber, f'"seq": {count},')
        return (time.perf_counter() - started,)


def catch_up(rig: Rig) -> None:
    count = min(round(MESSAGES_A_SECOND * rig.seconds), KEPT_MESSAGES // 2)
    site = Site(rig.folder())
    if measures := rig.chosen({"subscribe --since 0": partial(_read_all, site, count)}):
        _fill(rig, site, count)
        with watching(site, rig.large_clips[2], "--loop"):
            times = rig.medians(measures)
        print_table(
            ["Catching up", "Messages", "Seconds", "Messages a second"],
            ([row, count, f"{each:.2f}", round(count / each)] for row, (each,) in times.items()),
        )
