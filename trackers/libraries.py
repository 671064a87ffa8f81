"""filterpy's Kalman steps and scipy's assignment, loaded without the rest of their packages.

An ordinary import of either runs its package's `__init__`, which loads most of scipy. For three
functions, that would take longer than all the rest of start-up.
"""

import builtins
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType, SimpleNamespace
from typing import Any


def _load_alone(name: str, imports: dict[str, object] | None = None) -> ModuleType:
    """A private copy of a module. It is given `imports` in place of the modules of those names."""
    spec, folders = None, None
    for part in name.split("."):
        if not (spec := PathFinder.find_spec(part, folders)):
            raise ImportError(name)
        folders = spec.submodule_search_locations or []
    assert spec and spec.loader
    module = module_from_spec(spec)

    def importer(wanted: str, *arguments: Any) -> object:
        return (imports or {}).get(wanted) or builtins.__import__(wanted, *arguments)

    vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
    spec.loader.exec_module(module)
    return module


try:
    _filter = _load_alone(
        "filterpy.kalman.kalman_filter",
        {
            "filterpy.common": _load_alone("filterpy.common.helpers"),
            "filterpy.stats": SimpleNamespace(logpdf=None),  # only `return_all=True` calls it
        },
    )
    predict, update = _filter.predict, _filter.update
    linear_sum_assignment = _load_alone("scipy.optimize._lsap").linear_sum_assignment
except (ImportError, AttributeError):  # a release that is laid out otherwise only starts slower
    import filterpy.kalman
    import scipy.optimize

    predict, update = filterpy.kalman.predict, filterpy.kalman.update
    linear_sum_assignment = scipy.optimize.linear_sum_assignment
