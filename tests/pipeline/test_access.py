import json
import shutil

import pytest
import zmq

from pipeline import site as site_file
from pipeline.access import Access, plan_access
from pipeline.addresses import parse_address
from pipeline.keys import ClientKeys, ServerKeys, load_token, make_keys
from pipeline.outlets import open_outlets
from sources.errors import InputError
from tests.support import IRWATCH, irwatch


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys [1]", ["client"])
    return tmp_path / "keys [1]"


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "192.0.2.1", "eth0", "0"])
def test_listening_beyond_loopback_needs_keys(host, keys):
    for publish, http in ((f"tcp://{host}:5556", None), (None, f"{host}:9780")):
        with pytest.raises(InputError, match="irwatch keys"):
            plan_access(publish, None, http, None)
        access = plan_access(publish, None, http, keys)
        assert access.keys if publish else access.token


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_loopback_needs_none(host):
    assert plan_access(f"tcp://{host}:5556", None, f"{host}:9780", None).keys is None


def test_keys_are_private_and_never_replaced(tmp_path):
    assert irwatch("keys", tmp_path / "k").returncode == 0
    before = {path: path.read_bytes() for path in (tmp_path / "k").iterdir()}
    assert len(before) == 5 and not any(path.stat().st_mode & 0o077 for path in before)
    assert len(irwatch("keys", tmp_path / "k", "--client", "desk").stdout.splitlines()) == 2
    assert all(path.read_bytes() == content for path, content in before.items())
    for name in ("../up", "server", ""):
        with pytest.raises(InputError):
            make_keys(tmp_path / "k", [name])


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b'public-key = "short"', b"public-key"])
@pytest.mark.parametrize("name", ["server.key_secret", "client.key", "token"])
def test_a_damaged_key_is_named(keys, name, content):
    (keys / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        plan_access("tcp://*:5556", None, "*:9780", keys)


def test_only_a_known_client_hears_or_catches_up(keys, site, tmp_path):
    make_keys(tmp_path / "other", ["client"])
    shutil.copy(keys / "server.key", tmp_path / "other")
    clients = {"known": ClientKeys.load(keys), "stranger": ClientKeys.load(tmp_path / "other")}
    access = Access(site.endpoints, keys=ServerKeys.load(keys))
    with open_outlets(site_file.Site(), access, site.state), zmq.Context() as context:
        for name in ("known", "stranger", "plain"):
            with context.socket(zmq.SUB) as listener, context.socket(zmq.DEALER) as asker:
                for socket, address in (
                    (listener, site.endpoints.publish),
                    (asker, site.endpoints.catch_up),
                ):
                    socket.linger = 0
                    if name in clients:
                        clients[name].secure(socket)
                    socket.connect(address.endpoint)
                listener.subscribe("")
                asker.send(b'{"since": 0}', zmq.DONTWAIT)
                wait = 5000 if name == "known" else 400
                assert bool(listener.poll(wait)) == bool(asker.poll(wait)) == (name == "known")


def test_the_commands_work_with_keys(keys, sequence, site, spawn):
    running = spawn(*IRWATCH, "run", sequence, "--loop", "--keys", keys, *site.options)
    subscriber = spawn(*IRWATCH, "subscribe", site.publish, "--keys", keys, "--since", 0)
    assert json.loads(subscriber.line())["seq"] == 1
    assert running.stop()[0] == 0


def test_http_wants_its_token(keys, site):
    token = load_token(keys)
    with open_outlets(
        site_file.Site(), Access(http=parse_address(site.http, "http", ""), token=token), site.state
    ):
        for path in ("/", "/metrics", "/healthz"):
            assert site.get(path, Authorization=f"Bearer {token}")[0] == 200
            assert site.get(path)[0] == 401
            for wrong in ("Bearer ", f"Bearer {token[:-1]}", "Bearer é", f"Basic {token}"):
                assert site.get(path, Authorization=wrong)[0] == 401
