import errno
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest

from pipeline import journal
from pipeline.journal import Journal
from pipeline.messages import numbered
from sources.errors import InputError
from tests.pipeline.test_delivery import event, numbers
from tests.support import IRWATCH, eventually, require


def fill(record, count):
    for _ in range(count):
        record.append(partial(numbered, event(), "node", replay=False))


def test_old_messages_expire_and_the_reply_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_MESSAGES", 5)
    with closing(Journal(tmp_path)) as record:
        fill(record, 12)
        page = record.page(2)
    assert (page["expired"], numbers(page["messages"], 99)) == (5, [8, 9, 10, 11, 12])


def test_messages_that_the_disk_refuses_are_served_and_saved_later(tmp_path):
    with closing(Journal(tmp_path)) as record:
        record._database.execute("PRAGMA max_page_count = 1")  # as full as it is now
        fill(record, 40)
        saved = record.page(0)["messages"]
        assert "full" in record.problem and len(saved) < 40
        assert numbers(saved + record.page(len(saved))["messages"], 99) == list(range(1, 41))
        record._database.execute("PRAGMA max_page_count = 1000")
    with closing(Journal(tmp_path)) as record:
        assert len(record.page(0)["messages"]) == 40


def test_a_journal_in_use_damaged_or_newer_is_refused_and_left_alone(tmp_path):
    with closing(Journal(tmp_path)) as record, pytest.raises(InputError, match="another irwatch"):
        Journal(tmp_path)
    with closing(sqlite3.connect(record.path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content in (record.path.read_bytes(), b"not a database" * 100):
        record.path.write_bytes(content)
        with pytest.raises(InputError, match=r"journal\.sqlite3"):
            Journal(tmp_path)
        assert record.path.read_bytes() == content


def test_a_number_that_was_published_but_not_saved_is_never_used_again(tmp_path):
    with closing(Journal(tmp_path)) as record:
        fill(record, 2)
        record._database.execute("PRAGMA query_only = ON")
        fill(record, 5)
    with closing(Journal(tmp_path)) as record:
        assert (record.page(2)["expired"], record.page(2)["messages"]) == (5, [])
        fill(record, 1)
        assert numbers(record.page(0)["messages"], 9) == [1, 2]
        assert (record.page(2)["expired"], numbers(record.page(2)["messages"], 9)) == (5, [8])


def test_a_disk_that_takes_no_write_at_all_gets_a_new_journal_id(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.EROFS, "Read-only file system")

    with closing(Journal(tmp_path)) as record:
        fill(record, 2)
        old = record.id
        record._database.execute("PRAGMA query_only = ON")
        monkeypatch.setattr(os, "fsync", refuse)
        fill(record, 3)
        page = record.page(0)
    assert {each["journal"] for each in page["messages"]} == {page["journal"]} != {old}
    assert numbers(page["messages"], 9) == [1, 2, 3] and "Read-only" in record.problem


def test_another_programs_lock_delays_an_alert_only_briefly(tmp_path):
    with closing(Journal(tmp_path)) as record, closing(sqlite3.connect(record.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        fill(record, 1)
        assert "locked" in record.problem and len(record.page(0)["messages"]) == 1
        other.rollback()
        record.flush()
        assert record.problem is None


@pytest.fixture
def small_disk(site):
    site.state.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", site.state]
    mounted = shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0
    require(mounted, "the right to mount a tmpfs")
    yield site.state
    subprocess.run(["umount", "--lazy", site.state], check=True)


@pytest.mark.parametrize("full_at_start", [False, True])
def test_alerts_go_on_over_a_full_disk(small_disk, full_at_start, site, spawn, sequence):
    def fill_up():
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))

    if full_at_start:
        fill_up()
    spawn(*IRWATCH, "run", sequence, "--loop", *site.options)
    subscriber = spawn(*IRWATCH, "subscribe", site.publish, "--since", 0)
    seen = [json.loads(subscriber.line())["seq"]]
    if not full_at_start:
        fill_up()
    eventually(lambda: site.metrics()["irwatch_delivery_up", None] == 0)
    assert site.get("/healthz")[0] == 503
    seen += [json.loads(subscriber.line())["seq"] for _ in range(3)]
    late = spawn(*IRWATCH, "subscribe", site.publish, "--since", 0)
    assert seen == [1, 2, 3, 4] == [json.loads(late.line())["seq"] for _ in range(4)]
    if not full_at_start:
        (small_disk / "filler").unlink()
        eventually(lambda: site.get("/healthz")[0] == 200)
