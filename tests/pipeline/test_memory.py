import gc
import os
import platform
import subprocess
import sys
import weakref

import pytest

from detectors.memory import lasting
from tests.support import require

ALLOCATING_THREADS = """
import ctypes, os, threading
from detectors.memory import share_heaps
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
share_heaps()
all_there = threading.Barrier(7)
for _ in range(6):
    threading.Thread(target=lambda: (bytearray(10_000), all_there.wait())).start()
all_there.wait()
ctypes.CDLL(None).malloc_stats()
"""


class Knot:
    def __init__(self):
        self.itself = self


def test_later_garbage_is_collected_even_after_a_failed_start():
    with pytest.raises(OSError), lasting():
        raise OSError
    knot = weakref.ref(Knot())
    gc.collect()
    frozen = gc.get_freeze_count()
    gc.unfreeze()
    assert gc.isenabled() and frozen and knot() is None


@pytest.mark.parametrize(("setting", "heaps"), [({}, {1, 2}), ({"MALLOC_ARENA_MAX": "5"}, {5})])
def test_threads_share_a_heap_for_each_core_unless_the_user_says_otherwise(setting, heaps):
    require(platform.libc_ver()[0] == "glibc", "glibc")
    plain = {name: value for name, value in os.environ.items() if name != "MALLOC_ARENA_MAX"}
    command = [sys.executable, "-c", ALLOCATING_THREADS]
    done = subprocess.run(command, env=plain | setting, capture_output=True, text=True, check=True)
    assert done.stderr.count("Arena ") in heaps
