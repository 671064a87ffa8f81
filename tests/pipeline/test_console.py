"""The console in headless Chromium, against a running irwatch."""

import json
import re
import shutil
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.site import load_site
from tests.pipeline.test_web import event, journalled, serving
from tests.support import IRWATCH, eventually, free_ports, require, simulate, write_video

expect.set_options(timeout=30_000)


@pytest.fixture
def page(site):
    program = require(shutil.which("chromium"), "chromium on PATH")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[only_loopback])
        page, faults, asked = browser.new_page(viewport={"width": 900, "height": 700}), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: asked.append(request.url))
        yield page
        browser.close()
    assert faults == [] and all(url.startswith(("http://127.0.0.1:", "data:")) for url in asked)


@pytest.fixture
def running(site, spawn, tmp_path):
    """Starts irwatch on a camera with a drone, and one that is down."""
    images = simulate(100, first=50, seed=2, width=320, height=256, birds=0)[0]
    clip = write_video(tmp_path / "flight.mp4", images)
    (tmp_path / "site.yaml").write_text(
        f"cameras: {{north: {{source: {clip}}}, south: {{source: 'rtsp://127.0.0.1:{free_ports(1)}/a'}}}}"
    )

    def start():
        started = spawn(*IRWATCH, "run", "-c", tmp_path / "site.yaml", "--loop", *site.options)
        eventually(lambda: site.camera("north").get("up"))
        return started

    return start


def test_from_a_live_box_to_a_verdict_that_survives_a_restart(page, running, site):
    first = running()
    page.goto(f"http://{site.http}/")
    north, south = (page.locator(".tile", has_text=name) for name in ("north", "south"))
    expect(north.locator(".stage canvas")).to_have_attribute(
        "aria-label", re.compile(r"drone \d+%")
    )
    expect(north.locator(".insets canvas")).to_be_visible()
    has_red = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
        .data.some((value, n, all) => n % 4 == 0 && value > 240 && all[n + 1] < 90)"""
    eventually(lambda: north.locator(".stage canvas").evaluate(has_red))
    expect(south).to_contain_text("Camera down")
    expect(page.locator("#banner")).to_contain_text("Drone on north")

    page.click("#banner a")
    eventually(
        lambda: page.locator("video").evaluate("v => v.currentTime > 0.5 && v.videoWidth == 320")
    )
    eventually(lambda: page.locator("#crop").evaluate("image => image.naturalWidth") > 200)
    page.click("#verdicts [value=bird]")
    expect(page.locator("#verdicts [aria-pressed=true]")).to_have_text("Bird")
    page.click("#close")

    first.stop(signal.SIGKILL)
    running()
    page.reload()
    page.select_option("[name=verdict]", "bird")
    expect(page.locator(".card .pill")).to_have_text(["Bird"])
    with page.expect_download() as download:
        page.click("#export")
    assert download.value.path().read_text().splitlines()[1].endswith(",bird")
    page.click(".card")
    eventually(lambda: page.locator("video").evaluate("video => video.currentTime > 0.5"))


def test_a_hung_irwatch_shows_no_picture_and_zones_become_a_site_file(
    page, running, site, tmp_path
):
    process = running().process
    page.goto(f"http://{site.http}/")
    expect(page.locator("#summary")).to_have_text("1 of 2 live")
    page.click("#sound")
    expect(page.locator("#sound")).to_have_text("Sound on")
    process.send_signal(signal.SIGSTOP)
    expect(page.locator("#live .veil:visible strong")).to_have_text(["No connection"] * 2)
    expect(page.locator("#faults")).to_contain_text("Nothing here is live")
    process.send_signal(signal.SIGCONT)
    expect(page.locator("#summary")).to_have_text("1 of 2 live")

    page.set_viewport_size({"width": 390, "height": 800})
    page.click("nav >> text=Zones")
    canvas = page.locator("#zones canvas")
    eventually(
        lambda: canvas.evaluate("c => c.getContext('2d').getImageData(200, 99, 1, 1).data[3]")
    )
    page.click("[data-kind=ignore]")
    box = canvas.bounding_box()
    for x, y in [(0.5, 0.2), (0.5, 0.8), (0.8, 0.5), (0.5, 0.2)]:
        canvas.click(position={"x": x * box["width"], "y": y * box["height"]})
    page.fill("#shapes input", "tree")
    expect(page.locator("#yaml")).to_contain_text("tree")
    (tmp_path / "drawn.yaml").write_text(page.text_content("#yaml") + "    source: sim\n")
    corners = load_site(tmp_path / "drawn.yaml").cameras["north"].ignore["tree"]
    assert corners[:2] == [pytest.approx(each, abs=0.01) for each in [(0.5, 0.2), (0.5, 0.8)]]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_stay_text_and_another_site_gets_nothing(page, site, tmp_path):
    name = "<b>=1+1&#"
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(site) as outlets, ThreadingHTTPServer(("127.0.0.1", 0), files) as other:
        journalled(site, outlets, [start := event("start", name, name)])
        outlets.add_camera(name)
        outlets.board.follow([start])
        page.goto(f"http://{site.http}/")
        expect(page.locator(".tile footer a")).to_have_text(name)
        page.click("#banner a")
        expect(page.locator("#detail-title")).to_have_text(f"Drone on {name}")
        expect(page.locator(".card strong")).to_have_text(name)
        assert page.locator("b").count() == 0

        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        attempts = """([base, body]) => Promise.allSettled([
            fetch(base + "/api/alerts"),
            fetch(base + "/api/live", {mode: "no-cors"}),
            fetch(base + "/api/verdict", {method: "PUT", body}),
            Object.assign(new Image(), {src: base + "/static/icon.svg"}).decode(),
        ]).then(all => all.map(each => each.status))"""
        verdict = json.dumps({"alert_id": name, "verdict": "bird"})
        assert page.evaluate(attempts, [f"http://{site.http}", verdict]) == ["rejected"] * 4
        other.shutdown()
        assert json.loads(site.get("/api/alerts")[1])["alerts"][0]["verdict"] is None
