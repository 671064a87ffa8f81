"""From the site file's `outputs` to the connections that they ask for."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pipeline.outputs.follower import Output
from pipeline.outputs.settings import CotSettings, MqttSettings, OutputSettings, SapientSettings
from pipeline.pointing import Poses
from pipeline.site import Site
from sources.errors import InputError


@dataclass(frozen=True)
class Planned:
    name: str
    key: str  # names its stored position, so it changes only with the destination
    cameras: list[str] | None
    settings: OutputSettings
    output: Output


def _outputs(
    settings: OutputSettings, node: str, poses: Mapping[str, Poses]
) -> Iterator[tuple[str | None, Output]]:
    """Each is imported here, since its library is an optional extra."""
    if isinstance(settings, CotSettings):
        from pipeline.outputs.cot import Cot

        yield None, Cot(settings, node, poses)
    elif isinstance(settings, SapientSettings):
        from pipeline.outputs.sapient import Sapient

        for camera in poses:  # a SAPIENT node has one place and one field of view
            yield camera, Sapient(settings, node, camera, poses[camera])
    elif isinstance(settings, MqttSettings):
        from pipeline.outputs.mqtt import Mqtt

        yield None, Mqtt(settings, node, list(poses))
    else:
        from pipeline.outputs.webhook import Webhook

        yield None, Webhook(settings)


def _poses_for(settings: OutputSettings, poses: Mapping[str, Poses]) -> dict[str, Poses]:
    for camera in settings.cameras or poses:
        if camera not in poses:
            raise InputError(f"cameras: there is no camera `{camera}`; check its name")
        pose = poses[camera].latest
        if settings.type in ("cot", "sapient") and (pose is None or pose.latitude is None):
            raise InputError(
                f"needs the place of camera `{camera}`; give it a `pose` with a latitude and a "
                "longitude, or list the other cameras in this output's `cameras`"
            )
    return {camera: poses[camera] for camera in settings.cameras or poses}


def plan_outputs(site: Site, node: str, poses: Mapping[str, Poses]) -> list[Planned]:
    planned: list[Planned] = []
    uses: Counter[str] = Counter()
    for index, settings in enumerate(site.outputs):
        try:
            outputs = list(_outputs(settings, node, _poses_for(settings, poses)))
        except InputError as error:
            raise InputError(f"outputs.{index}: {error}") from None
        except ModuleNotFoundError as error:
            remedy = f'in a clone, run: pip install ".[{settings.type}]"'
            raise InputError(f"outputs.{index}: needs {error.name}; {remedy}") from None
        name, destination = settings.name or settings.type, settings.url.get_secret_value()
        uses.update([name, destination])
        name += f"#{uses[name]}" * (uses[name] > 1)
        for camera, output in outputs:
            identity = ascii([settings.type, destination, uses[destination], camera])
            key = f"{settings.type}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
            cameras = [camera] if camera else settings.cameras
            planned.append(
                Planned(f"{name}/{camera}" if camera else name, key, cameras, settings, output)
            )
    return planned
