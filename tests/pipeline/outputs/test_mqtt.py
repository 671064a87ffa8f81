import getpass
import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.support import IRWATCH, eventually, free_ports, require

ROOT = "irwatch/mast 1"
PASSWORD = "p@ss:w/rd#"


class Broker:
    """mosquitto, which keeps its subscribers' sessions over a restart. Its next port is TLS."""

    def __init__(self, folder):
        self._program = require(shutil.which("mosquitto"), "mosquitto on PATH")
        self.port, self._folder = free_ports(2), folder
        self.output = {
            "type": "mqtt",
            "url": f"mqtt://127.0.0.1:{self.port}",
            "username": "me",
            "password": PASSWORD,
        }
        subprocess.run(
            ["mosquitto_passwd", "-b", "-c", folder / "users", "me", PASSWORD], check=True
        )

    @contextmanager
    def running(self, rules="topic #"):
        folder = self._folder
        (folder / "rules").write_text(f"user me\n{rules}\n")
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"password_file {folder}/users\nacl_file {folder}/rules\nlog_dest none\n"
            f"listener {self.port} 127.0.0.1\nlistener {self.port + 1} 127.0.0.1\n"
            f"certfile {folder}/far.pem\nkeyfile {folder}/far.pem\n"
        )
        with subprocess.Popen([self._program, "-c", folder / "broker.conf"]) as process:
            try:
                eventually(self._listens)
                yield
            finally:
                process.terminate()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port + 1)) == 0

    @contextmanager
    def subscriber(self):
        heard, subscribed = [], []
        client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        client.username_pw_set("me", PASSWORD)
        client.on_message = lambda *each: heard.append(
            (each[2].topic, each[2].payload.decode(), each[2].qos)
        )
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=2)
        client.loop_start()
        try:
            eventually(lambda: subscribed)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()


@pytest.fixture
def broker(tmp_path, tls):
    return Broker(tmp_path)


def latest(heard, topic):
    return {name: payload for name, payload, _ in list(heard)}.get(topic)


def alerts(heard):
    return [
        json.loads(payload) for topic, payload, _ in list(heard) if topic == f"{ROOT}/north/alert"
    ]


def test_a_broker_restart_in_mid_alert_loses_nothing(mast, broker):
    with ExitStack() as listening:
        with mast(broker.output) as running:
            with broker.running():
                heard = listening.enter_context(broker.subscriber())
                running.see("start", "update")
                eventually(
                    lambda: len(alerts(heard)) == 2 and latest(heard, f"{ROOT}/north/state") == "ON"
                )
            running.see("update", "end", age=10)
            eventually(lambda: running.output("mqtt")["problem"])
            listening.enter_context(broker.running())
            eventually(lambda: alerts(heard)[-1]["event"] == "end")
            eventually(lambda: latest(heard, f"{ROOT}/north/state") == "OFF")
            eventually(lambda: latest(heard, f"{ROOT}/status") == "online")
        eventually(lambda: latest(heard, f"{ROOT}/status") == "offline")
    late = {each["seq"]: each["late"] for each in alerts(heard)}
    assert list(late) == [1, 2, 3, 4] and late[4] and {qos for *_, qos in heard} == {1}


def test_discovery_is_retained_and_a_killed_irwatch_leaves_its_will(broker, site, spawn, tmp_path):
    output = broker.output | {"url": f"mqtts://127.0.0.1:{broker.port + 1}", "ca": "ca.pem"}
    settings = {"node": "mast 1", "cameras": {"Süd 2": {"source": "sim"}}, "outputs": [output]}
    (tmp_path / "run.yaml").write_text(json.dumps(settings))
    with broker.running():
        running = spawn(*IRWATCH, "run", "-c", tmp_path / "run.yaml", *site.options)
        eventually(lambda: site.camera("Süd 2").get("up"))
        with broker.subscriber() as heard:
            ((topic, payload, _),) = eventually(
                lambda: [e for e in heard if e[0].endswith("/config")]
            )
            sensor = json.loads(payload)
            assert re.fullmatch(r"homeassistant/binary_sensor/[a-zA-Z0-9_-]+/config", topic)
            for each in sensor["availability"]:
                eventually(lambda: latest(heard, each["topic"]) == "online")  # noqa: B023
            eventually(lambda: latest(heard, sensor["state_topic"]) == "ON")
            running.process.kill()
            eventually(lambda: latest(heard, f"{ROOT}/status") == "offline")


def test_a_refusal_is_reported_and_the_message_kept(mast, broker, caplog):
    stranger = broker.output | {"password": "hush", "name": "stranger"}
    rules = "topic irwatch/+/status\ntopic irwatch/+/+/status\ntopic irwatch/+/+/state"
    with broker.running(rules), mast(broker.output, stranger) as running:
        running.see("start")
        assert "Not authorized" in eventually(lambda: running.output("stranger")["problem"])
        assert "north/alert: Not authorized" in eventually(
            lambda: running.output("mqtt")["problem"]
        )
        assert running.output("mqtt")["behind"] == 1 and "hush" not in caplog.text
