"""Everything that a running pipeline reports to: ZeroMQ, the journal, evidence and HTTP."""

import asyncio
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from pipeline.access import Access
from pipeline.board import Board
from pipeline.camera import FrameResult
from pipeline.delivery import Delivery
from pipeline.evidence import store
from pipeline.evidence.recorder import Recorder
from pipeline.health import Health, is_healthy
from pipeline.messages import AlertEvent
from pipeline.metrics import Metrics
from pipeline.outputs.follower import Follower
from pipeline.outputs.plan import Planned
from pipeline.outputs.position import Position
from pipeline.outputs.runner import running
from pipeline.pointing import Poses
from pipeline.site import Site
from pipeline.web.listener import serving
from sources.ring import Ring


class Outlets:
    def __init__(self) -> None:
        self.health, self.board = Health(), Board()
        self.metrics = Metrics(self.health)
        self.delivery: Delivery | None = None
        self.recorder: Recorder | None = None
        self.poses: Mapping[str, Poses] = {}
        self._followers: list[Follower] = []

    def add_camera(self, camera: str) -> None:
        self.health.failed(camera, "no frame yet")
        self.metrics.add_camera(camera)

    def forget_camera(self, camera: str) -> None:
        self.health.forget(camera)
        self.board.latest.pop(camera, None)

    def add_output(self, planned: Planned, state: Path) -> Follower:
        delivery, name = self.delivery, planned.name
        assert delivery is not None
        place = Position(
            state / "outputs" / f"{planned.key}.json", delivery.journal, delivery.seq_at_start
        )
        follower = Follower(name, planned.cameras, place, delivery, self.board, self.health)
        self.metrics.output_up.labels(name).set_function(lambda: follower.problem is None)
        self.metrics.output_behind.labels(name).set_function(lambda: follower.behind)
        self._followers.append(follower)
        return follower

    def ring(self, camera: str) -> Ring | None:
        """Where the camera's frames go, if evidence is kept."""
        return self.recorder.rings[camera] if self.recorder else None

    def report(self, result: FrameResult) -> None:
        self.board.latest[result.line["camera"]] = result
        self.health.processed(result.line["camera"], result.warnings)
        self.metrics.record(result)
        self._announce(result.events)
        if self.delivery:
            self.delivery.send_tracks(result)
        if self.recorder:
            self.recorder.report(result)

    def interrupted(self, camera: str, endings: Sequence[AlertEvent]) -> None:
        self.metrics.tracks.labels(camera).set(0)
        self._announce(endings)
        if self.recorder:
            self.recorder.follow(endings)

    def _announce(self, events: Sequence[AlertEvent]) -> None:
        if self.delivery:
            for event in events:
                self.delivery.send_alert(event)
        self.board.follow(events)

    def health_report(self) -> dict[str, object]:
        cameras, problem = self.health.cameras(), self.delivery.problem if self.delivery else None
        outputs = {
            each.name: {"problem": each.problem, "behind": each.behind} for each in self._followers
        }
        return {
            "healthy": is_healthy(cameras, problem),
            "problem": problem,
            "cameras": cameras,
            "outputs": outputs,
        }


async def _serve_console(
    outlets: Outlets,
    site: Site,
    state: Path,
    token: str | None,
    listener: socket.socket,
    stop: asyncio.Event,
) -> None:
    from pipeline.web.app import make_app  # slow to import, so the cameras start first
    from pipeline.web.server import serve

    await serve(make_app(outlets, site, state, token), listener, stop)


@contextmanager
def open_outlets(
    site: Site,
    access: Access,
    state: Path,
    replay: bool = False,
    poses: Mapping[str, Poses] | None = None,
    outputs: Sequence[Planned] = (),
) -> Iterator[Outlets]:
    """Opens only the sockets that it is given."""
    outlets = Outlets()
    outlets.poses = poses or {}
    for camera in site.cameras:
        outlets.add_camera(camera)
    with ExitStack() as stack:
        if access.endpoints:
            outlets.delivery = Delivery(access, state, replay, outlets.health, outlets.metrics)
            stack.callback(outlets.delivery.close)
            if site.evidence_gb and not replay:
                room, failures = round(site.evidence_gb * 1e9), outlets.metrics.unkept
                outlets.recorder = Recorder(state / store.FOLDER, room, failures)
                stack.callback(outlets.recorder.close)
        if access.http:
            console = partial(_serve_console, outlets, site, state, access.token)
            stack.enter_context(serving(access.http, console))
        stack.enter_context(
            running([(each.output, outlets.add_output(each, state)) for each in outputs])
        )
        yield outlets
