"""The folder of CURVE keys and the HTTP token, which anything beyond loopback needs."""

import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.utils import z85

from sources.errors import InputError
from sources.text import read_text

SERVER = "server"
CLIENT = "client"
TOKEN = "token"

_MIN_TOKEN = 16
_KEY_BYTES = 32


def make_keys(folder: Path, clients: list[str]) -> list[Path]:
    """Writes what is missing, readable only by this user, and returns the new files."""
    for name in clients:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name.lower() == SERVER:
            raise InputError(f"--client {name}: use letters, digits and dashes, but not {SERVER}")
    made: list[Path] = []
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (SERVER, *clients):
            if not any((folder / f"{name}.{end}").exists() for end in ("key", "key_secret")):
                made += map(Path, create_certificates(folder, name))
        if not (folder / TOKEN).exists():
            (folder / TOKEN).write_text(secrets.token_urlsafe(32) + "\n")
            made.append(folder / TOKEN)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give another folder") from error
    finally:
        os.umask(mask)
    return made


def _key(path: Path, secret: bool = False) -> bytes:
    try:
        key = load_certificate(path)[secret]
        if key and len(z85.decode(key)) == _KEY_BYTES:
            return key
    except (OSError, ValueError, KeyError, IndexError):
        pass
    raise InputError(f"{path}: missing, unreadable or not a key; `irwatch keys` makes them")


@dataclass(frozen=True)
class ServerKeys:
    secret: bytes = field(repr=False)
    clients: frozenset[bytes]

    @classmethod
    def load(cls, folder: Path) -> "ServerKeys":
        secret = _key(folder / f"{SERVER}.key_secret", secret=True)
        clients = [path for path in folder.glob("[!.]*.key") if path.stem != SERVER]
        if not clients:
            raise InputError(f"{folder}: admits no subscriber; run `irwatch keys` on it")
        return cls(secret, frozenset(map(_key, clients)))

    def callback(self, domain: str, key: bytes) -> bool:
        """pyzmq's authenticator asks this whether to admit a client."""
        return key in self.clients

    def secure(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_secretkey, socket.curve_server = self.secret, True


@dataclass(frozen=True)
class ClientKeys:
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def load(cls, path: Path) -> "ClientKeys":
        """A client's secret file, or the folder that has it. The server's key lies beside it."""
        if path.is_dir():
            own = [each for each in path.glob("[!.]*.key_secret") if each.stem != SERVER]
            path = own[0] if len(own) == 1 else path / f"{CLIENT}.key_secret"
        return cls(_key(path, secret=True), _key(path.with_name(f"{SERVER}.key")))

    def secure(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_secretkey, socket.curve_publickey = self.secret, zmq.curve_public(self.secret)
        socket.curve_serverkey = self.server


def load_token(folder: Path) -> str:
    token = read_text(folder / TOKEN).strip()
    if not re.fullmatch(rf"[!-~]{{{_MIN_TOKEN},}}", token):
        raise InputError(
            f"{folder / TOKEN}: needs {_MIN_TOKEN} or more ASCII characters and no spaces; "
            "delete it and run `irwatch keys`"
        )
    return token
