"""What the speed benchmarks share: their options, their processes, their footage and tables."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated, TypeVar

import av
import typer
from prometheus_client.parser import text_string_to_metric_families

from sources.frame import Image
from sources.video import read_video
from tests.support import IRWATCH, Site

FPS = 25

Case = TypeVar("Case")
Figures = tuple[float, ...]


@dataclass(frozen=True)
class Rig:
    data: Path
    peer_python: Path | None
    peer_weights: Path | None
    cache: Path
    scratch: Path
    rows: list[str]
    seconds: float
    rounds: int

    @property
    def frames(self) -> int:
        return max(2, round(self.seconds * FPS))

    @property
    def large_clips(self) -> list[Path]:
        return sorted(self.data.glob("antiuav/val/*/infrared.mp4"))

    @property
    def small_clips(self) -> list[Path]:
        return sorted(self.data.glob("halmstad/val/*.mp4"))[::9]

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def chosen(self, cases: Mapping[str, Case]) -> dict[str, Case]:
        return {row: cases[row] for row in cases if row.startswith(tuple(self.rows or [""]))}

    def medians(self, measures: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        """Each round takes every measure once, so that a noisy spell falls on all alike."""
        rounds = [{row: measures[row]() for row in measures} for _ in range(self.rounds)]
        return {
            row: tuple(map(median, zip(*(each[row] for each in rounds), strict=True)))
            for row in measures
        }

    def opening(self, video: Path, frames: int | None = None) -> Path:
        """A video's first frames, as they were coded."""
        path = self.folder() / "clip.mp4"
        with av.open(video) as whole, av.open(path, "w") as part:
            stream = part.add_stream_from_template(whole.streams.video[0])
            packets = (each for each in whole.demux(video=0) if each.size)
            for packet in islice(packets, frames or self.frames):
                packet.stream = stream
                part.mux(packet)
        return path

    def pictures(self, video: Path) -> list[Image]:
        return [frame.image for frame in islice(read_video(video), self.frames)]


def timed(*command: object, **settings: str) -> tuple[subprocess.CompletedProcess[str], float]:
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done, time.perf_counter() - started


@contextmanager
def running(*command: object, **settings: str) -> Iterator[subprocess.Popen[str]]:
    """Its standard error is joined to its output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, env=os.environ | settings, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def line_with(process: subprocess.Popen[str], text: str) -> str:
    """Waits for it. A process that ends first ends the benchmark, with what it said."""
    said = []
    for line in process.stdout or ():
        if text in line:
            return line
        said.append(line)
    sys.exit("".join(said) or f"{process.args}: ended early")


@contextmanager
def watching(site: Site, *arguments: object) -> Iterator[subprocess.Popen[str]]:
    """`irwatch run`, from when every camera is up."""
    with running(*IRWATCH, "run", *arguments, *site.options) as process:
        line_with(process, "alerts on")
        deadline = time.monotonic() + 60
        while site.get("/healthz")[0] != 200:
            if time.monotonic() > deadline:
                sys.exit(f"irwatch did not become healthy: {site.get('/healthz')[1]}")
            time.sleep(0.25)
        yield process


def scrape(site: Site) -> Counter[str]:
    """/metrics, summed over cameras. A stage or a bucket follows the name, after a space."""
    totals: Counter[str] = Counter()
    for family in text_string_to_metric_families(site.get("/metrics")[1]):
        for sample in family.samples:
            labels = (value for label, value in sample.labels.items() if label != "camera")
            totals[" ".join([sample.name, *labels])] += sample.value
    return totals


def peak_megabytes(process: subprocess.Popen[str]) -> float:
    """Resident memory at its highest so far, or 0 once the process has ended."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return 0.0


def print_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """In Markdown, each row as it comes."""
    heading = list(columns)
    for index, row in enumerate(rows):
        if index == 0:
            print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def command(benchmarks: Mapping[str, Callable[[Rig], None]]) -> None:
    def main(
        data: Annotated[Path, typer.Option(exists=True, help="Holds antiuav/ and the other sets.")],
        names: Annotated[
            list[str] | None, typer.Argument(help=f"By default all: {', '.join(benchmarks)}.")
        ] = None,
        peer_python: Annotated[
            Path | None, typer.Option(help="The Python of the peer's environment.")
        ] = None,
        peer_weights: Annotated[Path | None, typer.Option(help="A YOLOv8n checkpoint.")] = None,
        cache: Annotated[
            Path, typer.Option(help="Keeps the peer's exports, and bytecode for both.")
        ] = Path("runs/peer"),
        row: Annotated[
            list[str] | None, typer.Option(help="Only the rows that start like this.")
        ] = None,
        seconds: Annotated[
            float, typer.Option(min=0.1, help="Of each clip, and of each live measurement.")
        ] = 10,
        rounds: Annotated[int, typer.Option(min=1, help="Tables give their median.")] = 3,
    ) -> None:
        if unknown := set(names or ()) - set(benchmarks):
            raise typer.BadParameter(f"{min(unknown)} is not one of {', '.join(benchmarks)}")
        cache = cache.resolve()
        cache.mkdir(parents=True, exist_ok=True)
        # Both sides start from compiled bytecode, however they were installed.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(cache / "bytecode"))
        for name in names or benchmarks:
            started = time.monotonic()
            with TemporaryDirectory() as scratch:
                folders = cache, Path(scratch)
                rig = Rig(data, peer_python, peer_weights, *folders, row or [], seconds, rounds)
                benchmarks[name](rig)
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)

    typer.run(main)
