"""Times `irwatch replay` beside the peer's fastest form, in one run. See docs/performance.md."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import typer

from sources.video import read_video

PEER = Path(__file__).with_name("peer.py")
OFFLINE = {"YOLO_OFFLINE": "1", "CI": "true", "ORT_DISABLE_TELEMETRY": "1"}
FOLDER_FRAMES = 500


def timed(*command: object, **settings: str) -> tuple[subprocess.CompletedProcess[str], float]:
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done, time.perf_counter() - started


def as_image_folder(video: Path, folder: Path) -> Path:
    folder.mkdir()
    for frame in read_video(video):
        if frame.index < FOLDER_FRAMES:
            cv2.imwrite(str(folder / f"{frame.index:06}.jpg"), frame.image)
    return folder


def main(
    data: Annotated[Path, typer.Option(help="Holds antiuav/, antiuav-stills/ and halmstad/.")],
    peer_python: Annotated[Path, typer.Option(help="The Python of the peer's environment.")],
    peer_weights: Annotated[Path, typer.Option(help="A YOLOv8n checkpoint.")],
    cache: Annotated[Path, typer.Option(help="Keeps the peer's exports.")] = Path("runs/peer"),
) -> None:
    large = sorted(data.glob("antiuav/val/*/infrared.mp4"))
    small = sorted(data.glob("halmstad/val/*.mp4"))[::5]
    cache.mkdir(parents=True, exist_ok=True)

    def peer(*arguments: object) -> tuple[subprocess.CompletedProcess[str], float]:
        return timed(peer_python, PEER, *arguments, YOLO_CONFIG_DIR=str(cache.resolve()), **OFFLINE)

    print("| Input | irwatch options | irwatch | Peer | Ratio | Ratio, whole process |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        folder = as_image_folder(large[2], Path(scratch) / "frames")
        for name, size, clips, variants in (
            ("640x512 video", (512, 640), large, [[], ["--search-interval", "0"]]),
            ("640x512 JPEG folder", (512, 640), [folder], [[]]),
            ("320x256 video", (256, 320), small, [[]]),
        ):
            exported = cache.resolve() / "x".join(map(str, size))
            if not list(exported.glob("*_openvino_model")):
                peer("export", peer_weights, data / "antiuav-stills/images", exported, *size)
            inputs = [clips[0], *clips]  # the first pass warms up, and is left out of the rate
            done, peer_seconds = peer("track", exported, *size, *inputs)
            theirs = harmonic_mean(json.loads(done.stdout.splitlines()[-1])[1:])
            for options in variants:
                replay = "replay", *inputs, "--out", scratch, "--device", "cpu", *options
                done, seconds = timed(sys.executable, "-m", "pipeline", *replay)
                ours = harmonic_mean([*map(int, re.findall(r"(\d+) a second", done.stderr))][1:])
                ratios = f"{ours / theirs:.1f} | {peer_seconds / seconds:.1f}"
                shown = " ".join(options) or "default"
                print(f"| {name} | {shown} | {ours:.0f} | {theirs:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
