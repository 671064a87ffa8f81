import json
import ssl
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import trustme

from pipeline.camera import FrameResult
from pipeline.cli.site import plan_site
from pipeline.outlets import open_outlets
from pipeline.outputs import runner
from sources.frame import Frame
from tests.support import track_record

POSE = {
    "latitude": 56.680001,
    "longitude": -12.82,
    "altitude_m": 30,
    "heading_deg": 90,
    "hfov_deg": 24,
}
VIEW = {"heading_deg": 90.0, "tilt_deg": 10.0, "hfov_deg": 24.0, "vfov_deg": 19.3}
BEARING = {"azimuth_deg": 97.25, "elevation_deg": 12.5}


class Mast:
    """An irwatch whose frames and alerts the test makes up."""

    def __init__(self, outlets):
        self.outlets = outlets

    def see(self, *kinds, number=1, age=0.0, bearing=True):
        track = track_record(number) | (BEARING if bearing else {})
        stamp = {"camera": "north", "frame": 0, "time": time.time() - age}
        line = stamp | {"tracks": [track]} | ({"view": VIEW} if bearing else {})
        alert = stamp | {"alert_id": f"north-1799060597509-{number}", "track": track}
        events = [
            alert | {"event": kind} | ({"reason": "lost"} if kind == "end" else {})
            for kind in kinds
        ]
        self.outlets.report(FrameResult(Frame(0, 0.0, None), line, events, {}, 0, []))
        return stamp["time"]

    def output(self, name):
        return self.outlets.health_report()["outputs"][name]


@pytest.fixture
def mast(site, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_FAREWELL_SECONDS", 2)  # for a busy machine

    @contextmanager
    def start(*outputs):
        cameras = {"north": {"source": "sim", "pose": POSE}}
        path = tmp_path / "site.yaml"
        path.write_text(json.dumps({"node": "mast 1", "cameras": cameras, "outputs": outputs}))
        plan = plan_site(path, [], publish=site.publish, http=site.http)
        with open_outlets(
            plan.site.model_copy(update={"evidence_gb": 0}),
            plan.access,
            site.state,
            poses=plan.poses,
            outputs=plan.outputs,
        ) as outlets:
            yield Mast(outlets)

    return start


@pytest.fixture
def tls(tmp_path):
    """A server's context, which demands a client certificate, and an output's keys to match."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("mast").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "far.pem"
    )
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    return SimpleNamespace(context=context, keys={"ca": "ca.pem", "certificate": "me.pem"})
