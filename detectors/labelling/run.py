"""One run of `irwatch refine-labels`: from data sets, through the labeller, to the output."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from detectors.labelling.labeller import Job, Labeller, patches_of
from detectors.labelling.output import Output
from detectors.labelling.sheet import Sheet
from sources.datasets import clip_stills, open_stills
from sources.datasets.stills import Still
from sources.errors import InputError
from sources.labels import as_boxes


def read_stills(paths: Sequence[Path], every: int) -> Iterator[Still]:
    names: set[str] = set()
    for path in paths:
        before = len(names)
        for still in open_stills(path, "train") or clip_stills(path, every):
            if still.name in names:
                raise InputError(
                    f"{path}: a second image named {still.name}; "
                    "rename it, or give each data set its own --out"
                )
            if not np.isfinite(still.labels.boxes).all():
                raise InputError(f"{path}: a box of {still.name} is not a number; correct it")
            names.add(still.name)
            yield still
        if len(names) == before:
            raise InputError(f"{path}: holds no labelled images; docs/datasets.md has the layouts")


class Run:
    def __init__(self, labeller: Labeller, output: Output, sam_every: int) -> None:
        self._labeller, self._output, self._sam_every = labeller, output, sam_every
        self._sheet = Sheet()
        self.methods: Counter[str] = Counter()  # of targets, with those of earlier runs
        self.sam_refusals: Counter[str] = Counter()

    def label(self, stills: Iterable[Still]) -> Iterator[None]:
        """Pauses after each still. Leaving there loses only those that wait for SAM."""
        for number, still in enumerate(stills):
            if still.name in self._output.earlier:
                self._note(self._resumed(still))
            else:
                use_sam = self._sam_every > 0 and number % self._sam_every == 0
                self._save(self._labeller.add(still, use_sam))
            yield
        self._save(self._labeller.finish())

    def draw_sheet(self) -> None:
        self._output.write_sheet(self._sheet.png())

    def _resumed(self, still: Still) -> Job:
        entry, boxes = self._output.earlier[still.name], still.labels.boxes
        recorded = as_boxes([target.published for target in entry.targets])
        if recorded.shape != boxes.shape or not np.allclose(recorded, boxes, atol=0.01):
            raise InputError(
                f"{self._output.path}: was made from other boxes for {still.name}; change --out"
            )
        return Job(entry, patches_of(still))

    def _save(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._output.append(job.entry)
            self._note(job)

    def _note(self, job: Job) -> None:
        for n, (target, patch) in enumerate(zip(job.entry.targets, job.patches, strict=True)):
            self.methods[target.method] += 1
            if "sam" in target.refusals:
                self.sam_refusals[target.refusals["sam"]] += 1
            if patch:
                self._sheet.offer(job.entry.name, n, patch, target)
