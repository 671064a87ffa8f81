"""The site file: its keys, their limits and their defaults."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from detectors.backends import Device
from pipeline import defaults
from pipeline.bearings import Pose
from pipeline.names import Name
from pipeline.outputs.settings import OutputSettings, Securable
from sources.camera_settings import CameraSettings
from sources.errors import InputError
from sources.settings import Settings, load_settings

MAX_CAMERAS = 32
MAX_OUTPUTS = 16
MAX_POLYGONS = 32
MAX_CORNERS = 256


def _fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("give corners as fractions of the picture's width and height, 0 to 1")
    return value


def _polygon(corners: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if not 3 <= len(corners) <= MAX_CORNERS:
        raise ValueError(f"give 3 to {MAX_CORNERS} corners, like [[0, 0], [1, 0], [1, 0.5]]")
    (x0, y0), (x1, y1) = min(corners), max(corners)
    if all(abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) < 1e-12 for x, y in corners):
        raise ValueError("its corners lie on one line, so it covers nothing; move one")
    return corners


Fraction = Annotated[float, AfterValidator(_fraction)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], AfterValidator(_polygon)]
Polygons = Annotated[dict[Name, Polygon], Field(max_length=MAX_POLYGONS)]
ClassName = Literal["drone", "bird", "airplane", "helicopter"]


class AlertSettings(Settings):
    classes: list[ClassName] = Field(default=["drone"], min_length=1)
    sensitivity: Annotated[float, Field(ge=0, le=1)] = 0.5


class Shapes(Settings):
    zones: Polygons = Field(default_factory=dict)  # alerts start only in these, if there are any
    ignore: Polygons = Field(default_factory=dict)  # scenery
    overlays: Polygons = Field(default_factory=dict)  # burned-in text, which moves with the camera


class WatchSettings(Shapes):
    """What alerts, and where."""

    alerts: AlertSettings = AlertSettings()
    pose: Pose | None = None


class Camera(CameraSettings, WatchSettings):
    pass


class Site(Settings):
    cameras: dict[Name, Camera] = Field(default_factory=dict, max_length=MAX_CAMERAS)
    alerts: AlertSettings = AlertSettings()
    outputs: list[OutputSettings] = Field(default_factory=list, max_length=MAX_OUTPUTS)
    node: Name | None = None
    publish: str = defaults.PUBLISH
    catch_up_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    http: str = defaults.HTTP
    keys: Path | None = None
    state: Path | None = None
    evidence_gb: Annotated[float, Field(ge=0, le=10**6)] = 5.0
    device: Device = Device.AUTO
    weights: list[Path] = Field(default_factory=list)
    search_interval: Annotated[float, Field(ge=0, le=10)] = defaults.SEARCH_INTERVAL

    @model_validator(mode="after")
    def _cameras_inherit_alert_settings(self) -> Self:
        for camera in self.cameras.values():
            camera.alerts = self.alerts.model_copy(
                update=camera.alerts.model_dump(exclude_unset=True)
            )
        return self

    def add_camera(self, camera: Camera) -> None:
        if len(self.cameras) == MAX_CAMERAS:
            raise InputError(f"more than {MAX_CAMERAS} cameras; run a second irwatch for the rest")
        name = next(f"cam{n}" for n in range(MAX_CAMERAS) if f"cam{n}" not in self.cameras)
        camera.alerts = self.alerts
        self.cameras[name] = camera


def load_site(path: Path) -> Site:
    """Paths in the file are relative to it."""
    site = load_settings(path, Site)

    def beside(*paths: Path | None) -> list[Path | None]:
        return [each and path.parent / each.expanduser() for each in paths]

    site.keys, site.state = beside(site.keys, site.state)
    for output in site.outputs:
        if isinstance(output, Securable):
            output.ca, output.certificate, output.key = beside(
                output.ca, output.certificate, output.key
            )
    site.weights = [path.parent / each.expanduser() for each in site.weights]
    return site
