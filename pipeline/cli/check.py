"""`irwatch check` and `irwatch keys`."""

import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import common
from sources.errors import InputError

if TYPE_CHECKING:
    from sources.live import LiveSource

_SAMPLE_SECONDS = 2.0
_DEADLINE_SECONDS = 20.0  # keyframes can be 10 s apart


def _sample(source: "LiveSource") -> tuple[bool, str]:
    """Whether the camera works, and what it delivers."""
    from pipeline.camera import COLOURED
    from sources.stream import StreamLost

    first = last = None
    changed = False
    try:
        for last in source.connect():
            first = first or last
            changed = changed or last.image.tobytes() != first.image.tobytes()
            if last.time - first.time >= _SAMPLE_SECONDS:
                break
    except (StreamLost, InputError) as error:
        return False, f"{error}; check the camera, its address and its password"
    assert first is not None and last is not None
    (height, width), count = last.image.shape, last.index - first.index
    rate = f"{count / (last.time - first.time):.1f} frames a second" if count > 0 else "one frame"
    notes = [COLOURED] * last.coloured + ["the picture did not change"] * (not changed)
    return True, "; ".join([f"{width}x{height}, {last.bits}-bit, {rate}", *notes])


def check(sources: common.SourcesArgument = None, config: common.ConfigOption = None) -> None:
    """Validate a site file, open each camera, and say what it delivers."""
    from pipeline.cli.site import plan_site

    plan = plan_site(config, sources or [])
    common.load_models(plan.site.device, plan.site.weights)
    silent = f"no picture in {_DEADLINE_SECONDS:g} s; check the camera"
    findings = dict.fromkeys(plan.sources, (False, silent))

    def sample(name: str) -> None:
        findings[name] = _sample(plan.sources[name])

    threads = [threading.Thread(target=sample, args=[name], daemon=True) for name in plan.sources]
    deadline = time.monotonic() + _DEADLINE_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    for name, (works, finding) in findings.items():
        print(
            f"{'ok' if works else 'FAILED'}: {name} ({plan.sources[name].description}): {finding}"
        )
    common.leave(0 if all(works for works, _ in findings.values()) else 1)


def keys(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Keys already there are kept.")],
    client: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Make a key for this subscriber. By default, `client`."),
    ] = None,
) -> None:
    """Make the CURVE keys and the HTTP token that listening beyond loopback needs."""
    from pipeline.keys import CLIENT, make_keys

    made = make_keys(folder, client or [CLIENT])
    for path in made:
        print(path)
    if not made:
        common.log.info("%s: has those keys already; nothing was changed", folder)
    common.log.info("give a subscriber its .key_secret file and server.key, and no other")
