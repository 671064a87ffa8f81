import gc
import weakref

import pytest

from pipeline.memory import lasting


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
