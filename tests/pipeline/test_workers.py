import subprocess
import sys

import pytest

from tests.support import ROOT, complaint, free_ports, irwatch, on_loopback_only


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(sequence, tmp_path):
    inputs, video = tmp_path / "in", (sequence / "infrared.mp4").read_bytes()
    inputs.mkdir()
    for name, content in {
        "a": video,
        "cut": video[: len(video) // 2],
        "empty": b"",
        "z": video,
    }.items():
        (inputs / f"{name}.mp4").write_bytes(content)
    local = irwatch("replay", inputs, "--out", tmp_path / "local")
    command = sys.executable, "-m", "tests.ray_cluster", inputs, tmp_path / "ray", sequence
    spread = subprocess.run(
        on_loopback_only(*command), cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert spread.returncode == local.returncode == 2, spread.stderr
    assert "cluster of 2 CPUs" in spread.stderr and "Traceback" not in spread.stderr
    assert contents(tmp_path / "ray") == contents(tmp_path / "local") != {}
    faults = [line for line in local.stderr.splitlines() if ".mp4" in line]
    assert len(faults) == 2 and all(line in spread.stderr for line in faults)
    assert spread.stdout == irwatch("eval", sequence, "--json").stdout


@pytest.mark.parametrize("address", ["local", "127.0.0.1:{}"])
def test_a_cluster_is_never_started_and_an_absent_one_is_named(sequence, tmp_path, address):
    address = address.format(free_ports(1))
    assert address in complaint(irwatch("replay", sequence, "--out", tmp_path, "--ray", address))
