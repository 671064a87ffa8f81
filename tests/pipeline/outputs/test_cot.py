import socket
import time
from contextlib import ExitStack
from datetime import datetime
from xml.etree import ElementTree

import pytest

from tests.support import eventually, free_ports


class Tak:
    """Parses events back from a listener on loopback."""

    def __init__(self, stack, scheme, port, context=None):
        self._stack, self._context, self._text, self.connection = stack, context, b"", None
        if scheme == "udp":
            self.connection = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            self.connection.bind(("127.0.0.1", port))
        else:
            self._door = stack.enter_context(socket.create_server(("127.0.0.1", port)))
            self._door.settimeout(20)

    def next(self, kind):
        if self.connection is None:
            self.connection, self._text = self._stack.enter_context(self._door.accept()[0]), b""
            if self._context:
                self.connection = self._context.wrap_socket(self.connection, server_side=True)
        self.connection.settimeout(20)
        while True:
            while b"</event>" not in self._text:
                data = self.connection.recv(2**16)
                assert data
                self._text += data
            text, end, self._text = self._text.partition(b"</event>")
            event = ElementTree.fromstring(text + end)
            assert not event.get("type").startswith("a-")
            if event.get("type") == kind:
                return event
            assert event.get("type") != "u-rb-a", "a bearing line that was not expected"


def seconds(event, name):
    return datetime.fromisoformat(event.get(name)).timestamp()


@pytest.mark.parametrize("scheme", ["udp", "tcp", "tls"])
def test_the_sensor_and_a_bearing_line_field_by_field(mast, scheme, tls):
    port, secure = free_ports(1), scheme == "tls"
    output = {"type": "cot", "url": f"{scheme}://127.0.0.1:{port}", **(tls.keys if secure else {})}
    with ExitStack() as stack:
        tak = Tak(stack, scheme, port, tls.context if secure else None)
        running = stack.enter_context(mast(output))
        down = tak.next("b-m-p-s-p-loc")
        assert down.find("detail/sensor").attrib == {"hideFov": "true"}
        assert "DOWN" in down.findtext("detail/remarks")
        running.see()
        sensor = tak.next("b-m-p-s-p-loc")
        cone = {"azimuth": "90", "elevation": "10", "fov": "24", "vfov": "19.3", "range": "1000"}
        assert sensor.find("detail/sensor").attrib == cone
        assert sensor.get("uid") == down.get("uid") == "irwatch.mast 1.north"

        seen_at = running.see("start", "update", "end")
        line, again, removal = map(tak.next, ["u-rb-a", "u-rb-a", "t-x-d-d"])
    assert line.get("uid") == again.get("uid") == removal.find("detail/link").get("uid")
    assert (line.get("version"), line.get("how")) == ("2.0", "m-g")
    assert seconds(line, "start") == pytest.approx(seen_at, abs=1e-3)
    assert seconds(line, "stale") == pytest.approx(seen_at + 5, abs=1e-3)
    place = [float(line.find("point").get(name)) for name in ("lat", "lon", "hae")]
    assert (
        place == [56.680001, -12.82, 30]
        and line.find("point").attrib == sensor.find("point").attrib
    )
    values = {each.tag: float(each.get("value")) for each in line.findall("detail/*[@value]")}
    wanted = {
        "bearing": 97.25,
        "inclination": 12.5,
        "range": 1000,
        "northRef": 0,
        "bearingUnits": 0,
    }
    assert wanted.items() <= values.items() and "nominal" in line.findtext("detail/remarks")


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_an_alert_in_an_outage_comes_as_a_notice_and_not_as_a_bearing(mast, scheme):
    port = free_ports(1)
    with (
        mast({"type": "cot", "url": f"{scheme}://127.0.0.1:{port}"}) as running,
        ExitStack() as stack,
    ):
        running.see("start", "update", "end", age=30)
        eventually(lambda: running.output("cot")["problem"] == "Connection refused")
        tak = Tak(stack, scheme, port)
        notice = tak.next("b-m-p-s-m")
        assert "drone seen by north at" in notice.find("detail/contact").get("callsign")
        assert seconds(notice, "stale") > time.time()
        running.see("start", number=2, bearing=False)
        assert tak.next("b-m-p-s-m").get("uid").endswith("-2.notice")


def test_what_a_dying_connection_swallowed_is_sent_again(mast):
    port = free_ports(1)
    with ExitStack() as stack:
        tak = Tak(stack, "tcp", port)
        running = stack.enter_context(mast({"type": "cot", "url": f"tcp://127.0.0.1:{port}"}))
        tak.next("b-m-p-s-p-loc")
        running.see("start", age=30)
        eventually(
            lambda: running.outlets.delivery.seq == 1 and not running.output("cot")["behind"]
        )
        tak.connection.close()
        tak.connection = None
        assert tak.next("b-m-p-s-m").get("uid").endswith("-1.notice")
