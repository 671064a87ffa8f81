"""Whether each camera is being watched, for the heartbeat, the metrics and /healthz."""

import time

from pipeline.messages import CameraStatus
from sources.stream import SILENCE_SECONDS


def _status(since: float, problem: str | None, warnings: list[str]) -> CameraStatus:
    if problem is None and time.monotonic() - since > SILENCE_SECONDS:
        problem = f"no frame processed for {SILENCE_SECONDS:g} s"
    return {"up": problem is None, "problem": problem, "warnings": warnings}


class Health:
    """A camera is up only while its frames come out of the pipeline, so a dead stage shows too."""

    def __init__(self) -> None:
        self._cameras: dict[str, tuple[float, str | None, list[str]]] = {}

    def processed(self, camera: str, warnings: list[str]) -> None:
        self._cameras[camera] = time.monotonic(), None, warnings

    def failed(self, camera: str, problem: str) -> None:
        self._cameras[camera] = time.monotonic(), problem, []

    def forget(self, camera: str) -> None:
        self._cameras.pop(camera, None)

    def status(self, camera: str) -> CameraStatus:
        return _status(*self._cameras.get(camera, (0.0, "it is not watched", [])))

    def is_up(self, camera: str) -> bool:
        return self.status(camera)["up"]

    def cameras(self) -> dict[str, CameraStatus]:
        return {camera: _status(*entry) for camera, entry in self._cameras.copy().items()}


def is_healthy(cameras: dict[str, CameraStatus], delivery_problem: str | None) -> bool:
    return delivery_problem is None and all(camera["up"] for camera in cameras.values())
