import json
import re
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from tests.support import IRWATCH, ROOT, eventually, free_ports, require

DEPLOY = ROOT / "deploy"


def promtool(*arguments, text=None):
    program = require(shutil.which("promtool"), "promtool on PATH")
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules rules_test.yml"])
def test_promtool_passes_the_files(command):
    *verbs, name = command.split()
    promtool(*verbs, DEPLOY / name)


def test_prometheus_scrapes_data_for_every_panel_and_rule(site, spawn, sequence, tmp_path):
    port, program = free_ports(2), require(shutil.which("prometheus"), "prometheus on PATH")
    (tmp_path / "site.yaml").write_text(
        f"outputs: [{{type: webhook, url: 'http://127.0.0.1:{port + 1}'}}]"
    )
    spawn(*IRWATCH, "run", sequence, "--loop", "-c", tmp_path / "site.yaml", *site.options)
    settings = (DEPLOY / "prometheus.yml").read_text().replace("127.0.0.1:9780", site.http)
    (tmp_path / "prometheus.yml").write_text(settings.replace("15s", "500ms"))
    shutil.copy(DEPLOY / "rules.yml", tmp_path)
    places = f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"
    spawn(program, *places, f"--web.listen-address=127.0.0.1:{port}")

    def has_data(query):
        with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as http:
            http.request("GET", f"/api/v1/query?{urlencode({'query': query})}")
            response = http.getresponse()
            results = json.load(response)["data"]["result"] if response.status == 200 else []
            return any(each["value"][1] != "NaN" for each in results)

    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for rule in yaml.safe_load((DEPLOY / "rules.yml").read_text())["groups"][0]["rules"]:
        queries += re.findall(r"irwatch_\w+", rule["expr"])
    for query in queries:
        filled = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
        eventually(lambda: has_data(filled), 60)  # noqa: B023
    promtool("check", "metrics", text=site.get("/metrics")[1])


def test_the_loop_beats_for_systemds_watchdog(site, spawn, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0irwatch-{site.port}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@irwatch-{site.port}")
        spawn(*IRWATCH, "run", f"rtsp://127.0.0.1:{free_ports(1)}/down", *site.options)
        assert [systemd.recv(99).split() for _ in range(2)] == [[b"READY=1", b"WATCHDOG=1"]] * 2
