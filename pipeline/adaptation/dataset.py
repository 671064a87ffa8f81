"""Writes the data set: copies of the clips, their excerpts' labels, and a recipe."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from detectors.models import Models
from pipeline.adaptation.cases import Case
from pipeline.adaptation.paths import complete_paths, intact_frames
from pipeline.adaptation.split import Span, divide, held_out_spans
from sources.datasets.site import CLIPS, LABELS, Alert, Description
from sources.errors import InputError

RECIPE = "recipe.yaml"

_SHORTEST = 0.5  # seconds

log = logging.getLogger("irwatch")


@dataclass(frozen=True)
class _Clip:
    name: str
    start: float
    end: float


@contextmanager
def staged(out: Path, state: Path) -> Iterator[Path]:
    """A folder that becomes `out` once it is whole."""
    out = out.resolve()
    if out.is_relative_to(state.resolve()):
        raise InputError(f"{out}: is within the state folder; change --out")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: is in use; give --out a new or empty folder")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent)
    except OSError as error:
        raise InputError(f"{out}: cannot be made ({error.strerror}); change --out") from error
    with scratch:
        folder = Path(scratch.name) / "whole"
        for name in (CLIPS, LABELS):
            (folder / name).mkdir(parents=True)
        yield folder
        folder.replace(out)


def _alerts_within(span: Span, cases: Sequence[Case], clip_start: float) -> Iterator[Alert]:
    for case in cases:
        rows = case.path[(span[0] <= case.path[:, 0]) & (case.path[:, 0] <= span[1])]
        if len(rows):
            rows[:, 0] -= clip_start
            yield Alert(
                alert_id=case.alert_id,
                verdict=case.verdict,
                started=round(case.started - clip_start, 3),
                path=rows.round(3).tolist(),
            )


class Writer:
    def __init__(self, folder: Path, cases: Sequence[Case]) -> None:
        self._folder, self._cases = folder, cases
        self.clips = list(dict.fromkeys(case.clip for case in cases if case.verdict))
        self._copied: defaultdict[str, list[_Clip]] = defaultdict(list)

    def copy(self, clip: Path, models: Models) -> None:
        """Only the copy is read, since irwatch may add to the clip or delete it meanwhile."""
        copy, cases = self._folder / CLIPS / clip.name, [c for c in self._cases if c.clip == clip]
        try:
            shutil.copyfile(clip, copy)
            seconds = max((frame.time for frame in intact_frames(copy)), default=0)
        except FileNotFoundError:
            seconds = 0
        if not seconds:
            log.warning("%s: left out, because it is damaged or gone", clip)
            copy.unlink(missing_ok=True)
            return
        complete_paths(copy, cases, models)
        camera, start = cases[0].camera, cases[0].clip_start
        self._copied[camera].append(_Clip(clip.name, start, start + seconds))

    def _describe(self, camera: str, share: float, watch: dict[str, Any]) -> Iterator[Description]:
        clips = sorted(self._copied[camera], key=lambda clip: clip.start)
        names = {clip.name for clip in clips}
        cases = [case for case in self._cases if case.camera == camera]
        held_out = held_out_spans([case for case in cases if case.clip.name in names], share)
        for index, clip in enumerate(clips):
            # Clips overlap. Each has its own first seconds, which lead up to its alert.
            end = min([clip.end, *(later.start for later in clips[index + 1 : index + 2])])
            for span, is_held_out in divide((clip.start, end), held_out):
                alerts = list(_alerts_within(span, cases, clip.start))
                if span[1] - span[0] >= _SHORTEST and any(alert.verdict for alert in alerts):
                    yield Description(
                        split="test" if is_held_out else "train",
                        camera=camera,
                        clip=clip.name,
                        start=round(span[0] - clip.start, 3),
                        end=round(span[1] - clip.start, 3),
                        watch=watch,
                        alerts=alerts,
                    )

    def finish(self, share: float, watches: Mapping[str, dict[str, Any]]) -> list[Description]:
        """`share` of the footage is held out. `watches` are the cameras' settings, if known."""
        excerpts = [
            excerpt
            for camera in self._copied
            for excerpt in self._describe(camera, share, watches.get(camera, {}))
        ]
        if not any(excerpt.split == "train" for excerpt in excerpts):
            raise InputError("no alert with a verdict has a clip to train on; judge newer alerts")
        for number, excerpt in enumerate(excerpts, start=1):
            path = self._folder / LABELS / f"{number:04}-{excerpt.split}.json"
            path.write_text(excerpt.model_dump_json(), "utf-8")
        shutil.copyfile(Path(__file__).with_name(RECIPE), self._folder / RECIPE)
        return excerpts
