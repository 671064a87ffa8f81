"""Keeps evidence of each alert, on threads of its own so that a slow disk delays no alert."""

import json
import logging
import math
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import Counter

from detectors.memory import return_freed_memory
from pipeline.camera import FrameResult
from pipeline.evidence.clip import LONGEST_SECONDS, MARGIN_SECONDS, Clip
from pipeline.evidence.stills import magnified_crop, snapshot
from pipeline.evidence.store import Store, evidence_key
from pipeline.messages import AlertEvent
from sources.frame import Image
from sources.ring import Ring

FORMAT = 1
MAX_ALERTS_IN_A_CLIP = 256

_WAITING_ALERTS = 256
_FAREWELL_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass
class _Case:
    """One alert's place in a clip."""

    start: AlertEvent
    track_id: int | None  # None once the alert has ended
    path: list[list[float]] = field(default_factory=list)

    @property
    def key(self) -> str:
        return evidence_key(self.start["alert_id"], self.start["time"])


@dataclass
class _Recording:
    """Alerts that overlap share a clip, so a swarm costs no more than one drone."""

    clip: Clip
    cases: dict[str, _Case] = field(default_factory=dict)
    finished: bool = False

    def has_room_for(self, start: AlertEvent) -> bool:
        clip = self.clip
        latest = min(clip.until - 1, clip.alert_time + LONGEST_SECONDS / 2)
        crowded = len(self.cases) == MAX_ALERTS_IN_A_CLIP
        return not (self.finished or crowded) and clip.alert_time <= start["time"] < latest

    def follow(self, event: AlertEvent) -> None:
        if case := self.cases.get(event["alert_id"]):
            case.track_id = None if event["event"] == "end" else event["track"]["id"]
            still_open = any(each.track_id is not None for each in self.cases.values())
            self.clip.until = math.inf if still_open else event["time"] + MARGIN_SECONDS


class Recorder:
    def __init__(self, folder: Path, max_bytes: int, failures: Counter) -> None:
        self.rings: defaultdict[str, Ring] = defaultdict(Ring)
        self.problem: str | None = None
        self._store, self._failures = Store(folder, max_bytes), failures
        self._recordings: defaultdict[str, list[_Recording]] = defaultdict(list)
        self._stills: queue.Queue[tuple[_Case, Clip, Image] | None] = queue.Queue(_WAITING_ALERTS)
        self._unfinished: dict[str, _Case] = {}
        self._joining, self._writing_notes = threading.Lock(), threading.Lock()
        self._complaining = threading.Lock()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._spawn(self._keep_stills)

    def _spawn(self, work: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=work, args=arguments, name="evidence", daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    @contextmanager
    def _attempt(self, camera: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # alerts go on without their evidence
            problem = getattr(error, "strerror", None) or str(error) or "the disk is too slow"
            with self._complaining:  # several threads meet the same fault at once
                if problem != self.problem:
                    log.warning("%s: evidence is not being kept: %s", self._store.folder, problem)
                self.problem = problem
            self._failures.labels(camera).inc()

    def report(self, result: FrameResult) -> None:
        camera = result.line["camera"]
        for event in result.events:
            if event["event"] == "start":
                with self._attempt(camera), self._joining:
                    self._open(event, result.frame.image)
            self.follow([event])
        for recording in self._active(camera):
            seen = {each["id"]: each for each in result.line["tracks"] if not each["coasting"]}
            moment = round(result.frame.time - recording.clip.start, 3)
            for case in recording.cases.values():
                if case.track_id in seen and result.frame.time <= recording.clip.end:
                    case.path.append([moment, *seen[case.track_id]["box"]])

    def follow(self, events: Sequence[AlertEvent]) -> None:
        for event in events:
            for recording in self._active(event["camera"]):
                recording.follow(event)

    def _active(self, camera: str) -> list[_Recording]:
        self._recordings[camera] = [each for each in self._recordings[camera] if not each.finished]
        return self._recordings[camera]

    def _open(self, start: AlertEvent, image: Image) -> None:
        case, camera = _Case(start, start["track"]["id"]), start["camera"]
        recording = next((each for each in self._active(camera) if each.has_room_for(start)), None)
        if recording is None:
            recording = _Recording(Clip(f"{case.key}.mp4", self.rings[camera], start["time"]))
            self._recordings[camera].append(recording)
            self._spawn(self._keep_clip, camera, recording)
        recording.cases[start["alert_id"]] = self._unfinished[start["alert_id"]] = case
        self._stills.put_nowait((case, recording.clip, image))

    def _write_notes(self, case: _Case, clip: Clip) -> None:
        with self._writing_notes:
            notes = {
                "format": FORMAT,
                "alert": case.start,
                "clip": clip.name,
                "clip_start": round(clip.start, 6),
                "path": case.path.copy(),
            }
            self._store.write(f"{case.key}.json", json.dumps(notes).encode())

    def _keep_stills(self) -> None:
        while waiting := self._stills.get():
            case, clip, image = waiting
            with self._attempt(case.start["camera"]):
                self._write_notes(case, clip)
                self._store.write(
                    f"{case.key}.crop.png", magnified_crop(image, case.start["track"])
                )
                self._store.write(f"{case.key}.snapshot.jpg", snapshot(image, case.start["track"]))

    def _keep_clip(self, camera: str, recording: _Recording) -> None:
        with self._attempt(camera):
            recording.clip.record(self._store, self._stop)
            self.problem = None
        with self._joining:
            recording.finished = True
        for alert_id, case in recording.cases.items():
            with self._attempt(camera):
                self._write_notes(case, recording.clip)
            del self._unfinished[alert_id]
        return_freed_memory()  # the encoder's buffers

    def path_so_far(self, alert_id: str) -> list[list[float]] | None:
        """None unless the alert's clip is still being recorded."""
        case = self._unfinished.get(alert_id)
        return case.path.copy() if case else None

    def close(self) -> None:
        """A clip that is not finished in time still plays."""
        self._stop.set()
        with suppress(queue.Full):
            self._stills.put_nowait(None)
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
