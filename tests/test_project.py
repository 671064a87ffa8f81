import ast
import subprocess
import sys

import pytest

from detectors.weights import SHIPPED_DETECTOR
from pipeline.messages import json_schema
from tests.support import ROOT, read_lines, require

LAYERS = ["sources", "detectors", "trackers", "pipeline"]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_only_to_earlier_stages(package):
    forbidden = {*LAYERS[LAYERS.index(package) + 1 :], "ultralytics", "boxmot", "pickle", "tests"}
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            assert not forbidden & {name.split(".")[0] for name in names}, path


def test_the_documented_schema_is_current():
    assert (ROOT / "docs" / "messages.schema.json").read_text() == json_schema(), "run make schema"


def test_shipped_weights_fit_their_budget():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_DETECTOR.parent.iterdir()) <= 15e6


def test_it_works_when_installed_from_a_wheel_and_from_git(tmp_path, sequence, site):
    require((ROOT / ".git").exists(), "a git checkout")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "env")
    pip, command = tmp_path / "env/bin/pip", tmp_path / "env/bin/irwatch"
    for origin in (next(tmp_path.glob("dist/*.whl")), f"git+{ROOT.as_uri()}"):
        run(pip, "install", "--no-compile", origin)
        assert "torch" not in run(pip, "list")
        assert '"event": "start"' in run(command, "demo", *site.options)
        run(command, "replay", sequence, "--out", "out")
        assert read_lines(tmp_path / "out/flight.alerts.jsonl")[0]["event"] == "start"
        (tmp_path / "out/flight.alerts.jsonl").unlink()
        run(pip, "uninstall", "--yes", "irwatch")
