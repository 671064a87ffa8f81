"""A seeded thermal camera: sky, cloud, horizon, sensor noise, drones and birds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sources.frame import Frame, Image
from sources.labels import CLASSES, Labels

SIMULATOR = "sim"  # its name as a source, or as a data set
CYCLE_SECONDS = 12.0  # each cycle has new flights, and ends with no drone in view
_SUPERSAMPLING = 8
_NOISE_FRAMES = 7


@dataclass(frozen=True)
class Flight:
    """One crossing of the view, from beyond one side to beyond the other."""

    kind: str
    start: float
    seconds: float
    leftwards: bool
    heights: tuple[float, float]  # at entry and exit, as fractions of the picture
    span: float  # pixels
    contrast: float  # grey levels
    phase: float

    def position(self, time: float, width: int, height: int) -> tuple[float, float]:
        progress = (time - self.start) / self.seconds
        across = 1 - progress if self.leftwards else progress
        altitude = self.heights[0] + progress * (self.heights[1] - self.heights[0])
        wobble = 0.015 * math.sin(1.7 * time + self.phase)
        return across * (width + 2 * self.span) - self.span, (altitude + wobble) * height

    def strokes(self, time: float) -> list[tuple[float, float, float, float, float]]:
        """The silhouette as lines of x0, y0, x1, y1 and thickness, in spans from its centre."""
        if self.kind == "bird":
            lift = 0.3 * math.sin(2 * math.pi * 3.5 * time + self.phase)
            wings = [(0.0, 0.0, side * 0.45, -lift, 0.07) for side in (-1, 1)]
            return [(-0.05, 0.03, 0.05, 0.03, 0.24), *wings]
        roll = 0.05 * math.sin(2.3 * time + self.phase)
        lines = [(-0.42, -roll, 0.42, roll, 0.09), (-0.1, 0.04, 0.1, 0.04, 0.22)]
        for side in (-1, 1):
            lines.append((side * 0.42, side * roll - 0.08, side * 0.42, side * roll, 0.13))
            lines.append((side * 0.12, 0.1, side * 0.2, 0.26, 0.05))
        return lines


def _fractal_noise(rng: np.random.Generator, width: int, height: int, coarsest: int) -> np.ndarray:
    total = np.zeros((height, width), np.float32)
    for octave in range(5):
        cell = max(2, coarsest >> octave)
        grid = rng.standard_normal((height // cell + 2, width // (2 * cell) + 2), np.float32)
        total += cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC) / 2**octave
    return total


class SimulatedCamera:
    """The same seed always gives the same pictures and the same ground truth."""

    def __init__(
        self,
        seed: int = 0,
        width: int = 640,
        height: int = 512,
        fps: float = 25.0,
        drones: int = 1,
        birds: int = 2,
    ) -> None:
        self.seed, self.width, self.height, self.fps = seed, width, height, fps
        self._kinds = ["drone"] * drones + ["bird"] * birds
        rng = np.random.default_rng(seed)
        rows = np.linspace(0, 1, height, dtype=np.float32)[:, None]
        sky = rng.uniform(35, 70) + 45 * rows**2
        treeline = rng.uniform(0.78, 0.88) + 0.015 * _fractal_noise(rng, width, 1, 32)
        land = np.clip((rows - treeline) * height / 3, 0, 1)
        ground = 165 + 14 * _fractal_noise(rng, width, height, 16)
        column_pattern = rng.normal(0, 0.5, width)
        self._scenery = (sky * (1 - land) + ground * land + column_pattern).astype(np.float32)
        self._openness = (1 - land).astype(np.float32)
        cloud = 40 * np.tanh(np.maximum(_fractal_noise(rng, width, height, 64) - 0.3, 0) ** 1.5)
        self._cloud = cloud.astype(np.float32)
        self._wind = rng.uniform(-6, 6)  # pixels a second
        self._noise = 1.3 * rng.standard_normal((height * _NOISE_FRAMES, width), np.float32)

    def flights(self, cycle: int) -> list[Flight]:
        rng = np.random.default_rng([self.seed, cycle])
        return [
            Flight(
                kind,
                start=cycle * CYCLE_SECONDS + rng.uniform(0.3, 1.0 if kind == "drone" else 4.0),
                seconds=rng.uniform(5.0, 6.0) if kind == "drone" else rng.uniform(4.0, 7.5),
                leftwards=bool(rng.integers(2)),
                heights=(rng.uniform(0.1, 0.65), rng.uniform(0.1, 0.65)),
                span=rng.uniform(14, 28) if kind == "drone" else rng.uniform(9, 18),
                contrast=rng.uniform(90, 150) if kind == "drone" else rng.uniform(50, 110),
                phase=rng.uniform(0, 2 * math.pi),
            )
            for kind in self._kinds
        ]

    def _draw(self, scene: np.ndarray, flight: Flight, time: float) -> tuple[int, ...] | None:
        """Add a target to the scene, and return the box of its visible part."""
        x, y = flight.position(time, self.width, self.height)
        reach = math.ceil(flight.span / 2) + 4
        left, top = max(0, int(x) - reach), max(0, int(y) - reach)
        window = scene[top : int(y) + reach, left : max(0, int(x) + reach)]
        if window.size == 0:
            return None
        fine = np.zeros(np.multiply(window.shape, _SUPERSAMPLING), np.uint8)
        for *line, thickness in flight.strokes(time):
            ends = (np.reshape(line, (2, 2)) * flight.span + (x - left, y - top)) * _SUPERSAMPLING
            first, last = np.rint(ends).astype(int).tolist()
            cv2.line(fine, first, last, 255, round(thickness * flight.span * _SUPERSAMPLING))
        cover = cv2.resize(fine, window.shape[::-1], interpolation=cv2.INTER_AREA)
        cover = cv2.GaussianBlur(cover, (5, 5), 0.7)
        window += cover * (flight.contrast / 255)
        box_x, box_y, width, height = cv2.boundingRect((cover > 20).astype(np.uint8))
        return (left + box_x, top + box_y, width, height) if min(width, height) > 1 else None

    def render(self, index: int) -> tuple[Image, Labels]:
        time = index / self.fps
        drift = np.array([[1, 0, self._wind * time % (2 * self.width)], [0, 1, 0]], np.float32)
        size = self.width, self.height
        cloud = cv2.warpAffine(self._cloud, drift, size, borderMode=cv2.BORDER_REFLECT)
        scene = self._scenery + cloud * self._openness
        flights = self.flights(int(time // CYCLE_SECONDS))
        drawn = [(self._draw(scene, flight, time), flight.kind) for flight in flights]
        seen = [(box, CLASSES.index(kind)) for box, kind in drawn if box]
        row = np.random.default_rng([self.seed, index]).integers(self.height * (_NOISE_FRAMES - 1))
        scene += self._noise[row : row + self.height]
        image = np.clip(scene, 0, 255).astype(np.uint8)
        return image, Labels.of([box for box, _ in seen], [kind for _, kind in seen])

    def frames(self) -> Iterator[Frame]:
        """An endless stream."""
        for index in itertools.count():
            yield Frame(index, index / self.fps, self.render(index)[0])
