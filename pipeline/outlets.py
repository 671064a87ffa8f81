"""Everything that a running pipeline reports to: ZeroMQ, the journal, metrics and /healthz."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline.access import Access
from pipeline.camera import FrameResult
from pipeline.delivery import Delivery
from pipeline.health import Health, is_healthy
from pipeline.messages import AlertEvent
from pipeline.metrics import Metrics
from pipeline.web import serving


class Outlets:
    def __init__(self) -> None:
        self.health = Health()
        self.metrics = Metrics(self.health)
        self.delivery: Delivery | None = None

    def add_camera(self, camera: str) -> None:
        self.health.failed(camera, "no frame yet")
        self.metrics.add_camera(camera)

    def report(self, result: FrameResult) -> None:
        self.health.processed(result.line["camera"], result.warnings)
        self.metrics.record(result)
        if self.delivery:
            for event in result.events:
                self.delivery.send_alert(event)
            self.delivery.send_tracks(result)

    def interrupted(self, camera: str, endings: Sequence[AlertEvent]) -> None:
        self.metrics.tracks.labels(camera).set(0)
        if self.delivery:
            for event in endings:
                self.delivery.send_alert(event)

    def health_report(self) -> dict[str, object]:
        cameras, problem = self.health.cameras(), self.delivery.problem if self.delivery else None
        return {"healthy": is_healthy(cameras, problem), "problem": problem, "cameras": cameras}


@contextmanager
def open_outlets(
    cameras: Sequence[str],
    access: Access,
    state: Path,
    replay: bool = False,
) -> Iterator[Outlets]:
    """Opens only the sockets that it is given."""
    outlets = Outlets()
    for camera in cameras:
        outlets.add_camera(camera)
    with ExitStack() as stack:
        if access.endpoints:
            outlets.delivery = Delivery(access, state, replay, outlets.health, outlets.metrics)
            stack.callback(outlets.delivery.close)
        if access.http:
            registry = outlets.metrics.registry
            stack.enter_context(serving(access.http, access.token, registry, outlets.health_report))
        yield outlets
