"""How to open one camera."""

from typing import Annotated, Literal

from pydantic import Field

from sources.settings import Secret, Settings

Transport = Literal["tcp", "udp"]
Profile = Literal["auto", "boson", "lepton", "infiray", "y16", "8-bit"]


class CameraSettings(Settings):
    source: Secret  # an address can hold a password
    username: Secret | None = None
    password: Secret | None = None
    transport: Transport = "tcp"  # lost UDP packets smear the picture
    profile: Profile = "auto"
    fps: Annotated[float, Field(ge=0.1, le=1000)] | None = None  # an image folder's clock
    loop: bool = False
