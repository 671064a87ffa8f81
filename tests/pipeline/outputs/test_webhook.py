import json
import random
import shutil
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.outputs import runner
from tests.support import eventually, free_ports


@contextmanager
def receiver(port, status=lambda: 204, context=None):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, answer = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                status(),
            )
            posts.append((answer, self.path, self.headers, body))
            if answer:
                self.send_response_only(answer)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield posts
        server.shutdown()


def taken(posts):
    return [body["seq"] for status, *_, body in posts if status == 204]


def hook(port, **keys):
    return {"type": "webhook", "url": f"http://127.0.0.1:{port}/in?token=hush", **keys}


@pytest.mark.parametrize("seed", range(3))
def test_each_message_arrives_in_order_through_any_failure(mast, seed, monkeypatch, caplog):
    monkeypatch.setattr(runner, "_LONGEST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(runner, "_FIRST_RETRY_SECONDS", 0.01)
    port, rng = free_ports(1), random.Random(seed)
    with (
        receiver(port, lambda: rng.choice([204, 204, 204, 500, 400, 307, None])) as posts,
        mast(hook(port, headers={"Authorization": "Bearer hush"})) as running,
    ):
        running.see("start", *["update"] * 18, "end")
        eventually(lambda: len(taken(posts)) == 20)
    assert taken(posts) == list(range(1, 21)) and len(posts) > 20
    for _, path, headers, body in posts:
        assert (path, headers["Authorization"]) == ("/in?token=hush", "Bearer hush")
        assert headers["Idempotency-Key"] == f"{body['journal']}-{body['seq']}"
    assert "retrying" in caplog.text and "hush" not in caplog.text


def test_an_output_starts_with_its_first_run_and_resumes_after_others(mast, site):
    port = free_ports(1)
    with mast() as running:
        running.see("start", "end")
    with mast(hook(port)) as running:
        running.see("start", "end", number=2, age=60)
        eventually(
            lambda: running.output("webhook") == {"problem": "Connection refused", "behind": 2}
        )
    with receiver(port) as posts:
        with mast(hook(port, events=["start", "end"])) as running:
            eventually(lambda: len(posts) == 2)
            running.see("start", "update", "end", number=3)
        with mast(hook(port)):
            pass
        assert taken(posts) == [3, 4, 5, 7]
        assert [headers["Irwatch-Late"] for *_, headers, _ in posts] == ["true"] * 2 + ["false"] * 2
        shutil.move(site.state, site.state.with_name("old"))
        shutil.copytree(site.state.with_name("old") / "outputs", site.state / "outputs")
        with mast(hook(port)) as running:
            running.see("start")
        assert taken(posts)[4:] == [1]


def test_a_hung_output_delays_neither_another_nor_the_exit(mast):
    port = free_ports(2)
    with socket.create_server(("127.0.0.1", port + 1)), receiver(port) as posts:
        with mast(hook(port + 1), hook(port)) as running:
            running.see("start", "end")
            eventually(lambda: len(posts) == 2, 5)
            assert running.output("webhook")["behind"] == 2
            stopping = time.monotonic()
        assert time.monotonic() - stopping < 5  # its request has 10 s


def test_alerts_arrive_while_the_journal_cannot_be_written(mast):
    with receiver(port := free_ports(1)) as posts, mast(hook(port)) as running:
        running.outlets.delivery._journal._database.execute("PRAGMA query_only = ON")
        running.see("start", "end")
        eventually(lambda: taken(posts) == [1, 2])
        assert running.outlets.delivery.problem


def test_https_needs_a_trusted_certificate(mast, tls):
    url = f"https://127.0.0.1:{(port := free_ports(1))}/"
    outputs = hook(port, url=url, **tls.keys), hook(port, url=url, name="wary", ca="other.pem")
    with receiver(port, context=tls.context) as posts, mast(*outputs) as running:
        running.see("start")
        assert "not trusted" in eventually(lambda: running.output("wary")["problem"])
        eventually(lambda: taken(posts) == [1])
