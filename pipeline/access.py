"""Where irwatch listens, and whom it lets in."""

import platform
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.addresses import Address, Endpoints, parse_address, parse_endpoints
from pipeline.keys import ServerKeys, load_token
from sources.errors import InputError


@dataclass(frozen=True)
class Access:
    endpoints: Endpoints | None = None
    http: Address | None = None
    keys: ServerKeys | None = None
    token: str | None = field(default=None, repr=False)
    node: str = field(default_factory=platform.node)


def plan_access(
    publish: str | None, catch_up_port: int | None, http: str | None, keys: Path | None
) -> Access:
    """Refuses to listen beyond loopback without keys."""
    endpoints = None if publish is None else parse_endpoints(publish, catch_up_port, "--publish")
    address = None if http is None else parse_address(http, "http", "--http")
    for option, each in (("--publish", endpoints and endpoints.publish), ("--http", address)):
        if each and not each.is_loopback and keys is None:
            raise InputError(
                f"{option} {each}: other machines could connect, so it needs keys; "
                "run `irwatch keys DIR`, and give --keys DIR or `keys` in the site file"
            )
    return Access(
        endpoints,
        address,
        ServerKeys.load(keys) if keys and endpoints else None,
        load_token(keys) if keys and address and not address.is_loopback else None,
    )
