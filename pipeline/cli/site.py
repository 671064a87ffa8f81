"""Joins a site file and the command line, whose options take its place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr

from pipeline.access import Access, plan_access
from pipeline.outputs.plan import Planned, plan_outputs
from pipeline.pointing import Poses
from pipeline.site import Camera, Site, load_site
from sources.errors import InputError
from sources.live import LiveSource, open_source


@dataclass(frozen=True)
class Plan:
    site: Site
    sources: dict[str, LiveSource]
    access: Access
    poses: dict[str, Poses]
    outputs: list[Planned]


def plan_site(
    path: Path | None,
    addresses: Sequence[str],
    fps: float | None = None,
    loop: bool = False,
    **options: object,
) -> Plan:
    """Options that are None were not given."""
    site = load_site(path) if path else Site()
    in_file = set(site.cameras)
    for address in addresses:
        if not address:
            raise InputError("a SOURCE is empty; check the command")
        site.add_camera(Camera(source=SecretStr(address)))
    if not site.cameras:
        raise InputError(
            f"{path}: cameras: missing; add one" if path else "give a SOURCE, or -c and a site file"
        )
    given = {key: value for key, value in options.items() if value is not None}
    site = site.model_copy(update=given)
    try:
        access = plan_access(site.publish, site.catch_up_port, site.http, site.keys)
    except InputError as error:
        key = str(error).partition(" ")[0].removeprefix("--")
        if key in site.model_fields_set and key not in given:
            raise InputError(f"{path}: {key}: {str(error).partition(' ')[2]}") from None
        raise
    sources = {}
    for name, camera in site.cameras.items():
        camera.fps, camera.loop = camera.fps or fps, camera.loop or loop
        written = path if name in in_file else None
        try:
            sources[name] = open_source(camera, written.parent if written else Path())
        except InputError as error:
            place = f"{written}: cameras.{name}.source" if written else name
            raise InputError(f"{place}: {error}") from None
    access = replace(access, node=site.node or access.node)
    poses = {name: Poses(camera.pose) for name, camera in site.cameras.items()}
    try:
        return Plan(site, sources, access, poses, plan_outputs(site, access.node, poses))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
