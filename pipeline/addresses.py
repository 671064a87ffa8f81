"""Network addresses as users type them."""

import errno
from dataclasses import dataclass, replace
from ipaddress import ip_address
from urllib.parse import urlsplit

from pipeline import defaults
from sources.errors import InputError

_LAST_PORT = 65535


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if self.ipv6 else f"{self.host}:{self.port}"

    @property
    def ipv6(self) -> bool:
        return ":" in self.host

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:  # a name, which could stand for anything
            return False

    @property
    def endpoint(self) -> str:
        return f"tcp://{self}"


@dataclass(frozen=True)
class Endpoints:
    """Where one irwatch publishes, and where it answers catch-up requests."""

    publish: Address
    catch_up: Address


def parse_address(text: str, scheme: str, option: str, example: str = "") -> Address:
    """HOST:PORT, with or without the scheme. ZeroMQ cannot bind a name, so localhost is known."""
    try:
        parts = urlsplit(text if "://" in text else f"{scheme}://{text}")
        if parts.scheme == scheme and parts.hostname and parts.port and not parts.path.strip("/"):
            known = {"localhost": "127.0.0.1", "*": "0.0.0.0"}
            return Address(known.get(parts.hostname, parts.hostname), parts.port)
    except ValueError:
        pass
    example = example or (defaults.PUBLISH if scheme == "tcp" else defaults.HTTP)
    raise InputError(f"{option} {text}: not an address; write it like {example}")


def parse_endpoints(publish: str, catch_up_port: int | None, option: str) -> Endpoints:
    address = parse_address(publish, "tcp", option)
    port = catch_up_port or address.port + 1
    if port > _LAST_PORT or port == address.port:
        raise InputError(f"{option} {publish}: catch-up needs a second port; set --catch-up-port")
    return Endpoints(address, replace(address, port=port))


def listen_error(address: Address, option: str, number: int | None, reason: object) -> InputError:
    if number == errno.EADDRINUSE:
        return InputError(
            f"{address}: the port is in use; stop the program that has it, or change {option}"
        )
    return InputError(f"{address}: cannot listen there ({reason}); change {option}")
