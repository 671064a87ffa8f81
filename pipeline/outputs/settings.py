"""The site file's `outputs`."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from pipeline.names import Name
from sources.settings import Secret, Settings

Event = Literal["start", "update", "end"]


class _Destination(Settings):
    ports: ClassVar[dict[str, int | None]]  # by scheme; None if it must be given
    secure_scheme: ClassVar[str | None] = None
    takes_path: ClassVar[bool] = False

    url: Secret  # it can hold a token
    name: Name | None = None
    cameras: Annotated[list[Name], Field(min_length=1)] | None = None

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        forms = (f"{scheme}://HOST{':PORT' * (not port)}" for scheme, port in cls.ports.items())
        mistake = ValueError(f"not an address for this type; write it like {' or '.join(forms)}")
        try:
            parts = urlsplit(text)
            port = parts.port or cls.ports.get(parts.scheme)
        except ValueError:
            raise mistake from None
        rest = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if not (parts.scheme in cls.ports and parts.hostname and port) or re.search(r"\s", text):
            raise mistake
        if rest and not cls.takes_path:
            raise ValueError("give only a host and a port; a login has keys of its own")
        return SecretStr(text)

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    @property
    def host(self) -> str:
        return self.parts.hostname or ""

    @property
    def port(self) -> int:
        return self.parts.port or self.ports[self.parts.scheme] or 0

    @property
    def is_secure(self) -> bool:
        return self.parts.scheme == self.secure_scheme


class Securable(_Destination):
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: Secret | None = None

    @model_validator(mode="after")
    def _certificates_are_used(self) -> Self:
        if (self.ca or self.certificate) and not self.is_secure:
            raise ValueError(f"has certificates but would not encrypt; use {self.secure_scheme}://")
        if self.key and not self.certificate:
            raise ValueError("has a `key` but no `certificate`; add it")
        return self


class CotSettings(Securable):
    ports = dict.fromkeys(["udp", "tcp", "tls"])
    secure_scheme = "tls"

    type: Literal["cot"]
    server_name: str | None = None
    line_m: Annotated[float, Field(ge=1, le=15_000)] = 1000.0

    @model_validator(mode="after")
    def _has_what_tls_needs(self) -> Self:
        if self.is_secure and not (self.ca and self.certificate):
            raise ValueError("tls:// needs `ca` and `certificate`; add them")
        return self


class SapientSettings(_Destination):
    ports = dict.fromkeys(["tcp"])

    type: Literal["sapient"]


class MqttSettings(Securable):
    ports: ClassVar = {"mqtt": 1883, "mqtts": 8883}
    secure_scheme = "mqtts"

    type: Literal["mqtt"]
    username: Secret | None = None
    password: Secret | None = None
    topic: Annotated[str, Field(pattern=r"^[\w. -]+(/[\w. -]+)*$", max_length=200)] = "irwatch"
    home_assistant: bool = True

    @model_validator(mode="after")
    def _password_has_a_user(self) -> Self:
        if self.password and not self.username:
            raise ValueError("has a password but no user; add `username`")
        return self


class WebhookSettings(Securable):
    ports: ClassVar = {"https": 443, "http": 80}
    secure_scheme = "https"
    takes_path = True

    type: Literal["webhook"]
    headers: dict[str, Secret] = Field(default_factory=dict)
    events: list[Event] = Field(default=["start", "update", "end"], min_length=1)

    @field_validator("headers")
    @classmethod
    def _stay_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.A) and value.get_secret_value().isprintable()):
                raise ValueError("give each as `Name: value`, on one line")
        return headers


OutputSettings = Annotated[
    CotSettings | SapientSettings | MqttSettings | WebhookSettings, Field(discriminator="type")
]
