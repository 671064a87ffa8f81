"""Runs replay and eval on a two-node Ray cluster, and kills a busy worker during the replay.

Ray's own servers listen on every interface and probe cloud metadata addresses, so run this only
through `on_loopback_only`.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ray.cluster_utils import Cluster

from tests.support import IRWATCH, eventually


def busy_worker():
    """One that has begun to write a recording's results."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if descriptor.readlink().name.endswith(".tracks.jsonl"):
                return int(descriptor.parts[2])
    return None


def main(inputs, out, sequence):
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, object_store_memory=2**27, include_dashboard=False)
    ray = "--ray", cluster.address
    replaying = subprocess.Popen([*IRWATCH, "replay", inputs, "--out", out, *ray])
    os.kill(eventually(busy_worker, 120), signal.SIGKILL)
    status = replaying.wait()
    subprocess.run([*IRWATCH, "eval", sequence, "--json", *ray], check=True)
    os._exit(status)  # the namespace ends the cluster


if __name__ == "__main__":
    main(*sys.argv[1:])
