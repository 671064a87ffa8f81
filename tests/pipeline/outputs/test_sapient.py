import select
import socket
import time
import uuid
from contextlib import ExitStack

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from sapient_msg import proto_options_pb2 as rules
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from ulid import ULID

from tests.support import eventually, free_ports

FUSION = str(uuid.uuid4())
ANGLES = {
    "coordinate_system": "RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_M",
    "datum": "RANGE_BEARING_DATUM_TRUE",
}


def conform(message):
    """To the rules that the standard's own .proto files carry."""
    present = dict(message.ListFields())
    for oneof in message.DESCRIPTOR.oneofs:
        assert (
            message.WhichOneof(oneof.name)
            or not oneof.GetOptions().Extensions[rules.oneof_options].is_mandatory
        ), oneof.full_name
    for field in message.DESCRIPTOR.fields:
        rule = field.GetOptions().Extensions[rules.field_options]
        assert field in present or not rule.is_mandatory, field.full_name
        if field in present:
            for value in present[field] if field.is_repeated else [present[field]]:
                if field.message_type:
                    conform(value)
                assert not rule.is_ulid or str(ULID.from_str(value)) == value
                assert not rule.is_uuid or uuid.UUID(value).version == 4


class Fusion:
    def __init__(self, stack):
        self._stack, port = stack, free_ports(1)
        self._door = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        self._door.settimeout(20)
        self.output = {"type": "sapient", "url": f"tcp://127.0.0.1:{port}"}

    def accept(self):
        self.connection = self._stack.enter_context(self._door.accept()[0])
        self.heard = []
        registration = self.next("registration")
        assert len(self.heard) == 1
        return registration

    def send(self, **content):
        body = ParseDict({"node_id": FUSION, **content}, SapientMessage()).SerializeToString()
        self.connection.sendall(len(body).to_bytes(4, "little") + body)

    def next(self, kind):
        while select.select([self.connection], [], [], 20)[0]:
            length = int.from_bytes(self.connection.recv(4, socket.MSG_WAITALL), "little")
            message = SapientMessage.FromString(self.connection.recv(length, socket.MSG_WAITALL))
            conform(message)
            self.heard.append(message)
            if message.WhichOneof("content") == kind:
                return MessageToDict(getattr(message, kind), preserving_proto_field_name=True)
        raise TimeoutError(kind)


@pytest.fixture
def fusion():
    with ExitStack() as stack:
        yield Fusion(stack)


def test_registration_status_detections_and_farewell(mast, fusion):
    with mast(fusion.output) as running:
        registration = fusion.accept()
        assert registration["icd_version"] == "BSI Flex 335 v2.0"
        assert not select.select([fusion.connection], [], [], 0.3)[0]  # until it is acknowledged
        fusion.send(registration_ack={"acceptance": True})
        down = fusion.next("status_report")
        assert (down["system"], "field_of_view" in down) == ("SYSTEM_ERROR", False)
        running.see()
        status = fusion.next("status_report")
        assert (status["system"], status["info"]) == ("SYSTEM_OK", "INFO_NEW")
        assert [status["node_location"][axis] for axis in "xyz"] == [-12.82, 56.680001, 30]
        cone = {"azimuth": 90, "elevation": 10, "horizontal_extent": 24, "vertical_extent": 19.3}
        assert status["field_of_view"]["range_bearing"] == cone | ANGLES
        frames = [running.see("start")]
        for _ in range(50):
            time.sleep(0.02)
            frames.append(running.see())
        running.see("end")
        start, end = fusion.next("alert"), fusion.next("alert")
    assert fusion.next("status_report")["system"] == "SYSTEM_GOODBYE"
    assert (start["status"], end["status"]) == ("ALERT_STATUS_ACTIVE", "ALERT_STATUS_CLEAR")
    reports = [each for each in fusion.heard if each.HasField("detection_report")]
    stamps = [each.timestamp.ToMicroseconds() / 1e6 for each in reports]
    assert len(stamps) >= 3 and np.diff(stamps).min() >= 0.0999
    assert np.abs(np.subtract.outer(stamps, frames)).min(1).max() < 1e-5
    assert {each.detection_report.object_id for each in reports} == {start["alert_id"]}
    assert len({each.detection_report.report_id for each in reports}) == len(reports)
    report = MessageToDict(reports[0].detection_report, preserving_proto_field_name=True)
    assert report["range_bearing"] == {"azimuth": 97.25, "elevation": 12.5, **ANGLES}
    assert report["classification"][0]["sub_class"] == [
        {"type": "UAV Rotary Wing", "confidence": 0.9, "level": 1}
    ]


def test_tasks_are_done_or_rejected(mast, fusion):
    with mast(fusion.output):
        fusion.accept()
        fusion.send(registration_ack={"acceptance": True})
        for task, follows in [
            ({"command": {"look_at": {"range_bearing": {"azimuth": 5}}}}, None),
            ({"command": {"request": "Reset"}}, None),
            ({"command": {"request": "Status"}, "region": [{"region_name": "a"}]}, None),
            ({"command": {"request": "Status"}}, "status_report"),
            ({"command": {"request": "registration"}}, "registration"),
        ]:
            fusion.send(task={"task_id": (name := str(ULID())), "control": "CONTROL_START", **task})
            answer = fusion.next("task_ack")
            assert (answer["task_id"], fusion.heard[-1].destination_id) == (name, FUSION)
            assert answer["task_status"] == f"TASK_STATUS_{'ACCEPTED' if follows else 'REJECTED'}"
            assert fusion.next(follows) if follows else answer["reason"]


def test_it_registers_again_and_sends_what_was_missed_without_old_bearings(mast, fusion):
    with mast(fusion.output) as running:
        fusion.accept()
        node = fusion.heard[0].node_id
        running.see("start", age=30)
        fusion.send(registration_ack={"acceptance": False, "ack_response_reason": ["full"]})
        eventually(lambda: "full" in (running.output("sapient/north")["problem"] or ""))
        fusion.accept()
        fusion.connection.sendall(b"HTTP/1.1 400 Bad Request\r\n")
        fusion.accept()
        fusion.send(registration_ack={"acceptance": True})
        assert "range_bearing" not in fusion.next("alert")
        assert running.output("sapient/north")["problem"] is None
    fusion.next("status_report")
    assert {each.node_id for each in fusion.heard} == {node}
    assert not any(each.HasField("detection_report") for each in fusion.heard)
