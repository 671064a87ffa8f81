import json
import random
import shutil
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from pipeline.camera import FrameResult
from pipeline.evidence import clip as clips
from pipeline.evidence import store as stores
from pipeline.evidence.recorder import Recorder
from pipeline.evidence.store import NoRoom, Store, evidence_key
from pipeline.health import Health
from pipeline.metrics import Metrics
from sources.frame import Frame
from sources.video import read_video
from tests.rtsp import Clip, Server
from tests.support import IRWATCH, eventually, irwatch, read_lines, simulate, track_record

FPS = 10


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    """The frames come faster than a camera's."""
    monkeypatch.setattr(clips, "_POLL_SECONDS", 0.01)


def numbered_picture(index, width=96, height=64):
    """A bar whose place says which frame this is."""
    image = np.full((height, width), 40, np.uint8)
    row, column = divmod(index, 20)
    image[4 * row : 4 * row + 4, 4 * column : 4 * column + 4] = 220
    return image


def number_of(image):
    cells = cv2.resize(image[:64, :80], (20, 16), interpolation=cv2.INTER_AREA)
    return int(cells.argmax())


def filmed(path, codec, pixels, frames=300, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=FPS, options=options)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = 64, 96, pixels
        for index in range(frames):
            picture = av.VideoFrame.from_ndarray(numbered_picture(index), format="gray")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return read_video(path)


def unencoded(count=300, **size):
    return (Frame(n, n / FPS, numbered_picture(n, **size)) for n in range(count))


def record(folder, frames, alerts, room=10**9):
    """`alerts` has each one's first and last frame. Returns their notes, and the recorder."""
    recorder, origin = Recorder(folder, room, Metrics(Health()).unkept), time.time()
    with closing(recorder):
        for frame in frames:
            frame = replace(frame, time=origin + frame.time)
            recorder.rings["a"].add(frame)
            stamp = {"camera": "a", "frame": frame.index, "time": frame.time}
            tracks = [track_record(n, x=20.0, y=20.0) for n in range(len(alerts))]
            events = [
                {"event": kind, "alert_id": f"a-{n}", "track": tracks[n], **stamp}
                for n, span in enumerate(alerts)
                for kind, index in zip(("start", "end"), span, strict=True)
                if index == frame.index
            ]
            recorder.report(FrameResult(frame, stamp | {"tracks": tracks}, events, {}, 0, []))
            time.sleep(0.004)
    eventually(lambda: all(recorder.path_so_far(f"a-{n}") is None for n in range(len(alerts))))
    notes = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return sorted(notes, key=lambda each: each["alert"]["time"]), recorder


def shown(folder, notes):
    return [number_of(frame.image) for frame in read_video(folder / notes["clip"])]


QUIET = "log-level=0"
CAMERAS = {
    "h264": lambda at: filmed(at / "a.mp4", "libx264", "yuv420p", g="20", bf="0"),
    "h264 reordered": lambda at: filmed(
        at / "a.mp4", "libx264", "yuv420p", **{"x264-params": "keyint=20:b-adapt=0"}
    ),
    "h264 open groups": lambda at: filmed(
        at / "a.ts", "libx264", "yuv420p", **{"x264-params": "keyint=22:b-adapt=0:open-gop=1"}
    ),
    "h264 4:4:4": lambda at: filmed(at / "a.mkv", "libx264", "yuv444p", g="20"),
    "h265": lambda at: filmed(at / "a.mp4", "libx265", "yuv420p", g="20", **{"x265-params": QUIET}),
    "mjpeg": lambda at: filmed(at / "a.avi", "mjpeg", "yuvj420p"),
    "16-bit": lambda at: filmed(at / "a.mkv", "ffv1", "gray16le"),
    "odd size": lambda at: unencoded(width=95, height=65),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_clip_has_every_frame_from_five_seconds_before_to_five_after(camera, tmp_path):
    (notes,), _ = record(tmp_path / "e", CAMERAS[camera](tmp_path), [(105, 130)])
    frames = list(read_video(tmp_path / "e" / notes["clip"]))
    numbers = [number_of(frame.image) for frame in frames]
    assert 30 <= numbers[0] <= 55 and 179 <= numbers[-1] <= 190
    assert numbers[: 179 - numbers[0]] == list(range(numbers[0], 179))
    at_alert = frames[numbers.index(105)].time
    assert notes["path"][0] == [pytest.approx(at_alert, abs=0.02), 20, 20, 10, 10]
    with av.open(str(tmp_path / "e" / notes["clip"])) as container:
        settings = container.streams.video[0].cctx
        assert settings.name == "h264" and settings.pix_fmt in ("yuv420p", "yuvj420p")
        assert container.streams.video[0].start_time == 0


@pytest.mark.parametrize("camera", ["h264", "h264 reordered"])
def test_h264_is_kept_bit_for_bit(camera, tmp_path):
    frames = list(CAMERAS[camera](tmp_path))
    (notes,), _ = record(tmp_path / "e", frames, [(105, 130)])
    for kept in read_video(tmp_path / "e" / notes["clip"]):
        assert np.array_equal(kept.image, frames[number_of(kept.image)].image)


def test_overlapping_alerts_share_a_clip_and_each_has_its_stills(tmp_path):
    notes, _ = record(tmp_path, unencoded(), [(10, 20), (15, 90), (100, 110), (250, 260)])
    assert [each["clip"] == notes[0]["clip"] for each in notes] == [True, True, True, False]
    assert shown(tmp_path, notes[0])[-1] in (159, 160)
    assert {cv2.imread(str(path)).shape for path in tmp_path.glob("*.png")} == {(256, 256, 3)}
    assert len(list(tmp_path.glob("*.jpg"))) == 4


def test_a_long_alert_has_a_clip_of_bounded_length(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "LONGEST_SECONDS", 10.05)
    (notes,), _ = record(tmp_path, unencoded(), [(10, 290)])
    assert shown(tmp_path, notes)[-1] == 110 and len(notes["path"]) <= 101


@pytest.mark.parametrize("camera", ["h264 reordered", "h265", "odd size"])
def test_a_clip_plays_at_whatever_moment_its_writer_is_stopped(camera, tmp_path, monkeypatch):
    left, write = set(), clips.Clip._write

    def write_and_look(*arguments, **named):
        left.update(path.read_bytes() for path in tmp_path.glob("e/*.mp4"))
        write(*arguments, **named)

    monkeypatch.setattr(clips.Clip, "_write", write_and_look)
    record(tmp_path / "e", islice(CAMERAS[camera](tmp_path), 40), [(1, 39)])
    for content in left:
        (tmp_path / "left.mp4").write_bytes(content)
        assert list(read_video(tmp_path / "left.mp4"))
    assert len(left) > 3


def test_evidence_that_cannot_be_written_is_reported(tmp_path, caplog):
    (tmp_path / "file").touch()
    notes, recorder = record(tmp_path / "file", unencoded(30), [(5, 10), (15, 20)])
    assert notes == [] and recorder.problem
    assert caplog.text.count("evidence is not being kept") == 1


@pytest.mark.parametrize("seed", range(4))
def test_the_folder_keeps_the_newest_within_its_limit_across_restarts(tmp_path, seed):
    rng, names = random.Random(seed), []
    (tmp_path / "notes.txt").write_text("the user's own")
    for index in range(60):
        if index % 25 == 0:
            store = Store(tmp_path, 200_000)
        names.append(f"{evidence_key(str(index), 1e9 + index)}.mp4")
        store.write(names[-1], bytes(rng.randrange(30_000)))
        kept = sorted(tmp_path.glob("*.mp4"))
        assert [path.name for path in kept] == names[-len(kept) :]
        assert sum(path.stat().st_size for path in kept) <= 200_000
    assert len(kept) > 5 and (tmp_path / "notes.txt").exists()


def test_the_journals_room_is_never_taken_and_nothing_is_deleted_in_vain(tmp_path, monkeypatch):
    def usage(_):
        used = sum(path.stat().st_size for path in tmp_path.iterdir())
        return SimpleNamespace(free=stores.RESERVE + 3 * 4096 - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    store, names = Store(tmp_path, 10**9), [f"{evidence_key('a', n)}.mp4" for n in range(6)]
    for name in names[:5]:
        store.write(name, bytes(4096))
    with pytest.raises(NoRoom):
        store.write(names[5], bytes(4 * 4096))
    assert sorted(path.name for path in tmp_path.iterdir()) == names[2:5]


@pytest.mark.parametrize("codec", ["h264", "h265", "mjpeg"])
def test_a_killed_run_leaves_a_clip_in_which_replay_finds_the_drone(codec, site, spawn, tmp_path):
    server = Server(tmp_path).start()
    images = simulate(60, first=15, seed=2, fps=15, width=320, height=256, birds=0)[0]
    try:
        with Clip(tmp_path, images, codec, 15).streaming(server.url()):
            running = spawn(*IRWATCH, "run", server.url(), *site.options)
            (path,) = eventually(lambda: list(site.state.glob("evidence/*.mp4")))
            time.sleep(2)
            running.process.kill()
            running.process.wait()
    finally:
        server.kill()
    done = irwatch("replay", path, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert read_lines(tmp_path / f"{path.stem}.alerts.jsonl")[0]["event"] == "start"
