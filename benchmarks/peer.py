"""The peer: Ultralytics YOLOv8n with ByteTrack, as OpenVINO INT8. Runs in its own environment.

peer.py export WEIGHTS CALIBRATION_IMAGES FOLDER HEIGHT WIDTH
peer.py track FOLDER HEIGHT WIDTH       reads a clip's path a line, and prints a line for each
"""

import json
import shutil
import sys
import time
from pathlib import Path

from ultralytics import YOLO

CALIBRATION_IMAGES = 300


def export(weights: str, images: str, folder: str, height: str, width: str) -> None:
    work = Path(folder)
    (work / "images").mkdir(parents=True, exist_ok=True)
    for image in sorted(Path(images).iterdir())[::3][:CALIBRATION_IMAGES]:
        shutil.copyfile(image, work / "images" / image.name)
    model = YOLO(shutil.copyfile(weights, work / "peer.pt"))
    data = {"path": folder, "train": "images", "val": "images", "names": list(model.names.values())}
    (work / "data.yaml").write_text(json.dumps(data))
    size = [int(height), int(width)]
    model.export(format="openvino", int8=True, imgsz=size, data=str(work / "data.yaml"))


def track(folder: str, height: str, width: str) -> None:
    model = YOLO(next(Path(folder).glob("*_openvino_model")), task="detect")
    settings = {"imgsz": [int(height), int(width)], "tracker": "bytetrack.yaml", "verbose": False}
    for clip in map(str.strip, sys.stdin):
        started = time.perf_counter()
        frames = sum(1 for _ in model.track(clip, stream=True, agnostic_nms=True, **settings))
        rate = frames / (time.perf_counter() - started)
        print(f"{frames} frames at {rate:.0f} a second", flush=True)


if __name__ == "__main__":
    {"export": export, "track": track}[sys.argv[1]](*sys.argv[2:])
