"""`eval --report`: one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from pipeline.evaluation import failures, tables
from pipeline.evaluation.distances import read_distances
from pipeline.evaluation.outcome import Outcome
from pipeline.evaluation.pictures import take_pictures
from sources.errors import InputError
from sources.recordings import Recording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path}: cannot be written ({error.strerror}); give --report a file in a writable folder"
    )


def _check(path: Path) -> None:
    """Leaves an earlier report as it is, in case this run fails."""
    if path.suffix.lower() not in (".html", ".htm"):  # `--report a.mp4 b.mp4` must not cost a clip
        raise InputError(f"{path}: not an HTML file; give --report a name that ends in .html")
    try:
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.resolve().unlink()
    except OSError as error:
        raise _unwritable(path, error) from error


class Report:
    """Made before the scoring, so that a mistake in its inputs costs no time."""

    def __init__(self, path: Path, recordings: Sequence[Recording], fps: float) -> None:
        _check(path)
        self._path, self._fps = path, fps
        self._recordings = {recording.name: recording for recording in recordings}
        self._distances = read_distances(recordings)

    def write(
        self,
        measures: tables.Measures,
        clips: Sequence[Outcome],
        sequences: Sequence[Outcome],
        settings: Mapping[str, str],
    ) -> None:
        kinds = (tables.clips_section, clips), (tables.sequences_section, sequences)
        outcomes = [*clips, *sequences]
        misses, false_alerts = (
            failures.worst_misses(outcomes),
            failures.worst_false_alerts(outcomes),
        )
        pictures = take_pictures(misses + false_alerts, self._recordings, self._fps)
        page = _TEMPLATES.get_template("report.html").render(
            settings=settings,
            sections=[section(measures, some, self._distances) for section, some in kinds if some],
            stills=tables.stills_row(measures),
            misses=pictures[: len(misses)],
            false_alerts=pictures[len(misses) :],
            false_alert_count=sum(len(failures.false_starts(each)) for each in outcomes),
        )
        try:
            self._path.write_text(page, "utf-8", "replace")  # a file's name need not be UTF-8
        except OSError as error:
            raise _unwritable(self._path, error) from error
