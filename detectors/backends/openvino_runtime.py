"""OpenVINO, loaded without its usage report. Import it from here."""

import sys

# Importing OpenVINO's converter sends a usage report. OpenVINO loads without it, and a None
# entry makes that import fail before any of its code runs.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

__all__ = ["core", "openvino"]

# Make no other. Each swaps in a signal stack of its own, and if they are freed out of order, the
# next signal kills the process.
core = openvino.Core()
